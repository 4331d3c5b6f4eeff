package chaos

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/secret"
	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	"github.com/outlast-run/outlast/internal/testbed/redisproc"
)

const (
	replicas, placements, natsServers, agents = 2, 3, 3, 3
	nodeCapacity                              = 16
	// patience is how long the suite waits while nothing happens. Only a failing run takes that long.
	patience = 2 * time.Minute
	clock    = "15:04:05.000"
)

// The first two and the agent carry a job's output.
var services = []string{
	"event-ingest", "gateway", "placement", "history", "task-manager", "workflow-manager", "dependency-manager", "catalog", "reaper", "triggers", "notifier",
}

// A site is one installation, its clients, and all that the suite has seen of it.
type site struct {
	t *testing.T
	// ctx ends when the run does.
	ctx   context.Context
	dir   string
	token string

	nats *natsproc.Cluster
	// The fault that is at work on a NATS server holds its lock.
	natsLocks [natsServers]sync.Mutex
	// routes[i] joins the two NATS servers other than i.
	routes [natsServers]*link
	// The fault that is at work on Redis holds its lock.
	redis     *redisproc.Server
	redisLock sync.Mutex
	// tasksPerNode is the installation's limit-active-tasks, if it has one.
	tasksPerNode int

	parts    []*part
	gateways []string
	clients  *clients
	marks    *marks
	project  *project
	// deliveries may be read once deliver has returned.
	deliveries []*delivery

	mu       sync.Mutex
	launches []*launch
	problems map[string][]string
	// canceled holds the jobs that a client has asked to cancel.
	canceled map[int64]bool
}

// newSite returns once every part serves, and the definitions are applied.
func newSite(t *testing.T) *site {
	dir, err := os.MkdirTemp("", "outlast-chaos-")
	require.NoError(t, err)
	s := &site{t: t, ctx: t.Context(), dir: dir, token: rand.Text(), problems: map[string][]string{}, canceled: map[int64]bool{}}
	s.write("secret.key", secret.NewKeyLine())
	s.marks = newMarks(t, s.write("logs/marks", ""))
	for i := range s.routes {
		s.routes[i] = newLink(t, fmt.Sprint("the route that avoids nats ", i))
	}
	s.nats = natsproc.StartVia(t, natsServers, func(from, to int, address string) string { return s.routes[3-from-to].relay(t, address) })

	s.redis = redisproc.Start(t)

	for _, service := range services {
		count := replicas
		if service == "placement" {
			count = placements
		}
		for i := range count {
			s.addReplica(service, fmt.Sprint(service, "-", i))
		}
	}
	for i := range agents {
		s.addAgent(fmt.Sprint("node-", i))
	}
	for _, p := range s.parts {
		p.start()
	}
	t.Cleanup(s.close)
	s.clients = newClients(s)
	s.awaitHealth()
	s.define()
	return s
}

func (s *site) addReplica(service, name string) {
	p := &part{site: s, name: name, service: service, link: newLink(s.t, name)}
	var urls []string
	for url := range strings.SplitSeq(s.nats.URL(), ",") {
		urls = append(urls, "nats://"+p.link.relay(s.t, strings.TrimPrefix(url, "nats://")))
	}
	address := fmt.Sprint("127.0.0.1:", natsproc.ReservePort(s.t))
	p.args = []string{
		"serve", service, "--listen", address, "--log-level", "debug",
		"--nats", strings.Join(urls, ","), "--nats-replicas", strconv.Itoa(natsServers),
	}
	switch service {
	case "catalog", "task-manager", "triggers", "notifier":
		p.args = append(p.args, "--key-file", s.path("secret.key"))
	case "gateway":
		p.args = append(p.args, "--admin-token-file", s.write("admin.token", s.token+"\n"))
		s.gateways = append(s.gateways, address)
	case "placement":
		p.args = append(p.args, "--redis", "redis://"+p.link.relay(s.t, fmt.Sprint("127.0.0.1:", s.redis.Port)))
	case "history":
		p.args = append(p.args, "--data", s.path(name))
	}
	s.parts = append(s.parts, p)
}

func (s *site) addAgent(name string) {
	p := &part{site: s, name: name, service: "agent", link: newLink(s.t, name)}
	p.args = []string{"agent", "--name", name, "--data", s.path(name), "--capacity", strconv.Itoa(nodeCapacity), "--group", "default,narrow"}
	p.env = append(s.serverEnv(p.link.relay(s.t, s.gateways...)), "CHAOS_NODE="+name, "CHAOS_MARKS="+s.path("logs/marks"), fmt.Sprint("CHAOS_TEST=", os.Getpid()))
	s.parts = append(s.parts, p)
}

func (s *site) serverEnv(address string) []string {
	return []string{"OUTLAST_SERVER=http://" + address, "OUTLAST_TOKEN=" + s.token}
}

// of returns the parts of some services.
func (s *site) of(services ...string) []*part {
	return slices.DeleteFunc(slices.Clone(s.parts), func(p *part) bool { return !slices.Contains(services, p.service) })
}

// leader returns the task-manager that last began to lead.
func (s *site) leader() *part {
	return slices.MaxFunc(s.of("task-manager"), func(a, b *part) int { return a.state().led.Compare(b.state().led) })
}

func (s *site) awaitHealth() {
	for _, p := range s.parts {
		require.True(s.t, eventually(patience, p.serves), "%s does not serve", p.name)
	}
	for _, gateway := range s.gateways {
		require.True(s.t, eventually(patience, func() bool {
			response, err := http.Get("http://" + gateway + "/readyz")
			return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
		}), "a gateway is not ready")
	}
}

func (s *site) path(names ...string) string {
	return filepath.Join(append([]string{s.dir}, names...)...)
}

func (s *site) write(name, content string) (path string) {
	require.NoError(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
	return s.path(name)
}

// problem records that a promise was broken. The run goes on, and fails at its end.
func (s *site) problem(check, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problems[check] = append(s.problems[check], time.Now().Format(clock)+" "+strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (s *site) hasProblems() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.problems) > 0
}

// close reports the problems, and ends every process. Jobs outlive their agents by design.
func (s *site) close() {
	const shown = 8
	for _, p := range s.parts {
		p.end(syscall.SIGKILL)
	}
	eventually(patience, func() bool {
		left := procs.From(s.dir)
		for _, pid := range left {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return len(left) == 0
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	for check, found := range s.problems {
		s.t.Errorf("%s: %d in all\n  %s", check, len(found), strings.Join(found[:min(shown, len(found))], "\n  "))
	}
	if !s.t.Failed() {
		require.NoError(s.t, os.RemoveAll(s.dir))
		return
	}
	for i := range natsServers {
		s.nats.Kill(i)
		_ = os.Link(s.nats.LogFile(i), s.path("logs", fmt.Sprint("nats-", i)))
		_ = os.Rename(s.nats.Dir(i), s.path(fmt.Sprint("nats-", i)))
	}
	s.t.Logf("the data is kept in %s, with the logs, the faults and the jobs' marks under logs/", s.dir)
}

func eventually(limit time.Duration, holds func() bool) bool {
	for began := time.Now(); !holds(); time.Sleep(min(10*time.Millisecond+time.Since(began)/100, 250*time.Millisecond)) {
		if time.Since(began) > limit {
			return false
		}
	}
	return true
}
