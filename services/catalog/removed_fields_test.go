package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/rpc"
)

func TestAnUpdateNamesTheSettingsThatItRemoves(t *testing.T) {
	f := start(t, nil)
	f.mustApply(`[{kind: Installation, retention: 90d, allowed_hosts: [a.example], login: {lifetime: 1h, trusted_proxies: [10.0.0.7]}},
{kind: Organization, name: ops, weight: 2}, {kind: Lock, name: db, count: 2}]`)
	for _, dryRun := range []bool{true, false} {
		bundle, err := f.read(`[{kind: Installation, allowed_hosts: [b.example], login: {lifetime: 2h}},
{kind: Organization, name: ops}, {kind: Lock, name: db}, {kind: Organization, name: new}]`)
		require.NoError(t, err)
		bundle.DryRun = dryRun
		response, err := bundle.Apply(rpc.WithCaller(t.Context(), "tester"), f)
		require.NoError(t, err)
		var removed [][]string
		for _, result := range response.Results {
			removed = append(removed, result.RemovedFields)
		}
		assert.Equal(t, [][]string{{"retention", "login.trusted_proxies"}, {"weight"}, nil, nil}, removed, "dry run: %v", dryRun)
	}
}
