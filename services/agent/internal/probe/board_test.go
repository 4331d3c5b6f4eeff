//go:build linux

package probe

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/manifest"
	"github.com/outlast-run/outlast/internal/testbed/procs"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type bed struct {
	*Board
	t     *testing.T
	dir   string
	saved atomic.Pointer[storev1.OwnDrains]
}

func newBed(t *testing.T, saved *storev1.OwnDrains) *bed {
	t.Parallel()
	b := &bed{t: t, dir: t.TempDir()}
	b.Board = NewBoard(Host{
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Dir: b.dir, Env: append(os.Environ(), "TEST_FOLDER="+b.dir+"/"), Changed: func() {},
		Save: func(drains *storev1.OwnDrains) error { b.saved.Store(drains); return nil },
	}, saved)
	t.Cleanup(func() {
		b.Stop()
		assert.Eventually(t, func() bool { return len(procs.From(b.dir)) == 0 }, time.Minute, 10*time.Millisecond, "a hook's process is left")
	})
	return b
}

// write replaces a file at once, as a hook may be reading it.
func (b *bed) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	require.NoError(b.t, os.WriteFile(path+".new", []byte(content), 0o600))
	require.NoError(b.t, os.Rename(path+".new", path))
	return path
}

func read(path string) (*outlastv1.AgentConfig, error) {
	config := &outlastv1.AgentConfig{}
	return config, manifest.ReadSettings(path, config, func(fail manifest.Fail) { Check(config, fail) })
}

func (b *bed) configure(text string) {
	config, err := read(b.write("agent.yaml", text))
	require.NoError(b.t, err)
	b.Configure(b.t.Context(), config)
}

// shown is the attributes, each closure and each failure.
func (b *bed) shown() string {
	profile := b.Describe()
	parts := []string{profile.Attributes}
	for _, closure := range profile.Closures {
		parts = append(parts, closure.Reason.String()+" by "+closure.By)
	}
	for _, probe := range profile.Probes {
		if probe.Failure != "" {
			parts = append(parts, probe.Name+": "+probe.Failure)
		}
	}
	return strings.Join(parts, " | ")
}

// comesToShow takes a pattern for the whole.
func (b *bed) comesToShow(pattern string) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(c *assert.CollectT) { assert.Regexp(c, "^"+pattern+"$", b.shown()) }, time.Minute, 2*time.Millisecond)
}

func TestAHookThatGoesWrongKeepsItsLastGoodValues(t *testing.T) {
	for script, failure := range map[string]string{
		"echo Drain = false; sleep 600 & wait":         "it gave no answer in 3s, and was killed",
		"echo Drain = false; echo no disk >&2; exit 3": "it ended with exit status 3: no disk",
		"echo Drain = false; kill -9 $$":               "it ended with signal: killed",
		"yes Drain = false":                            "it floods its output",
		"cat /dev/zero":                                "it floods its output",
		"echo Drain = false; yes >&2":                  "it gave no answer",
		"echo Drain = false; echo all is well":         `its line 2, "all is well", is not`,
	} {
		t.Run(failure, func(t *testing.T) {
			b := newBed(t, nil)
			b.write("hook", "echo Load = 1; echo Drain = true")
			b.configure("hooks: [{name: h, command: [sh, hook], period: 1, timeout: 3}]")
			b.comesToShow(`{"Drain":true,"Load":1} \| hook by h`)
			b.write("hook", script)
			b.comesToShow(`{"Drain":true,"Load":1} \| hook by h \| h: ` + failure + ".*")
			b.write("hook", "echo Drain = false")
			b.comesToShow(`{"Drain":false}`)
		})
	}
}

func TestAllAttributesTogetherHaveALimit(t *testing.T) {
	b := newBed(t, nil)
	const config = "hooks:\n- {name: first, command: [cat, first]}\n"
	b.write("first", widest("A"))
	b.configure(config)
	b.comesToShow(`{"A0.*}`)

	b.write("second", strings.SplitAfterN(widest("B"), "\n", 2)[1]+"Drain = true")
	b.configure(config + "- {name: second, mode: one_shot, command: [cat, second]}")
	b.comesToShow(`{"A0[^B]*} \| hook by second \| unanswered by second \| second: it takes the attributes .* past the limit of 128 KiB.*`)

	b.write("second", "B = 1\nDrain = false")
	b.comesToShow(`{"A0.*,"B":1,"Drain":false}`)
}

func TestTheNodeIsClosedUntilEachHookHasAnswered(t *testing.T) {
	b := newBed(t, nil)
	b.configure(`hooks:
- {name: once, mode: one_shot, command: [cat, answer]}
- {name: missing, command: [./no-such-program], optional: yes}`)
	assert.False(t, b.AllowsClaim(t.Context()))
	b.comesToShow(` \| unanswered by once \| once: it ended with exit status 1: cat.* \| missing: it cannot be started.*`)
	b.write("answer", "Ready = true")
	b.comesToShow(`{"Ready":true} \| missing: .*`)
	assert.True(t, b.AllowsClaim(t.Context()))
}

func TestALongRunningHookPublishesAndIsStartedAgain(t *testing.T) {
	b := newBed(t, nil)
	b.write("hook", `echo >> runs; echo Run = $(wc -l < runs); echo - update:true; until rm stop 2>/dev/null; do sleep 0.01; done; sleep 600 & exit 1`)
	b.configure("hooks: [{name: h, mode: wait_for_exit, command: [sh, hook]}]")
	b.comesToShow(`{"Run":1}`)
	b.write("stop", "")
	b.comesToShow(`{"Run":2}`)
}

func TestWhatAReconfigReruns(t *testing.T) {
	b := newBed(t, nil)
	b.write("hook", `echo >> $1.runs; echo $1 = $(wc -l < $1.runs); echo -; [ -z "$2" ] || exec sleep 600`)
	const same = `hooks:
- {name: a, command: [sh, hook, a], period: 1h}
- {name: b, command: [sh, hook, b], mode: one_shot}
- {name: c, command: [sh, hook, c], mode: one_shot, reconfig_rerun: true}
- {name: d, command: [sh, hook, d, stays], mode: wait_for_exit}
- {name: e, command: [sh, hook, e, stays], mode: wait_for_exit, reconfig_rerun: true}
`
	b.configure(same + "- {name: f, command: [sh, hook, f], mode: one_shot}\n- {name: g, command: [echo, Drain = true]}")
	b.comesToShow(`{"Drain":true,"a":1,"b":1,"c":1,"d":1,"e":1,"f":1} \| hook by g`)
	b.configure(same + "- {name: f, command: [sh, hook, f], mode: one_shot, timeout: 1m}")
	assert.True(t, b.AllowsClaim(t.Context()), "a rerun does not close the node, and a hook that is gone drains it no more")
	b.comesToShow(`{"a":2,"b":1,"c":2,"d":1,"e":2,"f":2}`)
	assert.Empty(t, b.saved.Load().Drains)
}

func TestADrainLastsUntilItsOwnHookLiftsIt(t *testing.T) {
	b := newBed(t, &storev1.OwnDrains{Drains: []*outlastv1.NodeClosure{{Reason: outlastv1.NodeClosure_hook, By: "h"}}})
	const config = "hooks: [{name: h, command: [cat, answer]}, {name: other, command: [echo, Drain = false]}]"
	b.configure(config)
	b.comesToShow(`{"Drain":false} \| hook by h \| unanswered by h .*`)
	assert.False(t, b.Drains(), "it may yet say otherwise")
	b.write("answer", "Load = 1")
	b.comesToShow(`{"Drain":false,"Load":1} \| hook by h`)
	assert.True(t, b.Drains())
	b.write("answer", "Drain = false")
	b.configure(config)
	b.comesToShow(`{"Drain":false}`)
}

func TestWhatIsWrongWithAConfig(t *testing.T) {
	b := newBed(t, nil)
	for text, want := range map[string]string{
		"hooks:\n- name: a\n  comand: [x]":                                `agent.yaml:3: hooks[0].comand: unknown field; did you mean "command"?`,
		"hooks:\n- name: a\n  command: ./check":                           "agent.yaml:3: hooks[0].command: must be a list",
		"hooks:\n- {command: [x]}":                                        "agent.yaml:2: hooks[0].name: must be a letter",
		"hooks:\n- {name: a}":                                             "hooks[0].command: missing",
		"hooks: [{name: a, command: [x], mode: OneShot, period: 5}]":      "period: applies only to a periodic hook",
		"hooks: [{name: a, command: [x], timeout: -1}]":                   "timeout: is negative",
		"hooks: [{name: a, command: [x]}]\nmetadata: [{name: a}]":         "agent.yaml:2: metadata[0].name: another hook or metadata is named a",
		"metadata: [{name: a}]":                                           "url: must be a whole URL that starts with http:// or https://; there is no default",
		"metadata: [{name: a, drain_on: [x], drain_unless: [y]}]":         "keep one of the two",
		"metadata: [{name: a, path: $.meta.drain}]":                       "path: would never be found",
		"metadata: [{name: a, long_poll: true}]":                          "long_poll: is not a query",
		"metadata: [{name: a, token: {}, headers: {a b: c}}]":             "token.send_as: must name the header",
		"labels: {a: b}\n---\nlabels: {c: d}":                             "agent.yaml:3: a second document",
		"just words":                                                      "write it as `name: value` lines",
		"hooks: &a [*a]":                                                  "aliases",
		"hooks: [" + strings.Repeat("{name: a, command: [x]},", 17) + "]": "the limit is 16",
	} {
		_, err := read(b.write("agent.yaml", text))
		assert.ErrorContains(t, err, want)
	}
	for _, text := range []string{"", "# nothing\n", "---\n---\n", "\uFEFFHooks:\r\n- Name: a\r\n  Mode: WaitForExit\r\n  command: [x]\r\n", `{"labels": {"a": "b"}}`} {
		_, err := read(b.write("agent.yaml", text))
		assert.NoError(t, err, text)
	}
}
