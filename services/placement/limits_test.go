package placement

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/outlast-run/outlast/internal/cluster"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/record"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// requireLimit tries one size more than the limit, and then the limit itself.
func requireLimit(t *testing.T, limit int, says string, try func(size int) error) {
	t.Helper()
	err := try(limit + 1)
	require.Equal(t, codes.InvalidArgument, status.Code(err), "%v", err)
	require.ErrorContains(t, err, says)
	require.NoError(t, try(limit))
}

func text(size int) string { return strings.Repeat("x", size) }

func TestTheLimitsOfAnAgent(t *testing.T) {
	d := newDesk(t, Config{})
	server := &agentServer{journal: d.Journal, log: slog.New(slog.DiscardHandler)}
	connect := func(name string, groups []string, profile *storev1.Profile) error {
		_, err := server.connect(t.Context(), &clusterv1.Hello{Node: name, DataId: "data", Capacity: 1, Groups: groups, Profile: profile})
		return err
	}
	requireLimit(t, 253, "1 to 253 bytes", func(size int) error { return connect(text(size), nil, nil) })
	requireLimit(t, 253, "1 to 253 bytes", func(size int) error { return connect("a", []string{text(size)}, nil) })
	requireLimit(t, 64, "at most 64 groups", func(size int) error { return connect("b", slices.Repeat(groups, size), nil) })
	requireLimit(t, 256<<10, "at most 256 KiB", func(size int) error {
		profile := &storev1.Profile{ConfigError: text(size)}
		profile.ConfigError = text(size - (proto.Size(profile) - size))
		return connect("c", nil, profile)
	})
}

func TestTheLimitOfADrainsReason(t *testing.T) {
	nodes := outlastv1.NewNodeServiceClient(newDesk(t, Config{}).Network.Conn(cluster.Placement))
	requireLimit(t, 2000, "2000", func(size int) error {
		_, err := nodes.DrainNode(t.Context(), &outlastv1.DrainNodeRequest{Name: "node", Reason: text(size)})
		return err
	})
}

func TestTheLimitsOfJoinTokens(t *testing.T) {
	d := newDesk(t, Config{})
	client := outlastv1.NewJoinTokenServiceClient(d.Network.Conn(cluster.Placement))
	create := func(name string, groups []string) error {
		_, err := client.CreateJoinToken(t.Context(), &outlastv1.CreateJoinTokenRequest{Name: name, Groups: groups})
		return err
	}
	requireLimit(t, 253, "1 to 253 bytes", func(size int) error { return create(text(size), nil) })
	requireLimit(t, 64, "at most 64 groups", func(size int) error { return create("groups", slices.Repeat(groups, size)) })

	d.commit(func(tx *journal.Tx) {
		for i := range 997 {
			record.JoinTokens.Put(tx, fmt.Sprint(i), &storev1.JoinToken{Terms: &outlastv1.JoinToken{Revoked: true}})
		}
	})
	require.NoError(t, create("the thousandth", nil))
	err := create("one more", nil)
	require.Equal(t, codes.ResourceExhausted, status.Code(err))
	require.ErrorContains(t, err, "there are 1000 join tokens, which is the limit; use the name of one that is revoked")
	require.NoError(t, create("0", nil))
}
