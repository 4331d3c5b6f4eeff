package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestWhatAJobRunsIn(t *testing.T) {
	f := New()
	add := func(name string, profile *storev1.Profile, groups ...string) {
		f.SetNode(name, &storev1.Node{Name: name, Capacity: 8, State: outlastv1.NodeState_ready, Groups: groups, Profile: profile})
	}
	add("bare", nil, "bare", "sealed-bare", "misjoined")
	add("plain", nil, "plain", "mixed")
	add("podman", &storev1.Profile{ContainerEngine: "podman"}, "mixed")
	add("sealed", &storev1.Profile{ContainerEngine: "docker"}, "sealed", "beside")
	add("cluster", &storev1.Profile{Kubernetes: true}, "pods", "imageless", "undefined")
	f.SetGroup("sealed", &outlastv1.InstanceGroup{Image: "forced"})
	f.SetGroup("sealed-bare", &outlastv1.InstanceGroup{Image: "forced"})
	f.SetGroup("pods", &outlastv1.InstanceGroup{IsContainerGroup: true, Image: "usual"})
	f.SetGroup("imageless", &outlastv1.InstanceGroup{IsContainerGroup: true})
	f.SetGroup("misjoined", &outlastv1.InstanceGroup{IsContainerGroup: true, Image: "usual"})

	for _, test := range []struct{ group, own, want string }{
		{"mixed", "", "plain runs it as it is"},
		{"mixed", "own", "podman runs it in own"},
		{"plain", "own", "(1 without podman or docker)"},
		{"sealed", "", "sealed runs it in forced"},
		{"sealed", "own", "sealed runs it in own"},
		{"beside", "", "sealed runs it in forced"},
		{"bare", "", "(1 without podman or docker)"},
		{"pods", "", "cluster runs it in usual"},
		{"imageless", "own", "cluster runs it in own"},
		{"imageless", "", "group imageless has no image"},
		{"misjoined", "", "(1 not started with --kubernetes)"},
		{"undefined", "", "(1 only for container groups)"},
	} {
		demand := needs(1, test.group)
		demand.ExecutionEnvironment = test.own
		told := f.Diagnose(demand, nil).Message
		if attempt := f.Plan([]*clusterv1.Demand{demand}, nil).Reserved[""]; attempt != nil {
			told = attempt.Node + " runs it " + map[bool]string{true: "as it is", false: "in " + attempt.Image}[attempt.Image == ""]
			assert.Equal(t, attempt.Node == "cluster", attempt.Pod != nil)
		}
		assert.Contains(t, told, test.want, test)
	}
}
