package test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed/natsproc"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

var natsOutage = flag.Duration("outage", 4*time.Second, "how long all NATS servers are down under a playbook")

// onlooker is a client command that stays with a job. Its process has only its standard error.
type onlooker struct {
	*process
	stdout *process
}

func startOnlooker(t *testing.T, env []string, args ...string) onlooker {
	stdout := &process{t: t}
	p := startAdjusted(t, func(cmd *exec.Cmd) { cmd.Stdout = stdout }, env, append(args, "--color=always")...)
	stdout.exited = p.exited
	return onlooker{p, stdout}
}

// linesOfNode returns what a workflow's follower showed of one node, without the labels.
func (l onlooker) linesOfNode(node string) string {
	label := regexp.MustCompile(`^\x1b\[0;\d+m` + node + ` *\x1b\[0m\x1b\[0;2m │ \x1b\[0m`)
	var text strings.Builder
	for line := range strings.Lines(l.stdout.output()) {
		if at := label.FindStringIndex(line); at != nil {
			text.WriteString(line[at[1]:])
		}
	}
	return text.String()
}

// wire carries connections to a server, at whichever address it now has.
type wire struct {
	url    string
	server atomic.Pointer[string]
	// answers is all that the server has sent.
	answers process
	// cuts rises when the connections so far turn into black holes.
	cuts atomic.Int64
}

func startWire(o *installation) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(o.t, err)
	w := &wire{url: "http://" + listener.Addr().String(), answers: process{t: o.t}}
	w.leadTo(o)
	o.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go w.carry(client)
		}
	}()
	return w
}

func (w *wire) leadTo(o *installation) { w.server.Store(new(strings.TrimPrefix(o.url, "http://"))) }

func (w *wire) env(o *installation) []string {
	return []string{"OUTLAST_SERVER=" + w.url, "OUTLAST_TOKEN=" + o.token}
}

func (w *wire) carry(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", *w.server.Load())
	if err != nil {
		return
	}
	defer server.Close()
	cuts := w.cuts.Load()
	whole := func() bool { return w.cuts.Load() == cuts }
	go func() {
		_, _ = io.Copy(writerWhile{io.MultiWriter(client, &w.answers), whole}, server)
		if whole() {
			_ = client.Close()
		}
	}()
	_, _ = io.Copy(writerWhile{server, whole}, client)
}

// writerWhile swallows what it is given once open turns false.
type writerWhile struct {
	to   io.Writer
	open func() bool
}

func (w writerWhile) Write(data []byte) (int, error) {
	if !w.open() {
		return len(data), nil
	}
	return w.to.Write(data)
}

// counterManifest's first job prints numbers without pause until its gate opens, and keeps a copy of
// them in the file "printed". Its workflow goes on only if it is known to have failed.
var counterManifest = scriptTemplate("count", `
echo started >> $DIR/starts
{ i=0; until [ -e $DIR/go.open ]; do printf 'line %d' $((i += 1)); sleep 0.01; echo ' of many'; done; seq 50000; } | tee $DIR/printed
echo '{"counted": "all"}' > $OUTLAST_ARTIFACTS_FILE
echo $PPID > $DIR/supervisor
exit 7`) + "---\n" + scriptTemplate("report", "echo reported") + `---
{kind: WorkflowTemplate, name: tally, nodes: [{id: count, template: count, failure_nodes: [report]}, {id: report, template: report}]}`

// audience is the three commands that stay with a job, attached to counterManifest's workflow.
type audience struct {
	o                    *installation
	workflow, counter    int64
	launch, logs, waiter onlooker
	wire                 *wire
}

// gatherAudience sends `wait` over the wire, and the two others as env says.
func gatherAudience(o *installation, w *wire, env []string) *audience {
	o.apply(counterManifest)
	a := &audience{o: o, wire: w, launch: startOnlooker(o.t, env, "launch", "tally", "--follow")}
	_, err := fmt.Sscan(a.launch.awaitOutput(`Launched job (\d+)`)+" "+a.launch.awaitOutput(`started as job (\d+)`), &a.workflow, &a.counter)
	require.NoError(o.t, err)
	a.logs = startOnlooker(o.t, env, "logs", "-f", fmt.Sprint(a.counter))
	// It prints nothing, so only the server's answer tells that it is attached.
	own := startWire(o)
	own.server.Store(new(strings.TrimPrefix(w.url, "http://")))
	a.waiter = startOnlooker(o.t, own.env(o), "wait", fmt.Sprint(a.workflow))
	own.answers.awaitOutput("tally")
	a.awaitFreshOutput()
	return a
}

// awaitFreshOutput returns once both followers show a line that the job has yet to print.
func (a *audience) awaitFreshOutput() {
	printed, _ := os.ReadFile(a.o.path("printed"))
	line := fmt.Sprintf("line %d of many", bytes.Count(printed, []byte("\n"))+10)
	a.launch.stdout.awaitOutput(line)
	a.logs.stdout.awaitOutput(line)
}

func (a *audience) awaitRemark(words string, times int) {
	for _, l := range []onlooker{a.launch, a.logs, a.waiter} {
		l.awaitOutput(fmt.Sprintf(`(?s)(%s.*){%d}`, words, times))
	}
}

func (a *audience) assertSawAllOnce() {
	t := a.o.t
	assert.Equal(t, []int{0, 1, 0}, []int{a.launch.wait(), a.logs.wait(), a.waiter.wait()}, "exit statuses")
	printed, err := os.ReadFile(a.o.path("printed"))
	require.NoError(t, err)
	want := fingerprintOfText(string(printed))
	assert.Equal(t, want, fingerprintOfText(a.logs.stdout.output()), "logs -f")
	assert.Equal(t, want, fingerprintOfText(a.launch.linesOfNode("count")), "launch --follow")
	assert.Equal(t, "reported\n", a.launch.linesOfNode("report"))
	assert.Contains(t, a.waiter.output(), "(tally) succeeded")
	assert.Len(t, a.o.lines("starts"), 1)
	job := a.o.job(a.counter)
	assert.EqualValues(t, 7, job.GetExitCode())
	assert.JSONEq(t, `{"counted": "all"}`, job.Artifacts)
	assertWholeOutput(a.o, a.counter, want)
}

func resumesOf(job *outlastv1.Job) int {
	return len(slices.DeleteFunc(job.Timeline, func(entry *outlastv1.TimelineEntry) bool { return entry.Event != "resumed" }))
}

func TestAudienceOutlastsKillsOfUp(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	// Each `up` has another port, which the followers find in its data folder.
	a := gatherAudience(o, startWire(o), []string{"OUTLAST_DATA=" + o.path("data")})
	const kills = 3
	for kill := 1; kill <= kills; kill++ {
		o.server.kill()
		a.awaitRemark("Reconnecting", kill)
		if kill == kills {
			o.open("go")
			await(t, "the job and its supervisor to end with no server", func() bool {
				supervisor := o.lines("supervisor")
				return len(supervisor) == 1 && peakMiB(supervisor[0]) == 0
			})
		}
		o.up()
		a.wire.leadTo(o)
		a.awaitRemark("Reconnected", kill)
		if kill < kills {
			a.awaitFreshOutput()
		}
	}
	a.assertSawAllOnce()
	assert.GreaterOrEqual(t, resumesOf(o.job(a.counter)), kills)
}

func TestAudienceOutlastsAFrozenServerAndABlackHole(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	w := startWire(o)
	a := gatherAudience(o, w, w.env(o))

	// Nothing is closed: the old connections stay silent for ever, and new ones are accepted, but not
	// answered until the server wakes.
	w.cuts.Add(1)
	require.NoError(t, procs.Signal(o.server.cmd.Process.Pid, syscall.SIGSTOP))
	a.awaitRemark("Reconnecting", 1)
	require.NoError(t, o.server.cmd.Process.Signal(syscall.SIGCONT))
	a.awaitFreshOutput()
	o.open("go")
	a.assertSawAllOnce()
}

// tickingPlaybook prints a numbered line for each line that it adds to the file "ticks", until its gate opens.
const tickingPlaybook = `
- hosts: all
  gather_facts: false
  tasks:
    - name: Tick
      raw: echo tick >> $DIR/ticks; sleep 0.2; test -e $DIR/go.open
      register: tick
      until: tick.rc == 0
      retries: 100000
      delay: 0
`

func TestPlaybookOutlastsARollingRestartAndAnOutageOfNATS(t *testing.T) {
	t.Parallel()
	const natsServers = 3
	o := &installation{t: t, dir: scratch(t), nats: natsproc.Start(t, natsServers), services: map[string]*process{}}
	gateway := fmt.Sprint("127.0.0.1:", natsproc.ReservePort(t))
	serve := func(name string) {
		flags := []string{"--nats-replicas", fmt.Sprint(natsServers)}
		if name == "gateway" {
			flags = append(flags, "--listen", gateway)
		}
		o.services[name] = o.serve(name, flags...)
		o.services[name].awaitOutput("msg=serving")
	}
	for _, name := range serviceNames {
		serve(name)
	}
	o.connect("http://"+gateway, o.path("admin.token"))
	agent := o.startAgent("node1")

	o.write("site/tick.yml", strings.ReplaceAll(tickingPlaybook, "$DIR", o.dir))
	o.apply(counterManifest + `
---
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: lab, content: "web1 ansible_connection=local"}
---
{kind: JobTemplate, name: tick, project: site, inventory: lab, playbook: tick.yml}
---
{kind: WorkflowTemplate, name: rollout, nodes: [{id: tick, template: tick, success_nodes: [report]}, {id: report, template: report}]}`)
	follower := startOnlooker(t, o.env(), "launch", "rollout", "--follow")
	var id int64
	_, err := fmt.Sscan(follower.awaitOutput(`started as job (\d+)`), &id)
	require.NoError(t, err)
	awaitFreshOutput := func(after string) {
		began, next := time.Now(), len(o.lines("ticks"))+1
		await(t, "output after "+after, func() bool { return strings.Count(follower.stdout.output(), "RETRYING") >= next })
		t.Logf("fresh output %s after %s", time.Since(began).Round(time.Millisecond), after)
	}
	awaitFreshOutput("the launch")

	for _, name := range serviceNames {
		o.services[name].stop()
		serve(name)
		awaitFreshOutput("a restart of " + name)
	}
	agent.stop()
	agent = startProcess(t, o.env(), agent.cmd.Args[1:]...)
	awaitFreshOutput("a restart of the agent")

	for i := range natsServers {
		o.nats.Kill(i)
	}
	down, ticks := time.Now(), len(o.lines("ticks"))
	time.Sleep(*natsOutage)
	await(t, "the playbook to go on without NATS", func() bool { return len(o.lines("ticks")) >= ticks+3 })
	up := time.Now()
	for i := range natsServers {
		o.nats.Restart(i)
	}
	awaitFreshOutput("the return of NATS")
	o.open("go")
	require.Zero(t, follower.wait())

	for name, service := range o.services {
		assert.False(t, service.hasExited(), "%s has exited", name)
	}
	assert.False(t, agent.hasExited(), "the agent has exited")
	// The outage may have used up the time of the test's own client.
	o.connect(o.url, o.path("admin.token"))
	output := o.output(id)
	assertWholeOutput(o, id, fingerprintOfText(output))
	assert.Equal(t, output, follower.linesOfNode("tick"))
	assert.Equal(t, "reported\n", follower.linesOfNode("report"))
	assert.Equal(t, 1, strings.Count(output, "PLAY RECAP"))
	assert.NotZero(t, resumesOf(o.job(id)))

	var want, left []string
	for i := range len(o.lines("ticks")) - 1 {
		want = append(want, fmt.Sprint(100000-i))
	}
	for _, match := range regexp.MustCompile(`\((\d+) retries left\)`).FindAllStringSubmatch(output, -1) {
		left = append(left, match[1])
	}
	assert.Equal(t, want, left, "a line for each tick but the last")
	inOutage := slices.DeleteFunc(allEventsOf(o, id), func(event *outlastv1.Event) bool {
		return event.Stdout == "" || event.Created.AsTime().Before(down) || event.Created.AsTime().After(up)
	})
	assert.NotEmpty(t, inOutage, "what it printed while NATS was down")
	t.Logf("%d of its %d lines were printed in the %s without NATS", len(inOutage), len(left), up.Sub(down).Round(time.Second))
}
