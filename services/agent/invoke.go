//go:build linux

package agent

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/services/agent/internal/ansible"
	"github.com/outlast-run/outlast/services/agent/internal/environ"
	"github.com/outlast-run/outlast/services/agent/internal/gitfetch"
	"github.com/outlast-run/outlast/services/agent/internal/spool"
	"github.com/outlast-run/outlast/services/agent/internal/supervisor"
)

// invoke completes a launch with the process that carries out the order in a furnished directory.
// It reads Ansible's settings, so it must run where the job will. Its error is the explanation of an ending.
func invoke(launch *storev1.SupervisorLaunch, order *clusterv1.WorkOrder, dir spool.Dir, temp string, inherited []string) error {
	env, err := logIn(launch, order, dir, temp, jobEnv(inherited, order, dir, temp))
	if err != nil {
		return err
	}
	var argv []string
	switch {
	case len(order.GetCommand().GetArgv()) > 0:
		launch.Kind, argv = storev1.SupervisorLaunch_command, order.GetCommand().GetArgv()
	case runsAnsible(order):
		invocation, err := ansible.Prepare(order, ansibleDirs(order, dir), env)
		if err != nil {
			return err
		}
		launch.Kind, launch.Scratch, argv, env = storev1.SupervisorLaunch_playbook, invocation.Scratch, invocation.Argv, invocation.Env
		if order.GetInventoryUpdate() != nil {
			launch.Kind = storev1.SupervisorLaunch_inventory_update
		}
	case order.GetProjectUpdate() != nil:
		launch.Kind, argv = storev1.SupervisorLaunch_project_update, []string{supervisor.Self, gitfetch.Mode, string(dir), supervisor.Where(launch)}
		env = append(env, gitfetch.Env(order.GetProjectUpdate()))
	default:
		return fmt.Errorf("its work order holds nothing that the agent on node %s can run: upgrade that agent", launch.GetNode())
	}
	launch.Argv, launch.Env = asBytes(argv), asBytes(env)
	return nil
}

func runsAnsible(order *clusterv1.WorkOrder) bool {
	return order.GetPlaybook() != nil || order.GetInventoryUpdate() != nil
}

func ansibleDirs(order *clusterv1.WorkOrder, dir spool.Dir) ansible.Dirs {
	dirs := ansible.Dirs{Private: dir.Ansible(), Project: dir.Work(), Archives: map[string]string{order.GetProjectArchive(): dir.Work()}}
	for i, part := range slices.Concat(order.GetPlaybook().GetInventory(), order.GetInventoryUpdate().GetInventory()) {
		if digest := part.GetArchive(); digest != "" && dirs.Archives[digest] == "" {
			dirs.Archives[digest] = dir.Inventory(i + 1)
		}
	}
	return dirs
}

// jobEnv is the environment that every kind of job has.
func jobEnv(inherited []string, order *clusterv1.WorkOrder, dir spool.Dir, temp string) []string {
	own := []string{"TMPDIR=" + temp, "PWD=" + dir.Work()}
	for _, name := range slices.Sorted(maps.Keys(order.GetEnv())) {
		own = append(own, name+"="+order.GetEnv()[name])
	}
	own = append(own, "OUTLAST_JOB_ID="+strconv.FormatInt(order.GetJobId(), 10), "OUTLAST_VARS_FILE="+dir.Vars(), artifactsVariable(dir))
	return environ.With(inherited, own...)
}

// artifactsVariable is an entry of a job's environment that no other process on the node has.
func artifactsVariable(dir spool.Dir) string {
	return "OUTLAST_ARTIFACTS_FILE=" + dir.Artifacts()
}

// inheritedEnv leaves out the agent's own settings, its token among them, and what each job has its own of.
func inheritedEnv(env []string) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		return strings.HasPrefix(entry, "OUTLAST_") || strings.HasPrefix(entry, "TMPDIR=") || strings.HasPrefix(entry, "PWD=")
	})
}

func asBytes(texts []string) [][]byte {
	result := make([][]byte, len(texts))
	for i, text := range texts {
		result[i] = []byte(text)
	}
	return result
}
