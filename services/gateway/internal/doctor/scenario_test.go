package doctor

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/bus"
	"github.com/outlast-run/outlast/internal/cluster"
	"github.com/outlast-run/outlast/internal/disk"
	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// now is 0 in Unix time, so a scenario's timestamps are seconds from it.
var now = time.Unix(0, 0)

func soundReplica(service, name string) Replica {
	return Replica{
		Member:  &clusterv1.Announcement{Replica: name, Services: []string{service}, Version: "v1", Weight: 100, Host: "host-" + name},
		Checkup: &clusterv1.Checkup{Time: timestamppb.New(now)}, Asked: now, Answered: now,
	}
}

// sound has three services, and three NATS servers.
func sound() Facts {
	f := Facts{
		Now: now, Services: []cluster.Service{cluster.Gateway, cluster.TaskManager, cluster.Placement}, LeaderAnswers: true, EventsKnown: true,
		Replicas: []Replica{soundReplica("gateway", "G"), soundReplica("task-manager", "T"), soundReplica("placement", "P")},
		Nodes:    []*storev1.Node{{Name: "node1", State: outlastv1.NodeState_ready}},
		NATS: NATS{
			Server: "n1", Version: "2.15.3", Clustered: true,
			Streams: []Stream{{Name: "OUTLAST_JOURNAL", Copies: 3, Leader: "n1", Followers: []Follower{{Server: "n2"}, {Server: "n3"}}}},
			Room:    &bus.Room{Space: disk.Space{Size: 100 << 30, Free: 50 << 30}, Place: "the NATS account", Remedy: "raise its limit"},
		},
	}
	for _, name := range []string{"n1", "n2", "n3"} {
		f.NATS.Monitors = append(f.NATS.Monitors, Monitor{URL: "http://" + name, Server: name, Version: "2.15.3", SyncAlways: true})
	}
	return f
}

// overlay sets the fields that some YAML names. In a list, {} leaves an element as it is.
func overlay[T any](t *testing.T, onto *T, text string) {
	var tree any
	require.NoError(t, yaml.Unmarshal([]byte(text), &tree))
	data, err := json.Marshal(tree)
	require.NoError(t, err)
	decoder := json.NewDecoder(strings.NewReader(string(data)))
	decoder.DisallowUnknownFields()
	require.NoError(t, decoder.Decode(onto))
}

// Each `examine` starts from a sound installation, with a replica more for `add=(SERVICE, NAME)`, and its text laid over that.
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			facts := sound()
			if added, ok := d.Arg("add"); ok {
				facts.Replicas = append(facts.Replicas, soundReplica(added.Vals[0], added.Vals[1]))
			}
			overlay(t, &facts, d.Input)
			response := Judge(facts)
			said := fmt.Sprintln("healthy:", response.Healthy)
			for _, f := range response.Findings {
				require.NotEmpty(t, f.Remedy)
				require.False(t, slices.Contains(response.Passed, f.Check))
				said += fmt.Sprintf("%s %s: %s\n", f.Severity, f.Check, f.Cause)
			}
			if d.HasArg("passed") {
				said += fmt.Sprintln("passed:", response.Passed)
			}
			return said
		})
	})
}
