package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/outlast-run/outlast/internal/definition"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/service"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/gateway/internal/doctor"
	"github.com/outlast-run/outlast/services/internal/chunks"
	"github.com/outlast-run/outlast/services/internal/notice"
)

const (
	examinePatience = 5 * time.Second
	// stillTime outlasts the second for which event-ingest lets chunks gather.
	stillTime = 4 * time.Second
)

// doctorServer gathers the facts that internal/doctor judges.
type doctorServer struct {
	outlastv1.UnimplementedDoctorServiceServer
	*installation
	journal  *journal.Journal
	checkups *service.Checkups
	leader   clusterv1.LeaderServiceClient
	monitors natsMonitors
}

func newDoctorServer(config Config, replica service.Replica, i *installation, j *journal.Journal, checkups *service.Checkups, leader clusterv1.LeaderServiceClient) *doctorServer {
	if config.Certificate != nil {
		checkups.AddCertificate("tls-cert", config.Certificate)
	} else {
		checkups.AddPlaintext(config.Listener)
	}
	return &doctorServer{installation: i, journal: j, checkups: checkups, leader: leader, monitors: newNATSMonitors(config.NATSMonitors, replica.Identity.ForStores())}
}

func (s *doctorServer) Examine(ctx context.Context, _ *outlastv1.ExamineRequest) (*outlastv1.ExamineResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, examinePatience)
	defer cancel()
	facts := doctor.Facts{Services: everyService}
	var asking sync.WaitGroup
	asking.Go(func() { facts.NATS = s.examineNATS(ctx) })
	asking.Go(func() { facts.Replicas = s.askReplicas(ctx) })
	asking.Go(func() { facts.Unprocessed, facts.EventsKnown = s.unprocessed(ctx) })
	asking.Go(func() {
		for _, service := range optional {
			facts.Optional = append(facts.Optional, doctor.Optional{Service: service, NeededBy: s.needs.of(ctx, service)})
		}
	})
	asking.Go(func() {
		_, err := s.leader.Explain(ctx, &clusterv1.ExplainRequest{})
		facts.LeaderAnswers = err == nil
	})
	asking.Wait()

	facts.Now = time.Now()
	facts.Nodes = slices.SortedFunc(maps.Values(maps.Collect(record.Nodes.All(s.journal))), func(a, b *storev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, pause := range record.Pauses.All(s.journal) {
		facts.Pause = pause
	}
	for target, outbox := range record.Outboxes.All(s.journal) {
		facts.Targets = append(facts.Targets, doctor.Target{Name: definition.Describe(target), Outbox: outbox, Outage: notice.OutageOf(s.journal, target)})
	}
	slices.SortFunc(facts.Targets, func(a, b doctor.Target) int { return cmp.Compare(a.Name, b.Name) })
	return doctor.Judge(facts), nil
}

func (s *doctorServer) askReplicas(ctx context.Context) []doctor.Replica {
	members, _ := s.members.All()
	slices.SortStableFunc(members, func(a, b *clusterv1.Announcement) int { return slices.Compare(a.Services, b.Services) })
	replicas := make([]doctor.Replica, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			asked := time.Now()
			checkup, _ := s.checkups.Ask(ctx, member.Replica) // Having none is a finding.
			replicas[i] = doctor.Replica{Member: member, Checkup: checkup, Asked: asked, Answered: time.Now()}
		})
	}
	asking.Wait()
	return replicas
}

// unprocessed watches the partitions in which chunks wait, until each has moved or has had its time.
func (s *doctorServer) unprocessed(ctx context.Context) (still map[int]uint64, known bool) {
	ctx, cancel := context.WithTimeout(ctx, stillTime)
	defer cancel()
	first := s.offsets(ctx)
	still = map[int]uint64{}
	for partition, offset := range first {
		still[partition] = offset.Waiting
	}
	for now, ticks := first, time.Tick(stillTime/16); now != nil; now = s.offsets(ctx) {
		maps.DeleteFunc(still, func(partition int, _ uint64) bool { return moved(first[partition], now[partition]) })
		if len(still) == 0 {
			break
		}
		<-ticks
	}
	return still, first != nil
}

func moved(before, now chunks.Offset) bool { return now.Waiting == 0 || now.Next != before.Next }
