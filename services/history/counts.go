package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/history/internal/store"
)

const (
	censusPatience = 2 * time.Second
	// The leader decides nothing while it counts. So a count of this many jobs is used again for a second.
	countedPerSecond = 100_000
)

// census is the leader's last count of the waiting jobs, for all callers.
type census struct {
	mu     sync.Mutex
	counts []*clusterv1.SubjectWaits
	known  bool
	stale  time.Time
}

func (s *jobServer) takeCensus(ctx context.Context) (counts []*clusterv1.SubjectWaits, known bool) {
	c := &s.census
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.stale) {
		return c.counts, c.known
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), censusPatience)
	defer cancel()
	response, err := s.leader.CountWaits(ctx, &clusterv1.CountWaitsRequest{Position: uint64(s.journal.Position())})
	c.counts, c.known, c.stale = response.GetCounts(), err == nil, time.Now()
	for _, count := range c.counts {
		c.stale = c.stale.Add(time.Duration(count.Count.Jobs) * time.Second / countedPerSecond)
	}
	if !c.known {
		c.stale = c.stale.Add(time.Second) // Those who have queued up meanwhile need not each wait as long.
	}
	return c.counts, c.known
}

func (s *jobServer) CountJobs(ctx context.Context, _ *outlastv1.CountJobsRequest) (*outlastv1.CountJobsResponse, error) {
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	stored, err := s.projection.current(ctx)
	if err != nil {
		return nil, err
	}
	rights, first := access.Of(ctx), store.FirstHour(time.Now())
	response := &outlastv1.CountJobsResponse{}
	for hour := range store.TalliedHours {
		response.Hours = append(response.Hours, &outlastv1.HourCount{Start: timestamppb.New(first.Add(time.Duration(hour) * time.Hour))})
	}
	err = stored.Count(ctx, first, func(class store.Class, jobs int64) {
		if !rights.Sees(class.Subject) {
			return
		} else if class.Status == job.Running {
			response.Running += jobs
			return
		}
		// A node's clock may be ahead.
		hour := response.Hours[min(time.Unix(class.Hour, 0).Sub(first)/time.Hour, store.TalliedHours-1)]
		switch class.Status {
		case job.Successful:
			hour.Successful += jobs
		case job.Failed:
			hour.Failed += jobs
		case job.Error:
			hour.Error += jobs
		case job.Canceled:
			hour.Canceled += jobs
		}
	})
	if err != nil {
		return nil, err
	}
	counts, known := s.takeCensus(ctx)
	response.Waits, response.WaitsUnknown = s.byReason(rights, counts), !known
	return response, nil
}

func (s *jobServer) byReason(rights *access.Rights, counts []*clusterv1.SubjectWaits) []*outlastv1.WaitCount {
	sums := map[outlastv1.Wait_Reason]*outlastv1.WaitCount{}
	for _, c := range counts {
		if !rights.Sees(record.Ref{Kind: c.Kind, Organization: c.Organization, Name: c.Name}) {
			continue
		}
		reason := c.Count.Wait.GetReason()
		sum := sums[reason]
		jobs := sum.GetJobs() + c.Count.Jobs
		if sum == nil || c.Count.Since.AsTime().Before(sum.Since.AsTime()) {
			sum = proto.CloneOf(c.Count)
			sum.Wait = s.shown(rights, sum.Wait)
		}
		sum.Jobs, sums[reason] = jobs, sum
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b *outlastv1.WaitCount) int {
		return cmp.Or(cmp.Compare(b.Jobs, a.Jobs), cmp.Compare(a.Wait.GetReason(), b.Wait.GetReason()))
	})
}
