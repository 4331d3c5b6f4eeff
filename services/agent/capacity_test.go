//go:build linux

package agent

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outlast-run/outlast/internal/testbed"
)

func TestVectorsOfCapacity(t *testing.T) {
	lines, checked := testbed.Vectors(t, "capacity.jsonl"), 0
	for _, line := range lines {
		var v struct {
			ID, Type   string
			CPU        float64
			Memory     int64   `json:"memory_bytes"`
			Adjustment float64 `json:"capacity_adjustment"`
			Expect     map[string]int
		}
		require.NoError(t, json.Unmarshal(line, &v))
		if v.Type == "impact" {
			continue
		}
		byCPU, byMemory := carried(v.CPU, v.Memory)
		assert.Equal(t, v.Expect, map[string]int{"cpu_capacity": byCPU, "mem_capacity": byMemory, "capacity": capacityOf(v.CPU, v.Memory, v.Adjustment)}, v.ID)
		checked++
	}
	t.Logf("%d of %d lines are about capacity", checked, len(lines))
}
