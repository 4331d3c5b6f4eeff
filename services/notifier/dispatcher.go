package notifier

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/metrics"
	"github.com/outlast-run/outlast/internal/reconcile"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/notice"
)

const (
	// handOver is how long the tries on their way may take when a replica stops or its share changes. One that is cut off is repeated.
	handOver = 2 * time.Second
	// idleGrain lets changes gather while nothing is owed, so that jobs with no audience do not wake it one by one.
	idleGrain = 100 * time.Millisecond
)

type dispatcher struct {
	journal *journal.Journal
	courier *courier
	log     *slog.Logger
	// waiting counts what is owed to this replica's targets.
	waiting atomic.Int64
}

func newDispatcher(j *journal.Journal, c *courier, log *slog.Logger) *dispatcher {
	return &dispatcher{journal: j, courier: c, log: log}
}

func (d *dispatcher) measure(_ context.Context, s metrics.Scrape) {
	s.Gauge(metrics.NotificationsWaiting, float64(d.waiting.Load()))
}

// shift is the work on one share of the targets. Only its loop touches its maps.
type shift struct {
	*dispatcher
	share cluster.Share
	lanes map[record.Ref]*lane
	// owed has each job's target for each of its messages, and stirred the lanes that there is news of.
	owed    map[int64][]record.Ref
	stirred map[record.Ref]bool
	alarms  reconcile.Alarms[record.Ref]
	rung    chan record.Ref

	tries    sync.WaitGroup
	results  *reconcile.Queue[record.Ref, notice.Result]
	recorded chan []notice.Result
	// underWay counts the messages between a lane's take and their recorded result.
	underWay int
}

func (d *dispatcher) run(ctx context.Context, share cluster.Share) {
	s := &shift{
		dispatcher: d, share: share, lanes: map[record.Ref]*lane{}, owed: map[int64][]record.Ref{}, stirred: map[record.Ref]bool{},
		alarms: reconcile.Alarms[record.Ref]{}, rung: make(chan record.Ref), recorded: make(chan []notice.Result),
	}
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.results = reconcile.NewQueue(working, d.log, s.record)
	s.dispatch(ctx, working)
	s.finishTries()
	stop()
	s.tries.Wait()
	s.results.Wait()
	d.waiting.Store(0)
}

// dispatch starts tries until ctx ends. They go on until working does.
func (s *shift) dispatch(ctx, working context.Context) {
	watcher := s.journal.Watch(record.Jobs, record.Notices, record.Outboxes, record.Definitions)
	defer watcher.Close()
	for {
		select {
		case <-ctx.Done():
			return
		case <-watcher.Ready():
			s.absorb(watcher.Take())
		case target := <-s.rung:
			s.stirred[target] = true
		case results := <-s.recorded:
			for _, result := range results {
				delete(s.lanes[result.Message.Target].underWay, result.Message.Job.Id)
				s.stirred[result.Message.Target] = true
				s.underWay--
				s.seeJob(result.Message.Job.Id)
			}
		}
		for target := range s.stirred {
			s.advance(working, target)
		}
		if clear(s.stirred); len(s.lanes) == 0 {
			time.Sleep(idleGrain)
		}
	}
}

func (s *shift) finishTries() {
	for timeUp := time.After(handOver); s.underWay > 0; {
		select {
		case results := <-s.recorded:
			s.underWay -= len(results)
		case <-timeUp:
			return
		}
	}
}

func (s *shift) absorb(changes journal.Changes) {
	for change := range record.Jobs.In(changes) {
		if change.Value.GetAudience() != nil || s.owed[change.Key] != nil {
			s.seeJob(change.Key)
		}
	}
	for change := range record.Notices.In(changes) {
		s.seeJob(change.Key)
	}
	for change := range record.Definitions.In(changes) {
		s.seeTarget(change.Key)
		if l := s.lanes[change.Key]; l != nil {
			for _, id := range slices.Collect(maps.Keys(l.byJob)) {
				s.seeJob(id)
			}
		}
	}
	for change := range record.Outboxes.In(changes) {
		s.seeTarget(change.Key)
	}
}

func (s *shift) owns(target record.Ref) bool {
	return s.share.Owns(target.Organization + "/" + target.Name)
}

func (s *shift) seeTarget(target record.Ref) {
	if target.Kind != outlastv1.DefinitionKind_notification_template || !s.owns(target) {
		return
	}
	if s.stirred[target] = true; outlived(s.journal, target) {
		s.results.Add(target)
	}
}

// outlived reports whether a template is gone and its outbox is not.
func outlived(from journal.Reader, target record.Ref) bool {
	return record.Outboxes.Version(from, target) != 0 && record.Definitions.Version(from, target) == 0
}

// seeJob reads the latest records, which have every result that this replica has recorded.
func (s *shift) seeJob(id int64) {
	for _, target := range s.owed[id] {
		s.lanes[target].withdraw(id)
		s.stirred[target] = true
	}
	s.waiting.Add(-int64(len(s.owed[id])))
	delete(s.owed, id)

	// The notice comes first, or a job that retires between the two reads would seem to owe all again.
	told := record.Notices.Get(s.journal, id)
	for _, m := range notice.Owed(record.Jobs.Get(s.journal, id), told) {
		if !s.owns(m.Target) {
			continue
		}
		if s.lanes[m.Target] == nil {
			s.lanes[m.Target] = newLane()
		}
		s.lanes[m.Target].offer(m, m.NextTry(s.journal), time.Now())
		s.owed[id], s.stirred[m.Target] = append(s.owed[id], m.Target), true
		s.waiting.Add(1)
	}
}

// advance starts the tries that are due for a target.
func (s *shift) advance(ctx context.Context, target record.Ref) {
	s.alarms.Clear(target)
	l := s.lanes[target]
	if l == nil || l.empty() {
		delete(s.lanes, target)
		return
	}
	due, again := l.take(notice.OutageOf(s.journal, target), time.Now())
	s.underWay += len(due)
	for _, m := range due {
		s.tries.Go(func() {
			// A try that was cut off says nothing about the target.
			if result := s.courier.carry(ctx, m); ctx.Err() == nil {
				s.tell(result)
				s.results.Add(target, result)
			}
		})
	}
	if !again.IsZero() {
		s.alarms.Set(ctx, target, again, func() {
			select {
			case s.rung <- target:
			case <-ctx.Done():
			}
		})
	}
}

func (s *shift) tell(result notice.Result) {
	m := result.Message
	log := s.log.With("job", m.Job.Id, "event", m.Event, "organization", m.Target.Organization, "notification_template", m.Target.Name, "why", result.Explanation)
	switch {
	case result.Outcome == notice.Failed:
		log.Warn("a notification failed; will try again")
	case result.Outcome != notice.Sent:
		log.Warn("a notification is given up")
	}
}

func (s *shift) record(ctx context.Context, target record.Ref, results []notice.Result) error {
	err := s.journal.React(ctx, func(tx *journal.Tx) error {
		if notice.Record(tx, results); outlived(tx, target) {
			record.Outboxes.Delete(tx, target)
		}
		return nil
	})
	if err == nil {
		select {
		case s.recorded <- results:
		case <-ctx.Done():
		}
	}
	return err
}
