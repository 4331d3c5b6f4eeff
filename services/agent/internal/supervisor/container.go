//go:build linux

package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/engine"
	"github.com/outlast-run/outlast/services/agent/internal/mask"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// These count grace periods.
const (
	// stopPatience is how long a container may take to stop its job, report and go.
	stopPatience = 5
	// startPatience is added to a timeout before the node enforces it, as the container counts from the job's own start.
	startPatience = 24
)

// privateImagesFolder is where in the data folder the images that jobs' logins have pulled are marked.
const privateImagesFolder = "private-images"

// A container is a job in an image, as the supervisor on the node sees it.
type container struct {
	attempt *attempt
	engine  engine.Engine
	relay   *relay
	// frames and framesEnd are the two ends of the engine's output.
	frames, framesEnd *os.File
}

// runImage is the rest of run for a job in an image.
func (a *attempt) runImage(file *spool.Spool) (err error) {
	// podman's helpers must pass to init, which reaps them. So this supervisor takes no other job.
	a.spent = true
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0); err != nil {
		return err
	}
	settings := a.launch.GetContainer()
	c := &container{
		attempt: a,
		engine:  engine.Engine{Path: settings.GetEngine(), Kind: engine.Kind(settings.GetEngineKind()), Env: texts(settings.GetEngineEnv())},
		relay:   &relay{spooler: newSpooler(a, file), room: a.launch.GetOutputLimit()},
	}
	if a.masker != nil { // the container applies the limit to what it has yet to mask
		c.relay.room *= mask.MaxGrowth
	}
	if c.frames, c.framesEnd, err = os.Pipe(); err != nil {
		return err
	}
	defer c.frames.Close()
	defer c.framesEnd.Close()
	pipe, err := c.frames.Stat()
	if err != nil {
		return err
	}
	start := &storev1.SpoolStart{Supervisor: a.supervisor.name, Pipe: pipe.Sys().(*syscall.Stat_t).Ino, Engine: c.engine.Path, Image: a.launch.GetImage()}
	if err := file.MarkStarted(start); err != nil {
		return err
	}
	notes, ending := c.provideImage()
	if ending == nil {
		if ending, err = c.run(); err != nil {
			return err
		}
	}
	ending.Notes = append(notes, ending.Notes...)
	return c.relay.end(ending)
}

// provideImage returns an ending if the job cannot go on.
func (c *container) provideImage() (notes []string, ending *storev1.Ending) {
	image, node, began := c.attempt.launch.GetImage(), c.attempt.launch.GetNode(), time.Now()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	settings := c.attempt.launch.GetContainer()
	pull := engine.Pull{
		Image: image, Auth: settings.GetRegistryAuth(), AuthFolder: c.attempt.dir.Secrets(), SkipTLSVerify: settings.GetSkipTlsVerify(),
		Private: filepath.Join(c.attempt.supervisor.dataDir, privateImagesFolder),
	}
	var pulled bool
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		pulled, err = c.engine.Provide(ctx, pull)
	}()
	interruption := c.attempt.await(done, nil)
	stop()
	switch <-done; {
	case interruption != nil:
		return []string{"it had not started, as it was waiting for the image " + image}, interruption
	case errors.Is(err, engine.ErrUnusable):
		return nil, endingf(outlastv1.JobStatus_error, "on node %s, %v: see that `%s ps` works there for the agent's user", node, err, c.engine.Kind)
	case errors.Is(err, engine.ErrPrivate):
		return nil, endingf(outlastv1.JobStatus_error, "node %s could not pull the image %s (%v): give the job a credential for its registry", node, image, err)
	case err != nil && len(pull.Auth) > 0:
		return nil, endingf(outlastv1.JobStatus_error, "node %s could not pull the image %s (%v): correct its name, or the credential for its registry", node, image, err)
	case err != nil:
		return nil, endingf(outlastv1.JobStatus_error,
			"node %s could not pull the image %s (%v): correct its name, give the job a credential for its registry, or see that `%s pull` gets it there for the agent's user", node, image, err, c.engine.Kind)
	case pulled:
		return []string{fmt.Sprintf("pulled the image %s in %s", image, time.Since(began).Round(100*time.Millisecond))}, nil
	}
	return nil, nil
}

// run returns once the container is gone and its output is in the spool.
func (c *container) run() (*storev1.Ending, error) {
	launch, dir, grace := c.attempt.launch, c.attempt.dir, c.attempt.launch.GetGrace().AsDuration()
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	client := c.engine.Run(ctx, engine.Container{
		AttemptID: launch.GetAttemptId(), Image: launch.GetImage(), Program: dir.Program(), Mode: ContainedMode, Shared: string(dir.Shared()),
	})
	client.Stdout = c.framesEnd
	input, err := client.StdinPipe()
	if err == nil {
		err = client.Start()
	}
	c.framesEnd.Close()
	if err != nil {
		return c.vanished(err), nil
	}
	go sendLaunch(input, launch)
	var failure error
	exited, relayed := make(chan struct{}), make(chan struct{})
	either, oneIsDone := context.WithCancel(ctx)
	defer oneIsDone()
	go func() {
		defer close(exited)
		failure = client.Wait()
		oneIsDone()
	}()
	go func() {
		defer close(relayed)
		c.relay.copy(c.frames)
		oneIsDone()
	}()

	var overdue <-chan time.Time
	if limit := launch.GetTimeout().AsDuration(); limit > 0 {
		overdue = time.After(limit + startPatience*grace)
	}
	interruption := c.attempt.await(either.Done(), overdue)
	c.relay.finishing.Store(true)
	input.Close()
	select {
	case <-exited:
	case <-time.After(stopPatience * grace):
		kill()
		<-exited
	}
	var leftover error
	if failure != nil { // otherwise the engine has removed it
		leftover = c.engine.Remove(launch.GetAttemptId())
	}
	select {
	case <-relayed:
	case <-time.After(grace): // a helper of the engine holds the pipe
		c.frames.Close()
		<-relayed
	}
	if c.relay.spoolErr != nil {
		return nil, c.relay.spoolErr
	}
	ending := c.conclude(interruption, failure)
	if leftover != nil {
		ending.Notes = append(ending.Notes, leftover.Error())
	}
	return ending, nil
}

// sendLaunch leaves out the engine's environment, which is the agent's, and its login. The order has the job's own secrets.
func sendLaunch(to io.Writer, launch *storev1.SupervisorLaunch) {
	inner := proto.CloneOf(launch)
	inner.Container, inner.Secrets = &storev1.ContainerLaunch{Order: launch.GetContainer().GetOrder()}, nil
	_, _ = protodelim.MarshalTo(to, inner) // a container that does not get it gives no ending
}

// conclude weighs the container's own ending against what the node saw: why it stopped the job, and how the engine exited.
func (c *container) conclude(interruption *storev1.Ending, failure error) *storev1.Ending {
	ending, breach := c.relay.ending, c.relay.breach
	if ending != nil {
		breach = keepResults(c.attempt.dir, ending)
	}
	switch {
	case breach != nil:
		return endingf(outlastv1.JobStatus_error, "node %s refused what its container reported (%v), so the result is unknown: "+
			"see that the job leaves Outlast's files alone, and that no wrapper of %s prints", c.attempt.launch.GetNode(), breach, c.engine.Kind)
	case ending == nil && interruption != nil:
		interruption.Notes = []string{"its container did not report its end, so the last of its output may be missing"}
		return interruption
	case ending == nil:
		return c.vanished(failure)
	case ending.GetStatus() == outlastv1.JobStatus_canceled:
		// The container knows only that its input ended.
		if interruption == nil {
			interruption = c.vanished(failure)
		}
		ending.Status, ending.Explanation = interruption.GetStatus(), interruption.GetExplanation()
	}
	return ending
}

func (c *container) vanished(failure error) *storev1.Ending {
	if failure == nil {
		failure = errors.New("it gave no reason")
	}
	remedy := "see that the image runs there, and that nothing removed the container or stopped the engine"
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"}) {
		remedy += ". This agent needs the image to have its C library; one built with CGO_ENABLED=0 does not"
	}
	return endingf(outlastv1.JobStatus_error, "%s on node %s did not run the image %s to the job's end (%v), so the result is unknown: %s",
		c.engine.Kind, c.attempt.launch.GetNode(), c.attempt.launch.GetImage(), failure, remedy)
}
