package taskmanager

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/bus"
	"github.com/outlast-run/outlast/pkg/cluster"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/pkg/journal"
	"github.com/outlast-run/outlast/pkg/record"
	"github.com/outlast-run/outlast/pkg/rpc"
	"github.com/outlast-run/outlast/services/taskmanager/internal/queue"
)

const maxExplained = 1000

type explainServer struct {
	clusterv1.UnimplementedLeaderServiceServer
	*candidate
	network *rpc.Network
}

func (s *explainServer) Explain(ctx context.Context, request *clusterv1.ExplainRequest) (*clusterv1.ExplainResponse, error) {
	if len(request.JobIds) > maxExplained {
		return nil, status.Errorf(codes.InvalidArgument, "at most %d jobs can be explained at once", maxExplained)
	}
	if err := s.journal.WaitFor(ctx, journal.Position(request.Position)); err != nil {
		return nil, err
	}
	leader := record.Leaders.Get(s.journal, string(cluster.TaskManager)).GetReplica()
	// With the position, the other replica knows at least as well who leads, so the call cannot go in circles.
	request.Position = uint64(s.journal.Position())
	if leader != "" && leader != s.members.Self() {
		conn, err := s.network.Replica(cluster.TaskManager, leader)
		if err != nil {
			return nil, errNoLeader
		}
		defer conn.Close()
		return clusterv1.NewLeaderServiceClient(conn).Explain(ctx, request)
	}

	explained, err := s.ask(ctx, request.JobIds)
	if err != nil {
		return nil, err
	}
	s.addDiagnoses(ctx, explained, request.Position)
	response := &clusterv1.ExplainResponse{Waits: map[int64]*outlastv1.Wait{}}
	for id, x := range explained {
		response.Waits[id] = x.Wait
	}
	return response, nil
}

var errNoLeader = status.Error(codes.Unavailable, "no task-manager leads just now; try again")

// ask leaves out the jobs that do not wait.
func (s *explainServer) ask(ctx context.Context, ids []int64) (map[int64]queue.Explanation, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*bus.RequestTimeout)
	defer cancel()
	answer := make(chan map[int64]queue.Explanation, 1)
	question := func(b *books) {
		explained := map[int64]queue.Explanation{}
		for _, id := range ids {
			if x := b.explain(id, time.Now()); x.Wait != nil {
				explained[id] = x
			}
		}
		answer <- explained
	}
	for questions := s.questions; ; questions = nil {
		select {
		case questions <- question:
		case explained := <-answer:
			return explained, nil
		case <-ctx.Done():
			return nil, errNoLeader
		}
	}
}

// addDiagnoses asks placement once for all the jobs that need the same.
func (s *explainServer) addDiagnoses(ctx context.Context, explained map[int64]queue.Explanation, position uint64) {
	request := &clusterv1.DiagnoseRequest{Position: position}
	var alike [][]queue.Explanation
	asked := map[string]int{}
	for _, x := range explained {
		if x.Demand == nil {
			continue
		}
		key := fmt.Sprintf("%d %q %v", x.Demand.Impact, x.Demand.InstanceGroups, x.Wait.JobIds)
		if _, ok := asked[key]; !ok {
			asked[key], request.Demands, alike = len(alike), append(request.Demands, x.Demand), append(alike, nil)
		}
		alike[asked[key]] = append(alike[asked[key]], x)
	}
	if len(alike) == 0 {
		return
	}
	response, err := s.placement.Diagnose(ctx, request)
	for i, same := range alike {
		diagnosis := &outlastv1.Wait{Reason: outlastv1.Wait_no_node, Message: "placement does not answer: " + status.Convert(err).Message()}
		if i < len(response.GetWaits()) {
			diagnosis = response.Waits[i]
		}
		for _, x := range same {
			x.Complete(diagnosis)
		}
	}
}
