//go:build linux

package supervisor

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/agent/internal/ansible"
)

// conclude judges a job whose main process ended by itself.
func (a *attempt) conclude(status syscall.WaitStatus, verdict ansible.Verdict) *storev1.Ending {
	if a.launch.GetKind() == storev1.SupervisorLaunch_project_update && status.Exited() {
		return a.updateOutcome()
	}
	ending := &storev1.Ending{Status: outlastv1.JobStatus_failed, Explanation: verdict.Explanation}
	switch {
	case verdict.Failure != "":
		ending.Explanation = verdict.Failure
	case status.Signaled():
		ending.Explanation = fmt.Sprintf("%s was ended by %s", program(a.launch), signalName(status.Signal()))
		if status.Signal() == syscall.SIGKILL {
			ending.Explanation += ": someone killed it, or node " + a.launch.GetNode() + " ran out of memory"
		}
	case status.ExitStatus() == 0 && a.launch.GetKind() == storev1.SupervisorLaunch_playbook && !verdict.Followed:
		// Ansible only warns of a callback that does not load, or that fails.
		ending.Explanation = "Ansible ran without Outlast's callback, so its prompts were not checked and its results are missing: " +
			"see its output for the cause, and use a version of ansible-core that Outlast supports"
	case status.ExitStatus() == 0:
		ending.Status = outlastv1.JobStatus_successful
	case ending.GetExplanation() == "":
		ending.Explanation = fmt.Sprintf("%s exited with code %d", program(a.launch), status.ExitStatus())
	}

	if a.launch.GetKind() == storev1.SupervisorLaunch_inventory_update {
		return ending
	}
	artifacts, masked, err := collectArtifacts(a.dir, verdict.Artifacts, a.masker)
	if masked {
		ending.Notes = append(ending.Notes, heldSecret("its artifacts"))
	}
	switch {
	case err == nil:
		ending.Artifacts = artifacts
	case ending.GetStatus() == outlastv1.JobStatus_successful:
		ending.Status, ending.Explanation = outlastv1.JobStatus_failed, err.Error()
	default:
		ending.Explanation += "; also, " + err.Error()
	}
	return ending
}

func (a *attempt) updateOutcome() *storev1.Ending {
	ending := &storev1.Ending{}
	data, err := os.ReadFile(a.dir.Outcome())
	if err == nil {
		err = proto.Unmarshal(data, ending)
	}
	if err != nil || ending.GetStatus() == outlastv1.JobStatus_job_status_unspecified {
		return endingf(outlastv1.JobStatus_error, "the update left no result on node %s: see its output", a.launch.GetNode())
	}
	return ending
}

func exitCode(status syscall.WaitStatus) int32 {
	if status.Signaled() {
		return 128 + int32(status.Signal())
	}
	return int32(status.ExitStatus())
}

func canceled() *storev1.Ending {
	return endingf(outlastv1.JobStatus_canceled, "canceled while it was running")
}

func tooSlow(limit time.Duration) *storev1.Ending {
	return endingf(outlastv1.JobStatus_failed, "timed out after %s and was stopped: raise its timeout if it needs longer", limit)
}

func tooLoud(limit int64) *storev1.Ending {
	return endingf(outlastv1.JobStatus_failed,
		"its output passed the limit of %s, so it was stopped: have it print less, or write to a file", humanize.IBytes(uint64(limit)))
}

func shutDown(node string, signal syscall.Signal) *storev1.Ending {
	return endingf(outlastv1.JobStatus_error,
		"stopped because its supervisor on node %s got %s, as when a machine or container shuts down", node, signalName(signal))
}

func unstartable(launch *storev1.SupervisorLaunch, err error) *storev1.Ending {
	name, where := program(launch), Where(launch)
	var reason string
	switch {
	case errors.Is(err, errNotFound) && runsAnsible(launch):
		reason = "it is not on the job's PATH: install ansible-core " + where
	case errors.Is(err, errNotFound) && strings.Contains(name, "/"):
		reason = "there is no such file: install it " + where + ", or add it to the project"
	case errors.Is(err, errNotFound):
		reason = fmt.Sprintf("it is not on the job's PATH: install %s %s, or give its full path", name, where)
	case errors.Is(err, errNotExecutable):
		reason = "it is not an executable file: give it execute permission (chmod +x)"
	case errors.Is(err, syscall.ENOENT):
		reason = "the interpreter that it names is missing: install that " + where + ", and see that its #! line does not end in CRLF"
	case errors.Is(err, syscall.ENOEXEC):
		reason = "it is not a program for this machine: a script must begin with a line such as #!/bin/sh"
	case errors.Is(err, syscall.E2BIG):
		reason = "its arguments and environment are too long: pass large values as variables"
	case errors.Is(err, syscall.EINVAL):
		reason = "an argument or environment variable holds a NUL character"
	default:
		reason = err.Error()
	}
	return endingf(outlastv1.JobStatus_error, "node %s cannot run %s: %s", launch.GetNode(), name, reason)
}

// Where says where a job's programs are installed, to follow "install it".
func Where(launch *storev1.SupervisorLaunch) string {
	if image := launch.GetImage(); image != "" {
		return "in the image " + image
	}
	return "on node " + launch.GetNode()
}

func runsAnsible(launch *storev1.SupervisorLaunch) bool {
	return launch.GetKind() == storev1.SupervisorLaunch_playbook || launch.GetKind() == storev1.SupervisorLaunch_inventory_update
}

func program(launch *storev1.SupervisorLaunch) string {
	if launch.GetKind() == storev1.SupervisorLaunch_project_update {
		return "the update"
	}
	return string(launch.GetArgv()[0])
}

func signalName(signal syscall.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return signal.String()
}

func endingf(status outlastv1.JobStatus, format string, args ...any) *storev1.Ending {
	return &storev1.Ending{Status: status, Explanation: fmt.Sprintf(format, args...)}
}
