//go:build monitoring

package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
)

type prometheus struct {
	t       *testing.T
	address string
}

// startPrometheus scrapes every monitor port each second. It has the shipped rules, with all their waits cut short.
func (w *watched) startPrometheus() prometheus {
	rules, err := os.ReadFile("../deploy/monitoring/alerts.yaml")
	require.NoError(w.t, err)
	rules = regexp.MustCompile(`(?m)for: \w+$`).ReplaceAll(rules, []byte("for: 3s"))
	w.write("alerts.yaml", regexp.MustCompile(`\[\d+m\]`).ReplaceAllString(string(rules), "[10s]"))
	var targets []string
	for _, r := range w.replicas {
		targets = append(targets, fmt.Sprintf("%q", r.monitor))
	}
	config := w.write("prometheus.yaml", `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [alerts.yaml]
scrape_configs: [{job_name: outlast, static_configs: [{targets: [`+strings.Join(targets, ", ")+`]}]}]`)

	p := prometheus{w.t, fmt.Sprint("127.0.0.1:", natsproc.ReservePort(w.t))}
	startAdjusted(w.t, func(cmd *exec.Cmd) {
		real := exec.Command("prometheus", "--config.file", config, "--storage.tsdb.path", w.path("tsdb"), "--web.listen-address", p.address)
		cmd.Path, cmd.Args, cmd.Err = real.Path, real.Args, real.Err
	}, nil).awaitOutput("Server is ready")
	return p
}

// query returns the labels of each series.
func (p prometheus) query(expression string) (series []map[string]string) {
	p.t.Helper()
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expression}})
	require.NoError(p.t, err)
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct {
			Result []struct{ Metric map[string]string }
		}
	}
	require.NoError(p.t, json.NewDecoder(response.Body).Decode(&answer))
	require.Empty(p.t, answer.Error, expression)
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

// awaitAlerts waits until these, and no others, are pending or firing, and all of them fire.
func (p prometheus) awaitAlerts(want ...string) {
	p.t.Helper()
	slices.Sort(want)
	var last map[string]string
	defer func() { p.t.Log("alerts:", last) }()
	await(p.t, fmt.Sprint("the alerts ", want), func() bool {
		last = map[string]string{}
		for _, alert := range p.query("ALERTS") {
			last[strings.TrimPrefix(alert["alertname"], "Outlast")] = alert["alertstate"]
		}
		return slices.Equal(want, slices.Sorted(maps.Keys(last))) && !slices.Contains(slices.Collect(maps.Values(last)), "pending")
	})
}

func TestPrometheusDrawsEveryPanelAndRaisesAlerts(t *testing.T) {
	w, agent, redis := startWithEverything(t)
	p := w.startPrometheus()
	await(t, "every port to be scraped thrice", func() bool { return len(p.query("count_over_time(outlast_ready[1m]) >= 3")) == len(w.replicas) })
	p.awaitAlerts()

	require.Equal(t, http.StatusNotFound, w.rest("GET", "/v1/jobs/999999", "").status, "for the panel of refused calls")
	text, err := os.ReadFile("../deploy/monitoring/dashboard.json")
	require.NoError(t, err)
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal(text, &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			await(t, "data for the panel "+panel.Title, func() bool { return len(p.query(strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))) > 0 })
		}
	}

	agent.kill()
	p.awaitAlerts("NodesUnreachable")
	w.replicas["event-ingest"].stop()
	w.jamEvents(3)
	redis.Kill()
	p.awaitAlerts("NodesUnreachable", "ServiceMissing", "EventsStalled", "RedisUnreachable", "CallsFailing")
	assert.Equal(t, "event-ingest", p.query(`ALERTS{alertname="OutlastServiceMissing"}`)[0]["of"])

	redis.Restart()
	w.startAgent("node1")
	w.replicas["task-manager"].kill()
	w.replicas["gateway"].kill()
	p.awaitAlerts("NoLeader", "GatewayMissing")
}

func TestPromtoolPassesTheRulesAndTheMetrics(t *testing.T) {
	output, err := exec.Command("promtool", "test", "rules", "../deploy/monitoring/alerts_test.yaml").CombinedOutput()
	assert.NoError(t, err, "%s", output)

	check := exec.Command("promtool", "check", "metrics")
	check.Stdin = strings.NewReader(startUp(t).rest("GET", "/metrics", "").body)
	output, err = check.CombinedOutput()
	assert.NoError(t, err, "%s", output)
}
