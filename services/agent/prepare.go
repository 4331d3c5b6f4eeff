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
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/outlast-run/outlast/pkg/archive"
	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/vars"
	"github.com/outlast-run/outlast/services/agent/internal/ansible"
	"github.com/outlast-run/outlast/services/agent/internal/gitfetch"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
)

// maxTempPath leaves programs room for a socket under TMPDIR, whose path may not pass 107 bytes.
const maxTempPath = 64

// prepare writes an attempt's inputs. Its error is the explanation of an ending.
func (t *attempt) prepare(ctx context.Context, order *clusterv1.WorkOrder) (*storev1.SupervisorLaunch, error) {
	env, err := t.furnish(ctx, order)
	if err != nil {
		return nil, t.unprepared(err)
	}
	launch := &storev1.SupervisorLaunch{
		AttemptId: t.id, Node: t.agent.config.Name, Timeout: order.GetTimeout(),
		Grace: durationpb.New(t.agent.limits.grace), OutputLimit: t.agent.limits.outputBytes,
		Image: order.GetImage(), Pod: t.agent.config.PodUID != "",
	}
	var argv []string
	switch {
	case len(order.GetCommand().GetArgv()) > 0:
		launch.Kind, argv = storev1.SupervisorLaunch_command, order.GetCommand().GetArgv()
	case order.GetPlaybook() != nil, order.GetInventoryUpdate() != nil:
		invocation, err := t.prepareAnsible(ctx, order, env)
		if err != nil {
			return nil, err
		}
		launch.Kind, argv, env = storev1.SupervisorLaunch_playbook, invocation.Argv, invocation.Env
		if order.GetInventoryUpdate() != nil {
			launch.Kind = storev1.SupervisorLaunch_inventory_update
		}
	case order.GetProjectUpdate() != nil:
		launch.Kind, argv = storev1.SupervisorLaunch_project_update, []string{supervisor.Self, gitfetch.Mode, string(t.dir), supervisor.Where(launch)}
		env = append(env, gitfetch.Env(order.GetProjectUpdate()))
	default:
		return nil, fmt.Errorf("its work order holds nothing that the agent on node %s can run: upgrade that agent", launch.GetNode())
	}
	launch.Argv, launch.Env, launch.Scratch = asBytes(argv), asBytes(env), t.scratch
	if launch.SpoolSize, err = t.spool.Size(); err != nil {
		return nil, t.unprepared(err)
	}
	return launch, nil
}

func (t *attempt) unprepared(err error) error {
	return fmt.Errorf("node %s could not prepare it: %w", t.agent.config.Name, err)
}

// furnish makes what every kind of job has, and returns its environment.
func (t *attempt) furnish(ctx context.Context, order *clusterv1.WorkOrder) ([]string, error) {
	if err := t.unpack(ctx, order.GetProjectArchive(), t.dir.Work()); err != nil {
		return nil, err
	}
	variables, err := vars.Parse(order.GetExtraVars())
	if err != nil {
		return nil, fmt.Errorf("read its variables: %w", err)
	}
	if err := os.WriteFile(t.dir.Vars(), variables.JSON(), 0o600); err != nil {
		return nil, err
	}
	temp := t.dir.Temp()
	if len(temp) > maxTempPath {
		if temp, err = filepath.Abs(filepath.Join(os.TempDir(), "outlast-"+strings.ToLower(rand.Text()[:12]))); err != nil {
			return nil, err
		}
		if err := t.keepScratch(temp); err != nil {
			return nil, err
		}
	}
	if err := os.Mkdir(temp, 0o700); err != nil {
		return nil, err
	}

	env := append(slices.Clip(t.agent.env), "TMPDIR="+temp, "PWD="+t.dir.Work())
	for _, name := range slices.Sorted(maps.Keys(order.GetEnv())) {
		env = setEnv(env, name+"="+order.GetEnv()[name])
	}
	env = setEnv(env, "OUTLAST_JOB_ID="+strconv.FormatInt(t.opening.GetJobId(), 10))
	env = setEnv(env, "OUTLAST_VARS_FILE="+t.dir.Vars())
	return setEnv(env, t.artifactsVariable()), nil
}

// artifactsVariable is an entry of the job's environment that no other job's has.
func (t *attempt) artifactsVariable() string {
	return "OUTLAST_ARTIFACTS_FILE=" + t.dir.Artifacts()
}

func (t *attempt) prepareAnsible(ctx context.Context, order *clusterv1.WorkOrder, env []string) (ansible.Invocation, error) {
	dirs, err := t.furnishAnsible(ctx, order)
	if err != nil {
		return ansible.Invocation{}, t.unprepared(err)
	}
	invocation, err := ansible.Prepare(order, dirs, env)
	if keepErr := t.keepScratch(invocation.Scratch...); err == nil && keepErr != nil {
		err = t.unprepared(keepErr)
	}
	return invocation, err
}

// furnishAnsible downloads the inventory's archives and the fact cache.
func (t *attempt) furnishAnsible(ctx context.Context, order *clusterv1.WorkOrder) (ansible.Dirs, error) {
	dirs := ansible.Dirs{Private: t.dir.Ansible(), Project: t.dir.Work(), Archives: map[string]string{order.GetProjectArchive(): t.dir.Work()}}
	if err := os.Mkdir(dirs.Private, 0o700); err != nil {
		return dirs, err
	}
	playbook := order.GetPlaybook()
	for i, part := range slices.Concat(playbook.GetInventory(), order.GetInventoryUpdate().GetInventory()) {
		if digest := part.GetArchive(); digest != "" && dirs.Archives[digest] == "" {
			dirs.Archives[digest] = t.dir.Inventory(i + 1)
			if err := t.unpack(ctx, digest, dirs.Archives[digest]); err != nil {
				return dirs, err
			}
		}
	}
	place := func(cache io.Reader) error { return ansible.PlaceFacts(dirs.Private, cache) }
	switch {
	case !playbook.GetUseFactCache():
		return dirs, nil
	case playbook.GetFacts() == "":
		return dirs, place(nil)
	default:
		return dirs, t.readBlob(ctx, "fact cache", playbook.GetFacts(), "launch the job again", place)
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
			return t.agent.server.download(ctx, digest, w)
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

// inheritedEnv leaves out the agent's own settings, its token among them, and what each job has its own of.
func inheritedEnv(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		return strings.HasPrefix(entry, "OUTLAST_") || strings.HasPrefix(entry, "TMPDIR=") || strings.HasPrefix(entry, "PWD=")
	})
}

// setEnv replaces rather than appends, as programs differ on which of two entries counts.
func setEnv(env []string, entry string) []string {
	prefix := entry[:strings.IndexByte(entry, '=')+1]
	return append(slices.DeleteFunc(env, func(other string) bool { return strings.HasPrefix(other, prefix) }), entry)
}

func asBytes(texts []string) [][]byte {
	result := make([][]byte, len(texts))
	for i, text := range texts {
		result[i] = []byte(text)
	}
	return result
}
