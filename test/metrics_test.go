package test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var (
	ownLabels  = regexp.MustCompile(`,?\b(service|version)="[^"]*"`)
	metricName = regexp.MustCompile(`\b(outlast|process)_[a-z_]+\b`)
)

// plainMetrics is the gateway's page, less the labels that every series has.
func (o *installation) plainMetrics() string {
	page := ownLabels.ReplaceAllString(o.rest(http.MethodGet, "/metrics", "").body, "")
	return strings.NewReplacer("{}", "", "{,", "{").Replace(page)
}

// scrape joins the pages of all monitor ports.
func (w *watched) scrape() (pages string) {
	for name, r := range w.replicas {
		status, page := r.get("/metrics")
		require.Equal(w.t, http.StatusOK, status, "%s: %s", name, page)
		pages += page
	}
	return pages
}

// total adds up the series of a metric whose labels hold all the given ones.
func total(pages, metric string, labels ...string) (sum float64) {
next:
	for line := range strings.Lines(pages) {
		for _, part := range append(labels, "\n"+metric+"{") {
			if !strings.Contains("\n"+line, part) {
				continue next
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
		sum += value
	}
	return sum
}

func metricsNamedIn(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	names := metricName.FindAllString(string(text), -1)
	require.NotEmpty(t, names)
	return names
}

func TestMonitorPortsCountEachThingOnce(t *testing.T) {
	t.Parallel()
	w, _, _ := startWithEverything(t)
	for _, service := range []string{"gateway", "task-manager", "event-ingest"} {
		w.add("second "+service, service, "--weight", "25%").awaitReadiness("^ready")
	}
	w.add("notifier", "notifier").awaitReadiness("^ready")
	w.add("triggers", "triggers").awaitReadiness("^ready")
	w.apply(`{kind: Schedule, name: leap, template: good, cron: "0 0 29 2 *"}`)
	var pages string
	await(t, "the later replicas and the schedule to be heard of", func() bool {
		pages = w.scrape()
		return total(pages, "outlast_replicas") == 14 && strings.Contains(pages, `schedule="leap"`)
	})

	assert.EqualValues(t, 14, total(pages, "outlast_ready"))
	assert.EqualValues(t, 11, total(pages, "outlast_replica_share"))
	assert.EqualValues(t, 3, total(pages, "outlast_replica_canary"))
	assert.EqualValues(t, 1, total(pages, "outlast_replica_leader"))
	assert.EqualValues(t, 1, total(pages, "outlast_jobs_queued", `reason="no_node"`))
	assert.EqualValues(t, 1, total(pages, "outlast_nodes", `state="ready"`))
	assert.EqualValues(t, 1<<30, total(pages, "outlast_nats_size_bytes"))
	assert.EqualValues(t, 3, total(pages, "outlast_jobs_ended_total"))
	assert.EqualValues(t, 1, total(pages, "outlast_jobs_ended_total", `kind="job"`, `status="successful"`, `service="event-ingest"`))
	assert.EqualValues(t, 1, total(pages, "outlast_jobs_ended_total", `kind="workflow_job"`, `status="failed"`, `service="workflow-manager"`))
	assert.EqualValues(t, 2, total(pages, "outlast_calls_total", `method="LaunchJob"`, `code="OK"`))
	for line := range strings.Lines(pages) {
		if strings.HasPrefix(line, "outlast_") {
			require.Regexp(t, `service="[a-z-]+".*version="[^"]+"`, line)
		}
	}

	for _, name := range []string{"gateway", "second gateway"} {
		w.connect("http://"+w.replicas[name].awaitOutput(`msg=serving .*address=(\S+)`), w.path("admin.token"))
		public := w.rest("GET", "/metrics", "").body
		assert.EqualValues(t, 14, total(public, "outlast_replicas"), "a load balancer may pick either gateway")
		assert.EqualValues(t, 1, total(public, "outlast_jobs_queued"))
	}

	t.Run("rules, panels and docs name only metrics that exist", func(t *testing.T) {
		for _, file := range []string{"../deploy/monitoring/alerts.yaml", "../deploy/monitoring/dashboard.json", "../docs/monitoring.md", "../docs/reference/metrics.md"} {
			for _, name := range metricsNamedIn(t, file) {
				assert.True(t, strings.Contains(pages, "\n"+name+"{") || strings.Contains(pages, "# TYPE "+name+" "), "%s names %s", file, name)
			}
		}
	})
	t.Run("the docs name every metric", func(t *testing.T) {
		documented := metricsNamedIn(t, "../docs/reference/metrics.md")
		for _, match := range regexp.MustCompile(`# TYPE (outlast_\S+)`).FindAllStringSubmatch(pages, -1) {
			assert.Contains(t, documented, match[1])
		}
	})
}

func TestUpShowsEveryServicesMetricsOnce(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(watchedManifest)
	o.succeeds(o.launch("good"))
	o.cancel(o.launch("homeless"))
	require.Zero(t, o.cli("pause").exitCode)
	o.awaitNode("local", outlastv1.NodeState_ready)
	require.Zero(t, o.cli("node", "drain", "local").exitCode)
	o.awaitMetrics(`outlast_jobs_ended_total{kind="job",status="successful"} 1`, `outlast_jobs_ended_total{kind="job",status="canceled"} 1`,
		`outlast_nodes{state="drained"} 1`, `outlast_nodes{state="ready"} 0`, "outlast_queue_paused 1", "outlast_history_lag_messages 0", "outlast_ready 1")
	page := o.rest("GET", "/metrics", "").body
	assert.EqualValues(t, 1, total(page, "outlast_queue_paused", `service="up"`))
	assert.EqualValues(t, 11, total(page, "outlast_replicas"))
	assert.Positive(t, total(page, "outlast_nats_free_bytes"))
}

func TestProbesAndScrapesWriteNothing(t *testing.T) {
	t.Parallel()
	w := newWatched(t)
	w.startNATS("safe", safeNATS)
	w.startAll()
	await(t, "a leader", func() bool { return strings.Contains(w.scrape(), "outlast_queue_paused") })
	lastWrite := func() (last time.Time) {
		require.NoError(t, filepath.Walk(w.dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil && info.ModTime().After(last) {
				last = info.ModTime()
			}
			return nil
		}))
		return last
	}
	await(t, "the writes of the start to end", func() bool { return time.Since(lastWrite()) > 2*time.Second })
	before := lastWrite()
	for range 10 {
		w.scrape()
		for _, r := range w.replicas {
			r.awaitReadiness("^ready")
		}
	}
	assert.Equal(t, before, lastWrite())
}
