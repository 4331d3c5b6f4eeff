package launch_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	"github.com/outlast-run/outlast/internal/launch"
	"github.com/outlast-run/outlast/internal/record"
	"github.com/outlast-run/outlast/internal/testbed"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

type impactVector struct {
	ID, Type, Kind string
	Forks          int32
	Hosts          int
	SliceCount     int32 `json:"slice_count"`
	SliceNumber    int32 `json:"slice_number"`
	Expect         struct{ Impact int32 }
}

func TestVectorsOfImpact(t *testing.T) {
	lines := testbed.Vectors(t, "capacity.jsonl")
	b, checked := newBed(t), 0
	for _, line := range lines {
		var v impactVector
		require.NoError(t, json.Unmarshal(line, &v))
		if v.Type == "impact" {
			assert.Equal(t, v.Expect.Impact, b.jobOf(v).Impact, v.ID)
			checked++
		}
	}
	t.Logf("%d of %d lines are about impact", checked, len(lines))
}

func (b *bed) jobOf(v impactVector) *storev1.Job {
	b.listedInventory("lab", v.Hosts)
	settings := &outlastv1.JobTemplate{Inventory: "lab", Forks: v.Forks}
	switch v.Kind {
	case "ad_hoc_command":
		return b.must(func(tx *journal.Tx) (*storev1.Job, error) {
			return b.launcher.AdHoc(b.t.Context(), tx, launch.AdHoc{Origin: b.origin(), Organization: "default", Module: "ping", Settings: settings})
		})
	case "project_update":
		return b.startUpdate(record.InputKey{Ref: b.define("git", &outlastv1.Project{ScmUrl: "/git"})})
	case "inventory_update":
		return b.startUpdate(record.InputKey{Ref: b.define("other", &outlastv1.Inventory{Content: "h"})})
	case "workflow_job":
		return b.launch(b.define("flow", &outlastv1.WorkflowTemplate{}))
	case "system_job":
		// Outlast has none. AWX's housekeeping would be a command that states its impact.
		return b.launch(b.define("system", &outlastv1.JobTemplate{Command: []string{"true"}, Impact: 5}))
	}
	require.Equal(b.t, "job", v.Kind)
	settings.Playbook, settings.JobSliceCount = "play.yml", v.SliceCount
	whole := b.launch(b.define("play", settings))
	if v.SliceCount <= 1 {
		return whole
	}
	return b.must(func(tx *journal.Tx) (*storev1.Job, error) {
		return b.launcher.Slice(b.t.Context(), tx, launch.Origin{Now: b.now, For: whole, Node: fmt.Sprint(v.SliceNumber)}, nil)
	})
}
