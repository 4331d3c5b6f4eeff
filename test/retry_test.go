package test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (o *installation) read(request *outlastv1.ReadOutputRequest) (output string) {
	o.t.Helper()
	stream, err := o.jobs.ReadOutput(o.ctx, request)
	for err == nil {
		var response *outlastv1.ReadOutputResponse
		response, err = stream.Recv()
		output += string(response.GetData())
	}
	require.EqualError(o.t, err, "EOF")
	return output
}

func TestRetriesKeepEachAttemptsOutput(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`
kind: JobTemplate
name: flaky
command: [sh, -c, 'echo x >> $DIR/tries; n=$(wc -l < $DIR/tries); echo try $n; test $n = 3 || exit $n']
retries: 5
retry_delay: 1`)
	id := o.launch("flaky")
	const all = "try 1\ntry 2\ntry 3\n"
	assert.Equal(t, all, o.read(&outlastv1.ReadOutputRequest{Id: id, Follow: true}))

	check := func() {
		j := o.succeeds(id)
		require.Len(t, j.EarlierAttempts, 2)
		for i, attempt := range j.EarlierAttempts {
			assert.Equal(t, outlastv1.JobStatus_failed, attempt.Status)
			assert.EqualValues(t, i+1, attempt.GetExitCode())
			assert.True(t, attempt.Receipt.GetVerified())
			assert.Equal(t, fmt.Sprintf("try %d\n", i+1), o.read(&outlastv1.ReadOutputRequest{Id: id, Attempt: attempt.Number, Follow: true}))
		}
		assert.GreaterOrEqual(t, j.Started.AsTime().Sub(j.EarlierAttempts[1].Finished.AsTime()), 2*time.Second)
		for offset := range len(all) + 2 {
			assert.Equal(t, all[min(offset, len(all)):], o.read(&outlastv1.ReadOutputRequest{Id: id, Offset: int64(offset)}))
		}

		var events []string
		for token := "0"; token != ""; {
			page, err := o.jobs.ListEvents(o.ctx, &outlastv1.ListEventsRequest{Id: id, PageSize: 1, PageToken: token})
			require.NoError(t, err)
			for _, event := range page.Events {
				events = append(events, fmt.Sprint(event.Counter, event.StartLine, " ", event.Stdout))
			}
			token = page.NextPageToken
		}
		assert.Equal(t, []string{"1 0 try 1\n", "2 1 try 2\n", "3 2 try 3\n"}, events)
		_, err := o.jobs.ListEvents(o.ctx, &outlastv1.ListEventsRequest{Id: id, Attempt: 4})
		assert.Equal(t, codes.InvalidArgument, status.Code(err))
	}
	check()
	o.awaitRetired(id)
	check()
}

func TestTheWaitForARetryOutlastsTheServerAndEndsWithACancel(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: broken, command: [sh, -c, 'echo x >> $DIR/tries; exit 1'], retries: 1, retry_delay: 1h}`)
	id := o.launch("broken")
	o.awaitJob(id, func(j *outlastv1.Job) bool { return j.Attempt == 2 })
	o.server.kill()
	o.up()
	await(t, "the reason for the wait", func() bool { return o.job(id).Wait.GetReason() == outlastv1.Wait_retry_delay })
	o.cancel(id)
	assert.Equal(t, "canceled by admin before its next attempt", o.becomes(id, outlastv1.JobStatus_canceled).Explanation)
	assert.Len(t, o.lines("tries"), 1)
}
