package ansible

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/outlast-run/outlast/internal/facts"
)

// The files that fact_cache.py works with. Each file in changedFacts holds a host's name as JSON, a
// line feed, and then its facts unless they were cleared.
const (
	cachedFacts  = "facts/cached"
	factsIndex   = "facts/index.json"
	changedFacts = "facts/changed"
)

// PlaceFacts writes the cache that a playbook with use_fact_cache starts with. A nil one is empty.
func PlaceFacts(private string, cache io.Reader) error {
	if err := os.MkdirAll(filepath.Join(private, changedFacts), 0o700); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(private, cachedFacts))
	if err != nil {
		return err
	}
	defer file.Close()
	index, offset := map[string][2]int{}, 0
	if cache != nil {
		for entry, err := range facts.Read(cache) {
			if err == nil {
				_, err = file.Write(entry.Facts)
			}
			if err != nil {
				return err
			}
			if size := len(entry.Facts); size > 0 {
				index[entry.Host], offset = [2]int{size, offset}, offset+size
			}
		}
	}
	encoded, _ := json.Marshal(index) // Strings and numbers always encode.
	return errors.Join(file.Close(), os.WriteFile(filepath.Join(private, factsIndex), encoded, 0o600))
}

// FactChanges is what a run changed in its fact cache: a file for each host.
type FactChanges map[string]string

// FindFactChanges is for a run that has ended. The notes name hosts whose facts cannot be kept.
func FindFactChanges(private string) (changes FactChanges, notes []string, err error) {
	entries, err := os.ReadDir(filepath.Join(private, changedFacts))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	changes = FactChanges{}
	var tooLarge []string
	for _, entry := range entries {
		path := filepath.Join(private, changedFacts, entry.Name())
		host, size, err := readFactsHead(path)
		switch {
		case err != nil:
			return nil, nil, err
		case size > facts.MaxEntry:
			tooLarge = append(tooLarge, host)
		default:
			changes[host] = path
		}
	}
	if len(tooLarge) > 0 {
		notes = []string{fmt.Sprintf("the facts of %d of its hosts, such as %s, pass the limit of %d MiB and were not cached",
			len(tooLarge), slices.Min(tooLarge), facts.MaxEntry>>20)}
	}
	return changes, notes, nil
}

func readFactsHead(path string) (host string, size int64, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	line, err := bufio.NewReader(file).ReadBytes('\n')
	if err != nil {
		return "", 0, err
	}
	if err := json.Unmarshal(line, &host); err != nil {
		return "", 0, err
	}
	end, err := file.Seek(0, io.SeekEnd)
	return host, end - int64(len(line)), err
}

// Write gives the changes in the format of internal/facts.
func (c FactChanges) Write(to io.Writer) error {
	return facts.Write(to, func(yield func(facts.Entry, error) bool) {
		for _, host := range slices.Sorted(maps.Keys(c)) {
			content, err := os.ReadFile(c[host])
			if _, content, _ = bytes.Cut(content, []byte("\n")); !yield(facts.Entry{Host: host, Facts: content}, err) {
				return
			}
		}
	})
}
