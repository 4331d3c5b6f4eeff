package ansible

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// A report is news about the run's hosts. The plugins send it as it happens, so that a run which is
// killed has its results too.
type report struct {
	// The hosts whose standing has changed. A spared one was expected in a play, and is in none after all.
	Unfinished []string `json:"unfinished"`
	Finished   []string `json:"finished"`
	Spared     []string `json:"spared"`
	// Recap has only names and counts.
	Recap    []*outlastv1.HostResult `json:"recap"`
	Listing  *storev1.HostGroups     `json:"listing"`
	Volatile bool                    `json:"volatile"`
	Notes    []string                `json:"notes"`
}

// A hostLedger adds up reports.
type hostLedger struct {
	partial  []byte
	byName   map[string]*outlastv1.HostResult
	listing  *storev1.HostGroups
	volatile bool
	notes    []string
}

func (l *hostLedger) add(piece []byte) error {
	if l.partial = append(l.partial, piece...); !bytes.HasSuffix(piece, []byte("\n")) {
		return nil
	}
	var news report
	if err := json.Unmarshal(l.partial, &news); err != nil {
		return fmt.Errorf("read a report from the plugins: %w", err)
	}
	l.partial = nil
	if l.byName == nil {
		l.byName = map[string]*outlastv1.HostResult{}
	}
	for _, name := range news.Unfinished {
		l.byName[name] = &outlastv1.HostResult{HostName: name, Unfinished: true}
	}
	for _, name := range news.Finished {
		l.byName[name] = &outlastv1.HostResult{HostName: name}
	}
	for _, name := range news.Spared {
		delete(l.byName, name)
	}
	for _, host := range news.Recap {
		if host == nil {
			return errors.New("a report from the plugins has a null among its hosts")
		}
		host.Failed = host.GetFailures() > 0 || host.GetDark() > 0
		host.Unfinished = host.GetFailed() || l.byName[host.GetHostName()].GetUnfinished()
		l.byName[host.GetHostName()] = host
	}
	if news.Listing != nil {
		l.listing, l.volatile = news.Listing, news.Volatile
	}
	l.notes = append(l.notes, news.Notes...)
	return nil
}

func (l *hostLedger) results() *storev1.HostResults {
	if len(l.byName) == 0 {
		return nil
	}
	results := &storev1.HostResults{}
	for _, name := range slices.Sorted(maps.Keys(l.byName)) {
		results.Hosts = append(results.Hosts, l.byName[name])
	}
	return results
}
