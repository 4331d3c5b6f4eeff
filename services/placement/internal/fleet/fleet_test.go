package fleet

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestChoose(t *testing.T) {
	f := New()
	add := func(name string, capacity int32, state outlastv1.NodeState, groups ...string) {
		f.SetNode(name, &storev1.Node{Name: name, Capacity: capacity, State: state, Groups: groups})
	}
	add("small", 4, outlastv1.NodeState_ready, "edge", "capped")
	add("medium", 99, outlastv1.NodeState_ready, "core")
	add("medium", 8, outlastv1.NodeState_ready, "edge")
	add("large", 16, outlastv1.NodeState_ready, "core")
	add("away", 99, outlastv1.NodeState_ready, "edge")
	add("away", 99, outlastv1.NodeState_unreachable, "far")
	f.SetLimits("capped", &outlastv1.InstanceGroup{MaxConcurrentJobs: 2, MaxForks: 3})

	type loads = map[string]int64
	for name, test := range map[string]struct {
		groups []string
		impact int32
		loads  loads
		want   string
	}{
		"the most room":                       {[]string{"edge"}, 1, nil, "medium in edge takes 1"},
		"room, not size":                      {[]string{"edge"}, 1, loads{"node/medium": 5}, "small in edge takes 1"},
		"an exact fit":                        {[]string{"edge"}, 3, loads{"node/medium": 5, "node/small": 2}, "medium in edge takes 3"},
		"no room":                             {[]string{"edge"}, 4, loads{"node/medium": 5, "node/small": 2}, ""},
		"the first group, though fuller":      {[]string{"edge", "core"}, 1, nil, "medium in edge takes 1"},
		"the next group":                      {[]string{"edge", "core"}, 9, nil, "large in core takes 9"},
		"waits for a node that is large":      {[]string{"edge", "core"}, 9, loads{"node/large": 8}, ""},
		"too large for all: alone":            {[]string{"edge", "core"}, 17, nil, "large in core takes 16 alone"},
		"too large for all: only when idle":   {[]string{"edge", "core"}, 17, loads{"node/large": 1}, ""},
		"waits for a large node that is away": {[]string{"far", "core"}, 17, nil, ""},
		"a limit may be reached":              {[]string{"capped"}, 1, loads{"jobs/capped": 1, "forks/capped": 2}, "small in capped takes 1"},
		"max_concurrent_jobs":                 {[]string{"capped", "core"}, 1, loads{"jobs/capped": 2}, "large in core takes 1"},
		"max_forks":                           {[]string{"capped"}, 2, loads{"forks/capped": 2}, ""},
		"a group with no node takes nothing":  {[]string{"unknown"}, 1, nil, ""},
	} {
		var given []int64
		for _, counter := range f.Counters(test.groups) {
			given = append(given, test.loads[counter])
		}
		got := ""
		if attempt := f.Choose(test.groups, test.impact, "", given); attempt != nil {
			got = fmt.Sprintf("%s in %s takes %d", attempt.Node, attempt.Group, attempt.Charges[2].Amount)
			if attempt.Oversize {
				got += " alone"
			}
		}
		assert.Equal(t, test.want, got, name)
	}

	idle := make([]int64, len(f.Counters([]string{"edge"})))
	assert.Equal(t, "small", f.Choose([]string{"edge"}, 1, "medium", idle).Node, "not the node that failed to claim it")
	assert.Equal(t, "medium", f.Choose([]string{"edge"}, 5, "medium", idle).Node, "unless no other will do")
}
