package journal

import (
	"context"
	"time"
)

// Watcher follows the records of some kinds. Several changes to one record count as one, so a slow
// watcher costs no more memory than the records themselves.
type Watcher struct {
	journal *Journal
	ready   chan struct{}
	// changed has an entry for each watched kind, and is guarded by the journal's lock.
	changed map[string]map[string]*record
	// since is when the first of those changes came.
	since time.Time
}

// Changes are the records that changed up to a position. Table.In reads them. They never hold
// part of a transaction.
type Changes struct {
	Position Position
	records  map[string]map[string]*record
}

// Watch starts a watcher, for which every existing record counts as changed.
func (j *Journal) Watch(kinds ...Kind) *Watcher {
	w := &Watcher{journal: j, ready: make(chan struct{}, 1), changed: map[string]map[string]*record{}}
	w.ready <- struct{}{}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, kind := range kinds {
		j.mustKeep(kind.Kind())
		w.changed[kind.Kind()] = nil
		for name, r := range j.state.records[kind.Kind()] {
			w.note(key{kind.Kind(), name}, r)
		}
	}
	j.watchers[w] = struct{}{}
	return w
}

// Ready yields when there may be changes to take.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

// Take returns what has changed since the last Take, without waiting.
func (w *Watcher) Take() Changes {
	taken := make(map[string]map[string]*record)
	w.journal.mu.Lock()
	defer w.journal.mu.Unlock()
	w.since = time.Time{}
	for kind, records := range w.changed {
		taken[kind], w.changed[kind] = records, nil
	}
	return Changes{Position: endOf(w.journal.state.sequence), records: taken}
}

// Each calls handle with each set of changes, until ctx ends. It then closes the watcher.
func (w *Watcher) Each(ctx context.Context, handle func(Changes)) {
	defer w.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.ready:
			handle(w.Take())
		}
	}
}

// Close stops the watcher.
func (w *Watcher) Close() {
	w.journal.mu.Lock()
	defer w.journal.mu.Unlock()
	delete(w.journal.watchers, w)
}

func (w *Watcher) note(k key, r *record) {
	records, watched := w.changed[k.kind]
	if !watched {
		return
	}
	if records == nil {
		records = map[string]*record{}
		w.changed[k.kind] = records
	}
	if w.since.IsZero() {
		w.since = time.Now()
	}
	records[k.name] = r
	signal(w.ready)
}

// Neglect is the longest that one of this process's watchers has left a change untaken.
func (j *Journal) Neglect() (longest time.Duration) {
	j.mu.RLock()
	defer j.mu.RUnlock()
	for w := range j.watchers {
		if !w.since.IsZero() {
			longest = max(longest, time.Since(w.since))
		}
	}
	return longest
}

// Outdated yields once a record that tx has read is no longer as it was read. Call stop afterwards.
func (tx *Tx) Outdated() (outdated <-chan struct{}, stop func()) {
	j, changed := tx.journal, make(chan struct{}, 1)
	j.mu.Lock()
	defer j.mu.Unlock()
	if !tx.matches(j.state) {
		signal(changed)
		return changed, func() {}
	}
	for k := range tx.reads {
		if j.waiters[k] == nil {
			j.waiters[k] = map[chan struct{}]struct{}{}
		}
		j.waiters[k][changed] = struct{}{}
	}
	return changed, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		for k := range tx.reads {
			if delete(j.waiters[k], changed); len(j.waiters[k]) == 0 {
				delete(j.waiters, k)
			}
		}
	}
}

// AwaitChange returns once tx is outdated, ctx ends, or other yields. other may be nil.
func (tx *Tx) AwaitChange(ctx context.Context, other <-chan struct{}) {
	outdated, stop := tx.Outdated()
	defer stop()
	select {
	case <-ctx.Done():
	case <-other:
	case <-outdated:
	}
}

// announce tells watchers and waiters of a write. The caller holds the lock.
func (c *core) announce(k key) {
	r := c.state.get(k)
	for w := range c.watchers {
		w.note(k, r)
	}
	for waiter := range c.waiters[k] {
		signal(waiter)
	}
}

func signal(ready chan struct{}) {
	select {
	case ready <- struct{}{}:
	default:
	}
}
