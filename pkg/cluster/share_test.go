package cluster

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
)

const sampledKeys = 2000

func drawMembers(t *rapid.T) (members []Member) {
	names := rapid.SliceOfNDistinct(rapid.StringMatching("[A-Z2-7]{12}"), 2, 6, rapid.ID).Draw(t, "replicas")
	for _, name := range names {
		weight := rapid.SampledFrom([]uint32{0, 1, 5, 100, math.MaxUint32}).Draw(t, "weight")
		members = append(members, &clusterv1.Announcement{Replica: name, Weight: weight})
	}
	return members
}

func TestSharesFollowWeights(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members := drawMembers(t)
		owned, total := map[string]float64{}, 0.0
		for key := range sampledKeys {
			owned[owner(members, strconv.Itoa(key))]++
		}
		for _, member := range members {
			total += float64(member.Weight)
		}
		require.NotContains(t, owned, "")
		for _, member := range members {
			part := float64(member.Weight) / total
			if total == 0 {
				part = 1 / float64(len(members))
			}
			// Six standard deviations, which for a weight of 0 is no key at all.
			tolerance := math.Ceil(6 * math.Sqrt(sampledKeys*part*(1-part)))
			require.InDelta(t, sampledKeys*part, owned[member.Replica], tolerance, fmt.Sprint(member))
		}
	})
}

func TestAReplicaThatComesOrGoesMovesOnlyItsOwnShare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		with := drawMembers(t)
		without := rapid.Permutation(slices.Clone(with[1:])).Draw(t, "order")
		for key := range sampledKeys / 10 {
			if before := owner(with, strconv.Itoa(key)); before != with[0].Replica {
				require.Equal(t, before, owner(without, strconv.Itoa(key)))
			}
		}
	})
}
