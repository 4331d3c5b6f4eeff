package history

import (
	"cmp"
	"context"
	"slices"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const defaultHostPage, maxHostPage = 1000, 10_000

func (s *jobServer) ListHostResults(ctx context.Context, request *outlastv1.ListHostResultsRequest) (*outlastv1.ListHostResultsResponse, error) {
	size, err := rpc.PageSize(request.PageSize, defaultHostPage, maxHostPage)
	if err != nil {
		return nil, err
	}
	if err := s.journal.Sync(ctx); err != nil {
		return nil, err
	}
	results, err := s.hostResults(ctx, request.Id)
	if err != nil {
		return nil, err
	}
	// The token is the name of the last host of the page before.
	results = slices.DeleteFunc(results, func(host *outlastv1.HostResult) bool {
		return host.HostName <= request.PageToken || request.Unfinished && !host.Unfinished
	})
	response := &outlastv1.ListHostResultsResponse{Hosts: results}
	if len(results) > size {
		response.Hosts, response.NextPageToken = results[:size], results[size-1].HostName
	}
	return response, nil
}

func (s *jobServer) hostResults(ctx context.Context, id int64) ([]*outlastv1.HostResult, error) {
	found, err := s.stored(ctx, id)
	if err != nil {
		return nil, err
	}
	jobs := []*storev1.Job{found.job}
	if launch.Sliced(found.job) {
		for _, node := range launch.Graph(found.job, nil).Nodes {
			_, slice, err := found.step(node.Id)
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, slice)
		}
	}
	var all []*outlastv1.HostResult
	for _, j := range jobs {
		results := &storev1.HostResults{}
		if err := s.blobs.Read(ctx, j.GetHostResults(), results); err != nil {
			return nil, err
		}
		all = append(all, results.Hosts...)
	}
	return sumByHost(all), nil
}

// sumByHost sorts results, and adds up those of a host that several slices share, such as localhost.
func sumByHost(all []*outlastv1.HostResult) (summed []*outlastv1.HostResult) {
	slices.SortFunc(all, func(a, b *outlastv1.HostResult) int { return cmp.Compare(a.HostName, b.HostName) })
	for _, host := range all {
		if len(summed) == 0 || summed[len(summed)-1].HostName != host.HostName {
			summed = append(summed, host)
			continue
		}
		sum := summed[len(summed)-1]
		sum.Ok, sum.Changed, sum.Failures, sum.Dark = sum.Ok+host.Ok, sum.Changed+host.Changed, sum.Failures+host.Failures, sum.Dark+host.Dark
		sum.Skipped, sum.Rescued, sum.Ignored = sum.Skipped+host.Skipped, sum.Rescued+host.Rescued, sum.Ignored+host.Ignored
		sum.Failed, sum.Unfinished = sum.Failed || host.Failed, sum.Unfinished || host.Unfinished
	}
	return summed
}
