package taskmanager

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

const maxExplained = 1000

var errNoLeader = status.Error(codes.Unavailable, "no task-manager leads just now; try again")

type leaderServer struct {
	clusterv1.UnimplementedLeaderServiceServer
	*candidate
	network *rpc.Network
}

// otherLeader returns a client of the leader, or nil if that is this replica. It moves a request's position up,
// so that the other knows at least as well who leads, and the call cannot go in circles.
func (s *leaderServer) otherLeader(ctx context.Context, position *uint64) (clusterv1.LeaderServiceClient, error) {
	if err := s.journal.WaitFor(ctx, journal.Position(*position)); err != nil {
		return nil, err
	}
	leader := record.Leaders.Get(s.journal, string(cluster.TaskManager)).GetReplica()
	if *position = uint64(s.journal.Position()); leader == "" || leader == s.members.Self() {
		return nil, nil
	}
	conn, err := s.network.Replica(cluster.TaskManager, leader)
	if err != nil {
		return nil, errNoLeader
	}
	return clusterv1.NewLeaderServiceClient(conn), nil
}

func (s *leaderServer) Explain(ctx context.Context, request *clusterv1.ExplainRequest) (*clusterv1.ExplainResponse, error) {
	if len(request.JobIds) > maxExplained {
		return nil, status.Errorf(codes.InvalidArgument, "at most %d jobs can be explained at once", maxExplained)
	}
	if other, err := s.otherLeader(ctx, &request.Position); err != nil {
		return nil, err
	} else if other != nil {
		return other.Explain(ctx, request)
	}
	waits, err := s.explain(ctx, request.JobIds)
	return &clusterv1.ExplainResponse{Waits: waits}, err
}

// explain leaves out the jobs that do not wait.
func (c *candidate) explain(ctx context.Context, ids []int64) (map[int64]*outlastv1.Wait, error) {
	explained, err := ask(ctx, c, func(l *leader) map[int64]queue.Explanation {
		explained := map[int64]queue.Explanation{}
		for _, id := range ids {
			if x := l.books.explain(id, time.Now()); x.Wait != nil {
				explained[id] = x
			}
		}
		return explained
	})
	c.addDiagnoses(ctx, slices.Collect(maps.Values(explained)))
	waits := map[int64]*outlastv1.Wait{}
	for id, x := range explained {
		waits[id] = x.Wait
	}
	return waits, err
}

// ask has the leader, if that is this replica, run a question between two rounds.
func ask[T any](ctx context.Context, c *candidate, question func(*leader) T) (none T, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*bus.RequestTimeout)
	defer cancel()
	answer := make(chan T, 1)
	for questions := c.questions; ; questions = nil {
		select {
		case questions <- func(l *leader) { answer <- question(l) }:
		case answered := <-answer:
			return answered, nil
		case <-ctx.Done():
			return none, errNoLeader
		}
	}
}

// addDiagnoses asks placement once for all the jobs that need the same.
func (c *candidate) addDiagnoses(ctx context.Context, explained []queue.Explanation) {
	request := &clusterv1.DiagnoseRequest{Position: uint64(c.journal.Position())}
	var alike [][]queue.Explanation
	asked := map[string]int{}
	for _, x := range explained {
		if x.Demand == nil {
			continue
		}
		key := fmt.Sprint(x.Demand.Class, x.Wait.JobIds)
		if _, ok := asked[key]; !ok {
			asked[key], request.Demands, alike = len(alike), append(request.Demands, x.Demand), append(alike, nil)
		}
		alike[asked[key]] = append(alike[asked[key]], x)
	}
	if len(alike) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*bus.RequestTimeout)
	defer cancel()
	response, err := c.placement.Diagnose(ctx, request)
	for i, same := range alike {
		diagnosis := &outlastv1.Wait{Reason: outlastv1.Wait_unavailable, Message: "placement cannot reserve room: " + status.Convert(err).Message()}
		if i < len(response.GetWaits()) {
			diagnosis = response.Waits[i]
		}
		for _, x := range same {
			x.Complete(diagnosis)
		}
	}
}
