package cluster

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	clusterv1 "github.com/outlast-run/outlast/internal/gen/outlast/cluster/v1"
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
		owned, total, standings := map[string]float64{}, 0.0, Standings(members)
		for key := range sampledKeys {
			owned[owner(standings, strconv.Itoa(key)).Replica]++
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
			if before := owner(Standings(with), strconv.Itoa(key)).Replica; before != with[0].Replica {
				require.Equal(t, before, owner(Standings(without), strconv.Itoa(key)).Replica)
			}
		}
	})
}

func TestStandings(t *testing.T) {
	// Each replica is its weight, then "stopping", or "doubts" and the number of another.
	for replicas, want := range map[string]string{
		"100, 100":                        "0.50, 0.50",
		"100, 100, 10%":                   "0.45, 0.45, 0.10 canary",
		"300, 100, 20 %":                  "0.60, 0.20 canary, 0.20 canary",
		"100, 100, 100, 100, 25%":         "0.19, 0.19, 0.19, 0.19, 0.25 canary",
		"100 doubts 1, 60% doubts 0":      "1.00, 0.00 canary aside",
		"10%":                             "1.00",
		"10%, 0":                          "1.00, 0.00 canary",
		"100, 0%":                         "1.00, 0.00 canary",
		"100, 80%, 80%":                   "0.00 canary, 0.50, 0.50",
		"0, 0":                            "0.50, 0.50",
		"100 stopping":                    "1.00",
		"100 stopping, 0":                 "0.00, 1.00",
		"100 stopping, 100, 10%":          "0.00, 0.90, 0.10 canary",
		"100 doubts 1, 10%":               "1.00, 0.00 canary aside",
		"100, 10% doubts 1":               "1.00, 0.00 canary aside",
		"100, 10% doubts 0":               "0.90, 0.10 canary",
		"100, 100 doubts 0":               "0.50, 0.50",
		"100, 10% doubts 2, 10%":          "0.80, 0.10 canary, 0.10 canary",
		"100 stopping, 10% doubts 1":      "0.00, 1.00",
		"100 doubts 1, 10%, 20% doubts 0": "0.80, 0.00 canary aside, 0.20 canary",
	} {
		var members []Member
		for i, text := range strings.Split(replicas, ", ") {
			text, stopping := strings.CutSuffix(text, " stopping")
			text, doubted, _ := strings.Cut(text, " doubts ")
			var weight Weight
			require.NoError(t, weight.UnmarshalText([]byte(text)))
			members = append(members, &clusterv1.Announcement{
				Replica: strconv.Itoa(i), Weight: weight.Amount, Percent: weight.Percent, Stopping: stopping, Doubts: map[string]string{doubted: " aside"},
			})
		}
		var got []string
		for _, s := range Standings(members) {
			got = append(got, fmt.Sprintf("%.2f%s%s", s.Share, map[bool]string{true: " canary"}[s.Canary], s.SetAside))
		}
		assert.Equal(t, want, strings.Join(got, ", "), replicas)
	}
}

func TestWhatIsNoWeight(t *testing.T) {
	for _, text := range []string{"", "%", "-1", "0.1", "101%", "ten", "4294967296"} {
		assert.ErrorContains(t, new(Weight).UnmarshalText([]byte(text)), "is no weight", text)
	}
}
