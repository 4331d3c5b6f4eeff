package notifier

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/access"
	"github.com/outlast-run/outlast/internal/blob"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/definition"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/job"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/rpc"
	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/testbed"
	"github.com/outlast-run/outlast/internal/testbed/inbox"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// patience is how long a test waits. Only a failing one takes that long.
const patience = 2 * time.Minute

// bed has the notifier and no other service. The test plays the catalog, and writes jobs as they would end.
type bed struct {
	t       *testing.T
	ctx     context.Context
	journal *journal.Journal
	blobs   *blob.Store
	keeper  *secret.Keeper
	client  outlastv1.NotificationServiceClient
}

func newBed(t *testing.T) *bed {
	t.Parallel()
	b := &bed{t: t, ctx: access.With(rpc.WithCaller(t.Context(), "admin"), access.Superuser)}
	started := testbed.Start(t, Module, fx.Populate(&b.blobs, &b.keeper))
	b.journal, b.client = started.Journal, outlastv1.NewNotificationServiceClient(started.Network.Conn(cluster.Notifier))
	b.define(`name: "default" installation {allowed_hosts: "127.0.0.1"}`)
	return b
}

func (b *bed) update(write func(*journal.Tx) error) {
	b.t.Helper()
	require.NoError(b.t, b.journal.Update(b.t.Context(), write))
}

func (b *bed) define(text string) record.Ref {
	def := &outlastv1.Definition{}
	require.NoError(b.t, prototext.Unmarshal([]byte(text), def))
	ref := definition.RefTo(manifest.KindOf(def), def.Organization, def.Name)
	b.update(func(tx *journal.Tx) error {
		stored := proto.CloneOf(def)
		for path, value := range secret.Values(stored) {
			if path != "notification_configuration.cacert" {
				sealed, err := b.keeper.Seal(tx, ref.Organization, value.GetValue())
				require.NoError(b.t, err)
				value.Value, value.Sealed = nil, sealed.Sealed
			}
		}
		data, _ := proto.Marshal(stored)
		body, err := b.blobs.Put(b.t.Context(), tx, data)
		record.Definitions.Put(tx, ref, &storev1.Definition{Body: body})
		record.Names.Put(tx, ref.Name, &storev1.Name{Uses: []*storev1.NameUse{{Kind: ref.Kind, Organization: ref.Organization}}})
		return err
	})
	return ref
}

func (b *bed) target(name, kind, config string) record.Ref {
	return b.define(fmt.Sprintf(`name: %q notification_template {notification_type: %s notification_configuration {%s}}`, name, kind, config))
}

func urlOf(web *inbox.Web) string { return fmt.Sprintf(`url {value: "%s/s3cret"} `, web.URL) }

func (b *bed) webhook(name string) (*inbox.Web, record.Ref) {
	web := inbox.StartWeb(b.t, false)
	return web, b.target(name, "webhook", urlOf(web))
}

// put writes a job that has just started, or also ended, and tells some targets of all that it does.
func (b *bed) put(id int64, status job.Status, targets ...string) {
	b.putAt(time.Now(), id, status, targets...)
}

func (b *bed) putAt(at time.Time, id int64, status job.Status, targets ...string) {
	b.update(func(tx *journal.Tx) error {
		j := record.Jobs.Edit(tx, id)
		if j == nil {
			j = &storev1.Job{
				Id: id, Kind: outlastv1.JobKind_job, Template: "deploy", Organization: "default", Created: timestamppb.New(at), Started: timestamppb.New(at),
				Audience: &storev1.Audience{Started: targets, Success: targets, Error: targets},
			}
		}
		if j.Status = status; job.Ended(status) {
			j.Finished = timestamppb.New(at)
		}
		record.Jobs.Put(tx, id, j)
		return nil
	})
}

func (b *bed) list(request *outlastv1.ListNotificationsRequest) []*outlastv1.Notification {
	response, err := b.client.ListNotifications(b.ctx, request)
	require.NoError(b.t, err)
	require.NotContains(b.t, response.String(), "s3cret")
	return response.Notifications
}

func (b *bed) await(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); <-time.After(10 * time.Millisecond) {
		require.True(b.t, time.Now().Before(deadline), "waiting for "+what)
	}
}

// settled returns a target's notifications, oldest first, once none waits.
func (b *bed) settled(target string) (all []*outlastv1.Notification) {
	b.t.Helper()
	b.await("nothing to wait for "+target, func() bool {
		all = b.list(&outlastv1.ListNotificationsRequest{NotificationTemplate: target})
		return !slices.ContainsFunc(all, func(n *outlastv1.Notification) bool { return n.Status == outlastv1.Notification_waiting })
	})
	slices.Reverse(all)
	return all
}

func (b *bed) test(target string) (string, error) {
	response, err := b.client.TestNotification(b.ctx, &outlastv1.TestNotificationRequest{Name: target})
	if err != nil {
		require.NotContains(b.t, err.Error(), "s3cret")
	}
	return response.GetNotification().GetExplanation(), err
}

func eventsOf(requests []inbox.Request) (events []string) {
	for _, r := range requests {
		events = append(events, r.Body.Get("id").String()+" "+r.Body.Get("event").String())
	}
	return events
}
