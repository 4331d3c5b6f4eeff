package kube

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
	"github.com/outlast-run/outlast/services/internal/podspec"
)

// TestScenarios prints the plan for each `pod`, or the verdict on each `answer` of the API server.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			if d.Cmd == "pod" {
				return printSteps(decide(factsOf(t, d)).steps...)
			}
			err := errors.New(d.Input)
			if code := 0; d.MaybeScanArgs(t, "code", &code) {
				err = &apierrors.StatusError{ErrStatus: metav1.Status{Code: int32(code), Message: d.Input}}
			}
			return printSteps(judge(err))
		})
	})
}

func factsOf(t *testing.T, d *datadriven.TestData) facts {
	f := facts{hasSecret: !d.HasArg("no-secret"), url: "http://outlast:7700", Assignment: &clusterv1.Assignment{
		Claimed: d.HasArg("claimed"), Cancel: d.HasArg("canceled"), PodUid: "first", Pod: &storev1.Pod{StartTimeout: 600},
	}}
	if seconds := 0; d.MaybeScanArgs(t, "start-timeout", &seconds) {
		f.Pod.StartTimeout = int32(seconds)
	}
	if d.HasArg("told") {
		f.Pod.Stall = &outlastv1.Wait{Message: "its pod runs, but has not reached Outlast at " + f.url}
	}
	if d.Input == "" {
		return f
	}
	pod, err := podspec.Parse(d.Input)
	require.NoError(t, err)
	if pod.UID = "first"; d.HasArg("another") {
		pod.UID = "second"
	}
	if pod.Spec.Containers[0].Name == "" {
		pod.Spec.Containers[0].Name = "worker"
	}
	if pod.Spec.SchedulerName = "default-scheduler"; !d.HasArg("unscheduled") {
		pod.Spec.NodeName = "n1"
	}
	if d.HasArg("deleting") {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	if f.pod = pod; d.HasArg("gone") {
		f.pod, f.former = nil, pod
	}
	return f
}

func printSteps(steps ...step) string {
	var printed strings.Builder
	for _, s := range steps {
		if s.after > 0 {
			fmt.Fprintf(&printed, "after %s, ", s.after)
		}
		switch {
		case s.action == stall && s.text == "":
			fmt.Fprintln(&printed, "it waits for nothing")
		case s.action == stall:
			fmt.Fprintf(&printed, "stall (%s): %s\n", s.reason, s.text)
		case s.action == end:
			fmt.Fprintf(&printed, "end as %s: %s\n", s.status, s.text)
		default:
			fmt.Fprintln(&printed, strings.TrimSuffix(string(s.action)+": "+s.text, ": "))
		}
	}
	return printed.String()
}

func TestTheLatestStepThatIsDueIsTaken(t *testing.T) {
	p := planOf("", step{after: time.Second, action: stall}, step{after: time.Minute, action: refuse})
	for lasted, want := range map[time.Duration]string{0: " 1s", time.Second: "stall 59s", time.Minute: "refuse 0s"} {
		now, next := p.due(lasted)
		assert.Equal(t, want, fmt.Sprint(now.action, " ", next))
	}
}
