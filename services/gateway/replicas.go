package gateway

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// weighPatience outlasts the silence after which a frozen replica is dropped.
const weighPatience = 6 * time.Second

type replicaServer struct {
	outlastv1.UnimplementedReplicaServiceServer
	journal *journal.Journal
	members *cluster.Membership
}

func (s *replicaServer) ListReplicas(ctx context.Context, _ *outlastv1.ListReplicasRequest) (*outlastv1.ListReplicasResponse, error) {
	// The list is wanted most when NATS is in trouble, and only the leader's name can be stale.
	ctx, cancel := context.WithTimeout(ctx, bus.RequestTimeout)
	defer cancel()
	_ = s.journal.Sync(ctx)
	return &outlastv1.ListReplicasResponse{Replicas: s.list(s.journal)}, nil
}

func (s *replicaServer) list(from journal.Reader) (replicas []*outlastv1.Replica) {
	for _, service := range slices.Concat(everyService, optional) {
		members, _ := s.members.Of(service)
		for _, r := range cluster.Standings(members) {
			replicas = append(replicas, &outlastv1.Replica{
				Name: r.Replica, Service: string(service), Version: r.Version, Host: r.Host, Address: r.Address, Started: r.Started,
				Weight: cluster.WeightOf(r.Member).String(), Share: r.Share, Canary: r.Canary, SetAsideReason: r.SetAside, Stopping: r.Stopping,
				CatchingUp: r.CatchingUp, Leader: record.Leaders.Get(from, string(service)).GetReplica() == r.Replica,
			})
		}
	}
	return replicas
}

// find takes a replica's name, host or version. what says which ones were given to choose from.
func find(replicas []*outlastv1.Replica, what, word string) (*outlastv1.Replica, error) {
	var found *outlastv1.Replica
	var names []string
	for _, r := range replicas {
		if strings.EqualFold(r.Name, word) || word != "" && (r.Host == word || r.Version == word) {
			found, names = r, append(names, r.Name)
		}
	}
	switch slices.Sort(names); len(slices.Compact(slices.Clone(names))) {
	case 0:
		return nil, status.Errorf(codes.NotFound, "no %s has the name, host or version %.300q; `outlast services` lists them", what, word)
	case 1:
		return found, nil
	}
	return nil, status.Errorf(codes.InvalidArgument, "%q could mean %s; give one of those names", word, english.WordSeries(names, "or"))
}

func (s *replicaServer) PromoteReplica(ctx context.Context, request *outlastv1.PromoteReplicaRequest) (response *outlastv1.PromoteReplicaResponse, err error) {
	err = s.journal.Update(ctx, func(tx *journal.Tx) error {
		candidates := slices.DeleteFunc(s.list(tx), func(r *outlastv1.Replica) bool { return r.Service != string(cluster.TaskManager) })
		chosen, err := find(candidates, string(cluster.TaskManager), request.Name)
		if err != nil {
			return err
		}
		if chosen.Share == 0 {
			return status.Errorf(codes.FailedPrecondition, "replica %s has no share, so it would lose the lead at once; `outlast services` says why", chosen.Name)
		}
		response = &outlastv1.PromoteReplicaResponse{Replica: chosen}
		for _, r := range candidates {
			if r.Leader && r != chosen {
				response.Former = r
			}
			r.Leader = r == chosen
		}
		// Each write begins a term, in which the leader reads the whole queue again.
		if leader := record.Leaders.Get(tx, chosen.Service); leader.GetReplica() != chosen.Name || !leader.Promoted {
			record.Leaders.Put(tx, chosen.Service, &storev1.Leader{Replica: chosen.Name, Promoted: true})
		}
		return nil
	})
	return response, err
}

func (s *replicaServer) WeighReplica(ctx context.Context, request *outlastv1.WeighReplicaRequest) (*outlastv1.WeighReplicaResponse, error) {
	var weight cluster.Weight
	if err := weight.UnmarshalText([]byte(request.Weight)); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	ctx, cancel := context.WithTimeout(ctx, weighPatience)
	defer cancel()
	for name := request.Name; ; {
		_, changed := s.members.All()
		replica, err := find(s.list(s.journal), "replica", name)
		switch {
		case err != nil:
			return nil, err
		case replica.Service == string(cluster.Gateway) || replica.Address == "":
			return nil, status.Error(codes.FailedPrecondition, "a gateway has no use for a weight, and nor has `outlast up`; weigh a replica of another service")
		case replica.Weight == weight.String():
			return &outlastv1.WeighReplicaResponse{Replica: replica}, nil
		}
		name = replica.Name
		if err := s.members.Weigh(name, weight); err != nil {
			return nil, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, status.Errorf(codes.Unavailable, "replica %s has not taken the weight; try again, or stop it", name)
		}
	}
}
