package test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func TestCLIAdjustsTheCapacityOfANode(t *testing.T) {
	t.Parallel()
	var machine unix.Sysinfo_t
	require.NoError(t, unix.Sysinfo(&machine))
	byCPU, byMemory := int32(4*runtime.NumCPU()), max(1, int32(int64(machine.Totalram)*int64(machine.Unit)>>20-2048)/100)

	o := startUp(t, "--capacity-adjustment", "0")
	o.startAgent("middle", "--capacity-adjustment", "0.5")
	o.startAgent("plain")
	o.awaitNode("local", outlastv1.NodeState_ready)
	listed, err := outlastv1.NewNodeServiceClient(o.conn).ListNodes(o.ctx, &outlastv1.ListNodesRequest{})
	require.NoError(t, err)
	capacities := map[string]int32{}
	for _, node := range listed.Nodes {
		capacities[node.Name] = node.Capacity
	}
	assert.Equal(t, map[string]int32{"local": min(byCPU, byMemory), "middle": (byCPU + byMemory) / 2, "plain": max(byCPU, byMemory)}, capacities)

	for _, command := range [][]string{{"up", "--listen=127.0.0.1:0"}, {"agent", "--name=refused"}} {
		refusal := func(flags ...string) string {
			return o.cliExits(2, append(append(command, "--data", o.path("refused")), flags...)...).stderr
		}
		assert.Contains(t, refusal("--capacity-adjustment=50"), "from 0 to 1")
		assert.Contains(t, refusal("--capacity-adjustment=NaN"), "from 0 to 1")
		assert.Contains(t, refusal("--capacity-adjustment=0", "--capacity=4"), "give one of them")
		assert.Contains(t, refusal("--capacity=-1"), "is negative")
	}
}
