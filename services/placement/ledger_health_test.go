package placement

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/fx"

	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/service"
	"github.com/outlast-run/outlast/internal/testbed"
	"github.com/outlast-run/outlast/internal/testbed/redisproc"
)

func TestARedisThatTakesNoWriteIsReported(t *testing.T) {
	var checkups *service.Checkups
	var members *cluster.Membership
	redis := redisproc.Start(t, "maxmemory 1")
	testbed.Start(t, Module, fx.Supply(Config{Redis: redis.URL()}), fx.Populate(&checkups, &members))
	checkup, err := checkups.Ask(t.Context(), members.Self())
	require.NoError(t, err)
	require.Contains(t, checkup.RedisError, "OOM")
}
