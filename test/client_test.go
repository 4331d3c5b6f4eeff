package test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outlast-run/outlast/pkg/client"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestTheGoClientOutlastsTheServer(t *testing.T) {
	t.Parallel()
	o := startUp(t)
	o.apply(`{kind: JobTemplate, name: talk, command: [sh, -c, 'echo before; ` + gate("go") + `; echo after; exit 3']}`)
	restart := func() { o.up("--listen", strings.TrimPrefix(o.url, "http://")) }
	outlast, err := client.New(client.Config{Server: o.url, Token: o.token})
	require.NoError(t, err)
	defer outlast.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = outlast.Launch(ctx, &outlastv1.LaunchJobRequest{Template: "missing"})
	require.Equal(t, codes.NotFound, status.Code(err))

	o.server.kill()
	brief, giveUp := context.WithTimeout(ctx, 100*time.Millisecond)
	defer giveUp()
	_, err = outlast.Wait(brief, 1)
	require.Error(t, err)

	output, err := os.Create(o.path("output"))
	require.NoError(t, err)
	defer output.Close()
	var ended *outlastv1.Job
	var program errgroup.Group
	program.Go(func() error {
		launched, err := outlast.Launch(ctx, &outlastv1.LaunchJobRequest{Template: "talk"})
		if err != nil {
			return err
		}
		program.Go(func() error { return outlast.Follow(ctx, launched.Id, output) })
		ended, err = outlast.Wait(ctx, launched.Id)
		return err
	})
	restart()
	await(t, "output", func() bool { return len(o.lines("output")) > 0 })
	o.server.kill()
	o.open("go")
	restart()
	require.NoError(t, program.Wait())
	assert.Equal(t, []string{"before", "after"}, o.lines("output"))
	assert.EqualValues(t, 3, ended.GetExitCode())
	assert.Len(t, o.finishedJobs(), 1)
}
