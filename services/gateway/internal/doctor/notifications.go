package doctor

import (
	"fmt"
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	// longOutage is more than a restart of the target takes.
	longOutage = 5 * time.Minute
	// staleOutage is more than a message waits between two tries, so none waits any more.
	staleOutage = 10 * time.Minute
	recentLoss  = 24 * time.Hour
)

func checkNotifications(f Facts, v *verdict) {
	const remedy = "`outlast notifications` lists them; mend the target or its template, and check with `outlast notification test NAME`"
	v.moot = len(f.Targets) == 0
	for _, target := range f.Targets {
		if o := target.Outage; o != nil && f.Now.Sub(o.Since.AsTime()) >= longOutage && f.Now.Sub(o.PausedUntil.AsTime()) < staleOutage {
			v.find(warning, fmt.Sprintf("messages wait for %s, which has failed for %s: %s", target.Name, span(f, o.Since), o.Failure), remedy)
		}
		lost, sent := newest(target.Outbox.GetGivenUp()), newest(target.Outbox.GetSent())
		if lost == nil || f.Now.Sub(lost.Finished.AsTime()) >= recentLoss {
			continue
		}
		cause := fmt.Sprintf("a message to %s was given up %s ago", target.Name, span(f, lost.Finished))
		if sent != nil && sent.Finished.AsTime().After(lost.Finished.AsTime()) {
			v.find(note, cause+", and others have been sent since: "+lost.Explanation, remedy)
		} else {
			v.find(warning, cause+": "+lost.Explanation, remedy)
		}
	}
}

func newest(settled []*storev1.Settled) *outlastv1.Notification {
	if len(settled) == 0 {
		return nil
	}
	return settled[len(settled)-1].Notification
}
