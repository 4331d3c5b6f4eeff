package test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

func TestReplicasShareLoginsAndTheirLimit(t *testing.T) {
	t.Parallel()
	site := &installation{t: t, dir: scratch(t), nats: natsproc.Start(t, 1), ctx: t.Context()}
	site.serve("catalog")
	site.serve("catalog")
	var gateways [2]installation
	for i := range gateways {
		g := &gateways[i]
		*g = *site
		g.url = "http://" + site.serve("gateway").awaitOutput(`msg=serving .*address=(\S+)`)
		token, err := os.ReadFile(site.path("admin.token"))
		require.NoError(t, err)
		g.token = strings.TrimSpace(string(token))
		await(t, "a catalog", func() bool { return g.rest("GET", "/v1/tokens", "").status == http.StatusOK })
	}
	gateways[0].apply("{kind: User, name: operator, password: first password}")

	var in struct{ Secret string }
	require.NoError(t, json.Unmarshal([]byte(gateways[1].restAs("", "POST", "/v1/login", `{"username": "operator", "password": "first password"}`).body), &in))
	assert.Equal(t, http.StatusOK, gateways[0].restAs(in.Secret, "GET", "/v1/tokens", "").status)
	assert.Equal(t, http.StatusOK, gateways[1].restAs(in.Secret, "POST", "/v1/logout", "").status)
	assert.Equal(t, http.StatusUnauthorized, gateways[0].restAs(in.Secret, "GET", "/v1/tokens", "").status)

	statuses, began := make([]int, 24), time.Now()
	var guesses sync.WaitGroup
	for i := range statuses {
		guesses.Go(func() {
			statuses[i] = gateways[i%2].restAs("", "POST", "/v1/login", `{"username": "operator", "password": "a guess"}`).status
		})
	}
	guesses.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	// On a slow machine, a wait of a second or more may have ended meanwhile.
	assert.LessOrEqual(t, counts[http.StatusUnauthorized], 5+int(time.Since(began).Seconds()))
	assert.GreaterOrEqual(t, counts[http.StatusUnauthorized], 5)
	assert.Equal(t, len(statuses), counts[http.StatusUnauthorized]+counts[http.StatusTooManyRequests], counts)
}
