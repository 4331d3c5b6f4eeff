//go:build linux

package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/outlast-run/outlast/internal/archive"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/vars"
	"github.com/outlast-run/outlast/services/agent/internal/ansible"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
)

// maxTempPath leaves programs room for a socket under TMPDIR, whose path may not pass 107 bytes.
const maxTempPath = 64

// prepare writes an attempt's inputs. Its error is the explanation of an ending.
func (t *attempt) prepare(ctx context.Context, order *clusterv1.WorkOrder) (launch *storev1.SupervisorLaunch, err error) {
	launch = &storev1.SupervisorLaunch{
		AttemptId: t.id, Node: t.agent.config.Name, Timeout: order.GetTimeout(),
		Grace: durationpb.New(t.agent.limits.grace), OutputLimit: t.agent.limits.outputBytes,
		Image: order.GetImage(), Pod: t.agent.config.PodUID != "",
	}
	if launch.GetImage() == "" || launch.GetPod() {
		err = t.prepareProcess(ctx, order, launch)
	} else if err = t.prepareContainer(ctx, order, launch); err != nil {
		err = t.unprepared(err)
	}
	if err != nil {
		return nil, err
	}
	if launch.SpoolSize, err = t.spool.Size(); err != nil {
		return nil, t.unprepared(err)
	}
	return launch, nil
}

func (t *attempt) unprepared(err error) error {
	return fmt.Errorf("node %s could not prepare it: %w", t.agent.config.Name, err)
}

// prepareProcess is for a job that runs beside the agent.
func (t *attempt) prepareProcess(ctx context.Context, order *clusterv1.WorkOrder, launch *storev1.SupervisorLaunch) error {
	if err := t.furnish(ctx, order, t.dir, t.dir); err != nil {
		return t.unprepared(err)
	}
	temp, err := t.makeTemp()
	if err != nil {
		return t.unprepared(err)
	}
	if err := invoke(launch, order, t.dir, temp, t.agent.env); err != nil {
		return err
	}
	if len(launch.GetScratch()) > 0 {
		if err := t.keepScratch(launch.GetScratch()...); err != nil {
			return t.unprepared(err)
		}
	}
	launch.Scratch = t.scratch
	return nil
}

// furnish fills dir, which the job knows as seenAs, with its project, private files, variables and inventory.
func (t *attempt) furnish(ctx context.Context, order *clusterv1.WorkOrder, dir, seenAs spool.Dir) error {
	if err := t.unpack(ctx, order.GetProjectArchive(), dir.Work()); err != nil {
		return err
	}
	if err := inject(order, dir, seenAs); err != nil {
		return err
	}
	variables, err := vars.ParseStored(order.GetExtraVars())
	if err != nil {
		return fmt.Errorf("read its variables: %w", err)
	}
	if err := os.WriteFile(dir.Vars(), variables.JSON(), 0o600); err != nil || !runsAnsible(order) {
		return err
	}
	return t.furnishAnsible(ctx, order, ansibleDirs(order, dir))
}

func (t *attempt) makeTemp() (temp string, err error) {
	if temp = t.dir.Temp(); len(temp) > maxTempPath {
		if temp, err = filepath.Abs(filepath.Join(os.TempDir(), "outlast-"+strings.ToLower(rand.Text()[:12]))); err != nil {
			return "", err
		}
		if err := t.keepScratch(temp); err != nil {
			return "", err
		}
	}
	return temp, os.Mkdir(temp, 0o700)
}

// furnishAnsible downloads the inventory's archives and the fact cache.
func (t *attempt) furnishAnsible(ctx context.Context, order *clusterv1.WorkOrder, dirs ansible.Dirs) error {
	if err := os.Mkdir(dirs.Private, 0o700); err != nil {
		return err
	}
	for _, digest := range slices.Sorted(maps.Keys(dirs.Archives)) {
		if folder := dirs.Archives[digest]; folder != dirs.Project {
			if err := t.unpack(ctx, digest, folder); err != nil {
				return err
			}
		}
	}
	playbook := order.GetPlaybook()
	place := func(cache io.Reader) error { return ansible.PlaceFacts(dirs.Private, cache) }
	switch {
	case !playbook.GetUseFactCache():
		return nil
	case playbook.GetFacts() == "":
		return place(nil)
	default:
		return t.readBlob(ctx, "fact cache", playbook.GetFacts(), "launch the job again", place)
	}
}

// keepScratch records paths outside the attempt's directory, so that any later agent removes them too.
func (t *attempt) keepScratch(paths ...string) error {
	t.scratch = append(t.scratch, paths...)
	return t.spool.MarkPrepared(paths...)
}

// unpack makes dir, and fills it from an archive if one is named.
func (t *attempt) unpack(ctx context.Context, digest, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil || digest == "" {
		return err
	}
	return t.readBlob(ctx, "archive", digest, "apply or update its project or inventory again", func(r io.Reader) error {
		return archive.Unpack(r, dir)
	})
}

// readBlob downloads a blob unless the node has it. The remedy is for one that the server has lost.
func (t *attempt) readBlob(ctx context.Context, what, digest, remedy string, read func(io.Reader) error) error {
	var file *os.File
	err := t.retry(ctx, "download a job's "+what, func() (err error) {
		file, err = t.agent.cache.Open(ctx, digest, func(w io.Writer) error {
			return t.agent.server.download(ctx, t.opening.GetJobId(), digest, w)
		})
		if _, fromServer := status.FromError(err); !fromServer {
			return localError{err}
		}
		return err
	}, codes.NotFound)
	if status.Code(err) == codes.NotFound {
		err = errors.New("the server no longer has it: " + remedy)
	}
	if err == nil {
		defer file.Close()
		defer context.AfterFunc(ctx, func() { file.Close() })() // a cancel does not wait for a large archive
		err = read(file)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", what, digest, err)
	}
	return nil
}
