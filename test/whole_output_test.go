package test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// fingerprint stands for bytes that are too many to hold or to print.
type fingerprint struct {
	Bytes  int64
	SHA256 string
}

type fingerprinter struct {
	hash.Hash
	bytes int64
}

func (f *fingerprinter) Write(data []byte) (int, error) {
	f.bytes += int64(len(data))
	return f.Hash.Write(data)
}

func fingerprintOf(t testing.TB, write func(io.Writer) error) fingerprint {
	t.Helper()
	f := &fingerprinter{Hash: sha256.New()}
	require.NoError(t, write(f))
	return fingerprint{f.bytes, fmt.Sprintf("%x", f.Sum(nil))}
}

func fingerprintOfText(text string) fingerprint {
	return fingerprint{int64(len(text)), fmt.Sprintf("%x", sha256.Sum256([]byte(text)))}
}

// fingerprintOfScript runs a script without Outlast.
func fingerprintOfScript(t testing.TB, script string) fingerprint {
	return fingerprintOf(t, func(w io.Writer) error {
		cmd := exec.Command("sh", "-c", script)
		cmd.Stdout, cmd.Stderr = w, w
		return cmd.Run()
	})
}

func scriptTemplate(name, script string) string {
	return fmt.Sprintf("{kind: JobTemplate, name: %q, command: [sh, -c, %q]}\n", name, script)
}

// An outputDoor asks for a job's output. Nothing is read until the function that it returns is called.
type outputDoor func(o *installation, id int64, follow bool) (read func(io.Writer) error)

var outputDoors = map[string]outputDoor{
	"gRPC": func(o *installation, id int64, follow bool) func(io.Writer) error {
		stream, err := o.jobs.ReadOutput(o.ctx, &outlastv1.ReadOutputRequest{Id: id, Follow: follow})
		require.NoError(o.t, err)
		return func(w io.Writer) error {
			for {
				response, err := stream.Recv()
				if errors.Is(err, io.EOF) {
					return nil
				}
				if err == nil {
					_, err = w.Write(response.Data)
				}
				if err != nil {
					return err
				}
			}
		}
	},
	"REST": func(o *installation, id int64, follow bool) func(io.Writer) error {
		request, err := http.NewRequestWithContext(o.ctx, http.MethodGet, fmt.Sprintf("%s/v1/jobs/%d/stdout?follow=%t", o.url, id, follow), nil)
		require.NoError(o.t, err)
		request.Header.Set("Authorization", "Bearer "+o.token)
		response, err := http.DefaultClient.Do(request)
		require.NoError(o.t, err)
		require.Equal(o.t, http.StatusOK, response.StatusCode)
		return func(w io.Writer) error {
			defer response.Body.Close()
			_, err := io.Copy(w, response.Body)
			return err
		}
	},
	"logs": func(o *installation, id int64, follow bool) func(io.Writer) error {
		cmd := exec.CommandContext(o.ctx, binary, "logs", fmt.Sprint(id), "--color=always", fmt.Sprint("--follow=", follow))
		cmd.Env = cleanEnv(o.env()...)
		stdout, err := cmd.StdoutPipe()
		require.NoError(o.t, err)
		require.NoError(o.t, cmd.Start())
		return func(w io.Writer) error {
			_, err := io.Copy(w, stdout)
			return errors.Join(err, cmd.Wait())
		}
	},
}

// assertWholeOutput checks an ended job's receipt, and its output through every door.
func assertWholeOutput(o *installation, id int64, want fingerprint) {
	o.t.Helper()
	receipt := o.job(id).Receipt
	assert.True(o.t, receipt.GetVerified(), "job %d's receipt: %v", id, receipt)
	assert.Equal(o.t, want, fingerprint{receipt.GetWrittenBytes(), receipt.GetWrittenSha256()}, "what job %d wrote", id)
	assert.Equal(o.t, want, fingerprint{receipt.GetStoredBytes(), receipt.GetStoredSha256()}, "what is stored of job %d", id)
	for name, door := range outputDoors {
		assert.Equal(o.t, want, fingerprintOf(o.t, door(o, id, false)), "job %d through %s", id, name)
	}
}

func allEventsOf(o *installation, id int64) (events []*outlastv1.Event) {
	o.t.Helper()
	for request := (&outlastv1.ListEventsRequest{Id: id}); ; {
		page, err := o.jobs.ListEvents(o.ctx, request)
		require.NoError(o.t, err)
		if events, request.PageToken = append(events, page.Events...), page.NextPageToken; request.PageToken == "" {
			return events
		}
	}
}

func stdoutOfEvents(events []*outlastv1.Event) string {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(event.Stdout)
	}
	return text.String()
}

func TestAwkwardOutputIsWhole(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	for name, c := range map[string]struct {
		script string
		// text is valid UTF-8, so that its events must add up to it too.
		text bool
	}{
		"a line of 100 MB":        {script: `seq 14000000 | tr '\n' ' ' | head -c 100000000; echo`},
		"invalid UTF-8":           {script: `printf 'a\377\376b\n\300\200 \355\240\200\n\342\202'`},
		"NUL":                     {script: `printf '\000a\000\n'; head -c 2000000 /dev/zero`, text: true},
		"characters across edges": {script: `printf x; yes '€😀é' | head -n 400000 | tr -d '\n'`, text: true},
		"a character in halves":   {script: `printf 'a\342\202'; sleep 0.5; printf '\254b\n'`, text: true},
		"identical lines":         {script: `for i in 1 2 3 4 5; do echo same; sleep 0.05; done; yes same | head -n 500000`, text: true},
		"no final newline":        {script: `echo out; echo err >&2; printf '\033[31mend\033[0m\r'`, text: true},
		"nothing":                 {script: `true`, text: true},
	} {
		o.apply(scriptTemplate(name, c.script))
		id, want := o.launch(name), fingerprintOfScript(t, c.script)
		t.Logf("job %d prints %s", id, name)
		o.succeeds(id)
		assertWholeOutput(o, id, want)
		if c.text {
			assert.Equal(t, want, fingerprintOfText(stdoutOfEvents(allEventsOf(o, id))), "the events of %s", name)
		}
	}
}

func TestAnsibleResultOf20MBIsWhole(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	var numbers []byte
	for i := int64(0); len(numbers) < 20_000_000; i++ {
		numbers = append(strconv.AppendInt(numbers, i, 10), "é"...)
	}
	result := string(numbers)
	o.write("result.txt", result)
	o.write("site/big.yml", fmt.Sprintf(`[{hosts: all, gather_facts: false, tasks: [debug: {msg: "{{ lookup('file', '%s') }}"}]}]`, o.path("result.txt")))
	o.apply(`
{kind: Project, name: site, path: site}
---
{kind: Inventory, name: lab, content: "web1 ansible_connection=local"}
---
{kind: JobTemplate, name: big, project: site, inventory: lab, playbook: big.yml}`)
	id := o.succeeds(o.launch("big")).Id

	output := o.output(id)
	before, after, found := strings.Cut(output, `"msg": "`+result+`"`)
	require.True(t, found, "the output lacks the result")
	require.Less(t, len(before)+len(after), 2000)
	assert.Contains(t, after, "PLAY RECAP")
	assertWholeOutput(o, id, fingerprintOfText(output))

	type eventData struct{ Res struct{ Msg string } }
	events := allEventsOf(o, id)
	assert.Equal(t, fingerprintOfText(output), fingerprintOfText(stdoutOfEvents(events)))
	var results []fingerprint
	for _, event := range events {
		if event.Event != "runner_on_ok" {
			continue
		}
		var byGRPC eventData
		require.NoError(t, json.Unmarshal([]byte(event.EventData), &byGRPC))
		var byREST struct {
			Events []struct {
				Stdout string
				Data   eventData `json:"event_data"`
			}
		}
		answer := o.rest("GET", fmt.Sprintf("/v1/jobs/%d/events?page_size=1&page_token=%d", id, event.Counter-1), "")
		require.NoError(t, json.Unmarshal([]byte(answer.body), &byREST))
		require.Len(t, byREST.Events, 1, "%.500s", answer.body)
		assert.Equal(t, fingerprintOfText(event.Stdout), fingerprintOfText(byREST.Events[0].Stdout))
		results = append(results, fingerprintOfText(byGRPC.Res.Msg), fingerprintOfText(byREST.Events[0].Data.Res.Msg))
	}
	assert.Equal(t, []fingerprint{fingerprintOfText(result), fingerprintOfText(result)}, results)
}

func TestViewersThatStopReadingHoldUpNobody(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	// This is more than all the windows and buffers on the way to a viewer hold.
	const flood = "seq 8000000"
	o.apply(scriptTemplate("flood", "echo ready; "+gate("go")+"; "+flood))
	id := o.launch("flood")
	o.awaitOutput(id, "ready")
	stalled := map[string]func(io.Writer) error{}
	for name, door := range outputDoors {
		stalled[name] = door(o, id, true)
	}
	// These share a connection with the eager one, and together fill more than its window.
	for range 5 {
		outputDoors["gRPC"](o, id, true)
	}
	eager := outputDoors["gRPC"](o, id, true)
	o.open("go")

	want := fingerprintOfScript(t, "echo ready; "+flood)
	assert.Equal(t, want, fingerprintOf(t, eager))
	assert.True(t, o.succeeds(id).Receipt.GetVerified())
	for name, read := range stalled {
		assert.Equal(t, want, fingerprintOf(t, read), "when the viewer through %s reads again", name)
	}
}

func TestJobEndsThoughItsChildHoldsItsOutput(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(scriptTemplate("leaver", `setsid sleep 3600 & echo $! > $DIR/child; printf done`))
	result := o.cliExits(0, "launch", "leaver", "--follow", "-o", "json")
	var job struct{ ID int64 }
	require.NoError(t, json.Unmarshal([]byte(result.stdout), &job))
	child := o.lines("child")[0]
	assert.NoDirExists(t, "/proc/"+child)
	assert.Contains(t, result.stderr, "ended what the job left running: sleep (pid "+child+")")
	assertWholeOutput(o, job.ID, fingerprintOfText("done"))
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMiB is 0 for a process that has ended.
func peakMiB(pid string) float64 {
	status, _ := os.ReadFile("/proc/" + pid + "/status")
	match := highWaterMark.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024
}
