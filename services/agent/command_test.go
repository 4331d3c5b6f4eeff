//go:build linux

package agent

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/archive"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	"github.com/outlast-run/outlast/internal/vars"
)

// writeFiles makes files executable if they are named *.sh.
func writeFiles(t testing.TB, dir string, files map[string]string) {
	for name, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasSuffix(name, ".sh") {
			mode = 0o755
		}
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), mode))
	}
}

func (n *node) archive(files map[string]string) (digest string) {
	dir := n.t.TempDir()
	writeFiles(n.t, dir, files)
	var packed bytes.Buffer
	require.NoError(n.t, archive.Pack(&packed, dir))
	return n.server.put(packed.Bytes())
}

func in(project string, order *clusterv1.WorkOrder) *clusterv1.WorkOrder {
	order.ProjectArchive = project
	return order
}

func TestCommandRunsAndLeavesNothing(t *testing.T) {
	asEachUser(t, func(t *testing.T, user func(*node)) {
		n := newNode(t, user)
		job := n.assign(shell(`echo out; echo err >&2; echo again >/dev/stderr; printf end
			mkdir -p a/b $TMPDIR/c; touch a/b/f $TMPDIR/c/f; chmod 0 a/b; chmod 500 a $TMPDIR/c .`))
		ending := job.ends(successful)
		assert.Equal(t, "out\nerr\nagain\nend", job.output())
		assert.Equal(t, new(int32(0)), ending.ExitCode)
		assert.Empty(t, ending.GetExplanation())
		assert.Empty(t, ending.GetNotes())
		n.awaitNothingLeft()
	})
}

func TestWhatACommandSees(t *testing.T) {
	n := newNode(t, func(n *node) { n.env = append(n.env, "KEPT=not \xff UTF-8", "REPLACED=agent") })
	order := command("env")
	order.Env = map[string]string{"REPLACED": "job", "OUTLAST_JOB_ID": "forged"}
	job := n.assign(order)
	job.ends(successful)
	dir, env := n.dir(job), strings.Split(strings.TrimSpace(job.output()), "\n")
	assert.Subset(t, env, []string{
		"KEPT=not \xff UTF-8", "REPLACED=job", "OUTLAST_JOB_ID=1", "PWD=" + dir.Work(),
		"OUTLAST_VARS_FILE=" + dir.Vars(), "OUTLAST_ARTIFACTS_FILE=" + dir.Artifacts(),
	})
	assert.Equal(t, 3, strings.Count(job.output(), "OUTLAST_"))
	assert.Equal(t, 1, strings.Count(job.output(), "REPLACED="))

	order = shell(`cat; ls -A; stat -c %a .. $TMPDIR; ls -A $TMPDIR; (: </dev/tty) 2>/dev/null || echo no terminal
		ls /proc/$$/fd; grep SigIgn /proc/$$/status; cat $OUTLAST_VARS_FILE`)
	order.ExtraVars = "z: 9007199254740993\na: yes\n"
	job = n.assign(order)
	job.ends(successful)
	// Signals 32 and 33 are the C library's own, and make leaves them ignored.
	assert.Regexp(t, `^700 700 no terminal 0 1 2 SigIgn: 0000000[01][08]0000000 {"z":9007199254740993,"a":true}$`,
		strings.NewReplacer(`": `, `":`, ", ", ",").Replace(strings.Join(strings.Fields(job.output()), " ")))
}

func TestConcurrentJobsSeeOnlyTheirOwn(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{"run.sh": "#!/bin/sh\ncat $OUTLAST_VARS_FILE >>file; cat file", "file": ""})
	var jobs []*fakeJob
	for i := range 100 {
		order := in(project, command("./run.sh"))
		order.ExtraVars = "v: x" + strings.Repeat("x", i*37)
		jobs = append(jobs, n.assign(order))
	}
	for i, job := range jobs {
		job.ends(successful)
		assert.JSONEq(t, fmt.Sprintf(`{"v": "x%s"}`, strings.Repeat("x", i*37)), job.output())
	}
	n.server.locked(func() { assert.Equal(t, 1, n.server.downloads) })
	assert.LessOrEqual(t, len(n.supervisors()), n.settings.Capacity)
	n.awaitNothingLeft()
}

func TestFailuresAreExplained(t *testing.T) {
	n := newNode(t)
	for script, want := range map[string]struct {
		code        int32
		explanation string
	}{
		"exit 3":     {3, "sh exited with code 3"},
		"kill -9 $$": {137, "ended by SIGKILL"},
		"kill 0":     {143, "ended by SIGTERM"},
	} {
		ending := n.assign(shell(script)).ends(failed)
		assert.Equal(t, want.code, ending.GetExitCode())
		assert.Contains(t, ending.GetExplanation(), want.explanation)
	}
}

func TestWhatCannotRunIsAnErrorWithARemedy(t *testing.T) {
	n := newNode(t)
	project := n.archive(map[string]string{
		"plain": "#!/bin/sh\n", "crlf.sh": "#!/bin/sh\r\n", "bare.sh": "echo\n", "bin/tool.sh": "#!/bin/sh\necho found\n",
	})
	forged := "sha256:" + strings.Repeat("0", 64)
	blob := n.server.blob(project)
	n.server.locked(func() { n.server.blobs[forged] = blob })
	for want, order := range map[string]*clusterv1.WorkOrder{
		"install no-such-tool on node n1": command("no-such-tool"),
		"there is no such file":           command("./missing"),
		"chmod +x":                        in(project, command("./plain")),
		"interpreter":                     in(project, command("./crlf.sh")),
		"#!/bin/sh":                       in(project, command("./bare.sh")),
		"NUL":                             command("echo", "a\x00b"),
		"too long":                        command("echo", strings.Repeat("x", 5<<20)),
		"upgrade that agent":              {},
		"no longer has it":                in("sha256:"+strings.Repeat("1", 64), command("true")),
		"does not match its digest":       in(forged, command("true")),
		"not a SHA-256 digest":            in("sha256:../identity", command("true")),
	} {
		ending := n.assign(order).ends(errored)
		assert.Contains(t, ending.GetExplanation(), want)
		assert.Contains(t, ending.GetExplanation(), "node n1")
		assert.Nil(t, ending.ExitCode)
	}

	order := in(project, command("tool.sh"))
	order.Env = map[string]string{"PATH": "/nowhere:bin"}
	job := n.assign(order)
	job.ends(successful)
	assert.Equal(t, "found\n", job.output())
	n.awaitNothingLeft()
}

func TestArtifacts(t *testing.T) {
	n := newNode(t)
	const file = " >$OUTLAST_ARTIFACTS_FILE"
	sized := func(size int) string {
		return fmt.Sprintf(`{ printf '{"a":"'; head -c %d /dev/zero | tr '\0' x; printf '"}'; }`, size-8) + file
	}
	asJSON := func(text []byte) string {
		set, err := vars.Parse(string(text))
		require.NoError(t, err)
		return string(set.JSON())
	}

	small := n.assign(shell(`printf '\357\273\277{"z": 1.0,\r\n"a": 9007199254740993}\r\n'` + file)).ends(successful)
	assert.Regexp(t, `^\{"z": ?1\.0, ?"a": ?9007199254740993\}`, asJSON(small.GetArtifacts().GetInline()))
	assert.Nil(t, n.assign(shell("echo"+file)).ends(successful).GetArtifacts())
	assert.NotNil(t, n.assign(shell(`echo '{"a":1}'`+file+"; false")).ends(failed).GetArtifacts())

	large := n.assign(shell(sized(3 << 20))).ends(successful)
	assert.Equal(t, 3<<20-8, strings.Count(asJSON(n.server.blob(large.GetArtifacts().GetDigest())), "x"))

	for script, want := range map[string]string{
		"echo 'a: 1'" + file:             "not JSON",
		"echo '{} {}'" + file:            "not JSON",
		"echo '[1]'" + file:              "not an object",
		"echo null" + file:               "not an object",
		sized(4<<20 + 1):                 "limit of 4.0 MiB",
		"mkfifo $OUTLAST_ARTIFACTS_FILE": "not a regular file",
		"echo x" + file + "; exit 4":     "code 4; also",
	} {
		ending := n.assign(shell(script)).ends(failed)
		assert.Contains(t, ending.GetExplanation(), want)
		assert.Contains(t, ending.GetExplanation(), "OUTLAST_ARTIFACTS_FILE")
	}
	n.awaitNothingLeft()
}
