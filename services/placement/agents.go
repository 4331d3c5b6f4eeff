package placement

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

const (
	maxNameBytes = 253
	maxGroups    = 64
)

var (
	errReplaced   = status.Error(codes.Unavailable, "this connection was taken for lost; connect again")
	errHandedOver = status.Error(codes.Unavailable, "another replica of placement takes this one's agents; connect again")
)

type agentStream = clusterv1.AgentService_SynchronizeServer

type agentServer struct {
	clusterv1.UnimplementedAgentServiceServer
	view    *view
	journal *journal.Journal
	bus     *bus.Bus
	network *rpc.Network
	members *cluster.Membership
	log     *slog.Logger
}

func newAgentServer(v *view, j *journal.Journal, b *bus.Bus, network *rpc.Network, members *cluster.Membership, log *slog.Logger) *agentServer {
	return &agentServer{view: v, journal: j, bus: b, network: network, members: members, log: log}
}

func (s *agentServer) Synchronize(stream agentStream) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	go func() { end(cmp.Or(s.members.AwaitLoss(ctx, cluster.Placement), errHandedOver)) }()
	if pod, isPod := rpc.CallingPod(ctx); isPod {
		return s.synchronizePod(ctx, stream, pod)
	}

	// The agent's list is replaced by the first answer, so that must not be older than what it knows.
	// This write brings the process up to date.
	node, err := s.connect(ctx, first.GetHello())
	if err != nil {
		return err
	}
	defer s.disconnect(ctx, node)
	session, answer, err := s.view.openSession(ctx, node.Name)
	if err != nil {
		return err
	}
	defer s.view.closeSession(node.Name, session)

	profiles := make(chan *storev1.Profile, 1)
	go func() { end(s.passOnReports(stream, node, profiles)) }()
	go func() { end(s.recordProfiles(ctx, node, profiles)) }()
	go func() { end(s.awaitReplacement(ctx, node)) }()
	return s.keepTelling(ctx, stream, node.Name, session, answer)
}

// keepTelling sends a session's first answer, and then its news.
func (s *agentServer) keepTelling(ctx context.Context, stream agentStream, node string, session *session, answer *clusterv1.SynchronizeResponse) error {
	answer.ReportInterval, answer.Journal = durationpb.New(cluster.ReportInterval), s.journal.ID()
	for {
		if err := stream.Send(answer); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-session.ready:
			answer = s.view.takeNews(node, session)
		}
	}
}

func badName(name string) bool { return name == "" || len(name) > maxNameBytes }

func (s *agentServer) connect(ctx context.Context, hello *clusterv1.Hello) (node *storev1.Node, err error) {
	if badName(hello.GetNode()) || hello.DataId == "" || hello.Capacity < 1 ||
		len(hello.Groups) > maxGroups || slices.ContainsFunc(hello.Groups, badName) {
		return nil, status.Errorf(codes.InvalidArgument,
			"an agent needs a capacity of at least 1 and at most %d groups, and its names take 1 to %d bytes", maxGroups, maxNameBytes)
	}
	if err := checkProfile(hello.Profile); err != nil {
		return nil, err
	}
	var silent string
	err = s.journal.Update(ctx, func(tx *journal.Tx) error {
		if err := admit(ctx, tx, hello); err != nil {
			return err
		}
		if node = record.Nodes.Edit(tx, hello.Node); node == nil {
			node = &storev1.Node{Name: hello.Node}
		}
		// One folder on one boot is one agent, which holds its lock. A cloned disk differs only in its boot.
		another := node.DataId != hello.DataId || node.BootId != hello.BootId
		if node.State == outlastv1.NodeState_ready && another && node.ConnectionId != silent {
			if alive, err := s.stillThere(ctx, record.Nodes.Get(tx, hello.Node)); err != nil {
				return err
			} else if alive {
				return status.Errorf(codes.AlreadyExists, "another agent is connected as node %q; stop it, or give this one another --name", hello.Node)
			}
			silent = node.ConnectionId
		}
		node.State, node.Since, node.ConnectionId = outlastv1.NodeState_ready, timestamppb.Now(), rand.Text()[:12]
		node.Groups = slices.Compact(slices.Sorted(slices.Values(hello.Groups)))
		node.Capacity, node.Version, node.DataId, node.BootId = hello.Capacity, hello.Version, hello.DataId, hello.BootId
		setProfile(node, hello.Profile)
		record.Nodes.Put(tx, node.Name, node)
		return nil
	})
	if err == nil {
		s.log.Info("node connected", "node", node.Name, "capacity", node.Capacity, "groups", node.Groups)
	}
	return node, err
}

// stillThere listens for the agent that a node's record names. The record stays ready if that agent's
// placement replica was killed, or its machine vanished.
func (s *agentServer) stillThere(ctx context.Context, node *storev1.Node) (bool, error) {
	if s.bus.Exclusive && !s.view.hasSession(node.Name) {
		return false, nil
	}
	reports, err := s.bus.Conn.SubscribeSync(cluster.NodeReports)
	if err != nil {
		return false, err
	}
	defer func() { _ = reports.Unsubscribe() }()
	listening, cancel := context.WithTimeout(ctx, 3*cluster.ReportInterval)
	defer cancel()
	go func() {
		_ = s.awaitReplacement(listening, node)
		cancel()
	}()
	for {
		msg, err := reports.NextMsgWithContext(listening)
		if listening.Err() != nil {
			return false, ctx.Err()
		} else if err != nil {
			return false, err
		}
		if heard := (&clusterv1.NodeReport{}); proto.Unmarshal(msg.Data, heard) == nil && heard.Node == node.Name && heard.ConnectionId == node.ConnectionId {
			return true, nil
		}
	}
}

// disconnect stops new jobs from being sent to the node. If it fails, the reaper notices the silence.
func (s *agentServer) disconnect(stream context.Context, node *storev1.Node) {
	if s.network.Stopping() || errors.Is(context.Cause(stream), errHandedOver) {
		// The node is well, and will be back through another replica.
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), bus.RequestTimeout)
	defer cancel()
	var marked bool
	err := s.journal.React(ctx, func(tx *journal.Tx) error {
		marked = cluster.MarkUnreachable(tx, node.Name, node.ConnectionId)
		return nil
	})
	if marked && err == nil {
		s.log.Info("node disconnected; its jobs keep running", "node", node.Name)
	}
}

func (s *agentServer) passOnReports(stream agentStream, node *storev1.Node, profiles chan *storev1.Profile) error {
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		if profile := request.GetProfile(); profile != nil {
			// It replaces one that has yet to be recorded.
			select {
			case <-profiles:
			default:
			}
			profiles <- profile
			continue
		}
		data, err := proto.Marshal(&clusterv1.NodeReport{
			Node: node.Name, DataId: node.DataId, ConnectionId: node.ConnectionId, Report: request.GetReport(),
		})
		if err != nil {
			return err
		}
		// The next report says the same.
		_ = s.bus.Conn.Publish(cluster.NodeReports, data)
	}
}

// awaitReplacement returns once the node's record no longer stands for this connection.
func (s *agentServer) awaitReplacement(ctx context.Context, node *storev1.Node) error {
	for ctx.Err() == nil {
		tx := s.journal.Begin()
		if !cluster.Connected(record.Nodes.Get(tx, node.Name), node.ConnectionId) {
			return errReplaced
		}
		tx.AwaitChange(ctx, nil)
	}
	return ctx.Err()
}
