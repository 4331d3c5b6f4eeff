package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Weight says how much of its service's work a replica takes.
type Weight struct {
	// Amount counts against the other replicas' or, with Percent, in hundredths of all the work.
	Amount  uint32
	Percent bool
}

// DefaultWeight leaves room for smaller ones.
var DefaultWeight = Weight{Amount: 100}

// WeightOf returns what a replica announces.
func WeightOf(member Member) Weight { return Weight{member.Weight, member.Percent} }

// MarshalText gives the form that flags and the API take.
func (w Weight) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

func (w Weight) String() string {
	if w.Percent {
		return fmt.Sprint(w.Amount, "%")
	}
	return fmt.Sprint(w.Amount)
}

// UnmarshalText reads a number, or a percentage such as 10%.
func (w *Weight) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	amount, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 32)
	if err != nil || percent && amount > 100 {
		return fmt.Errorf("%.40q is no weight; give a whole number, which counts against the others' 100, or 0%% to 100%%", text)
	}
	*w = Weight{uint32(amount), percent}
	return nil
}

// A Standing is a replica's place among those of its service.
type Standing struct {
	Member
	// Share is the part of the work that it gets. A service's shares add up to 1.
	Share float64
	// Canary says that it has a percentage beside replicas that share the rest, or else that its weight gives it less
	// than another has. Only such a replica is checked on, so that a bad one can never get the others set aside.
	Canary bool
	// SetAside says why it has no share, though it has a weight.
	SetAside string
}

// Standings takes the replicas of one service. Those that are stopping, catching up, set aside or of weight 0 get
// work only if there is no other.
func Standings(members []Member) []Standing {
	standings := make([]Standing, len(members))
	for i, member := range members {
		standings[i].Member = member
	}
	willing := func(s Standing) bool { return !s.Stopping && !s.CatchingUp }
	divide(standings, willing)
	// A percentage may be more than each of the others has, only because they are many.
	restShared := slices.ContainsFunc(standings, func(s Standing) bool { return !s.Percent && s.Weight > 0 && s.Share > 0 })
	onTrial := func(s Standing) bool { return s.Percent && restShared }
	most := 0.0
	for _, s := range standings {
		if !onTrial(s) {
			most = max(most, s.Share)
		}
	}
	for i, s := range standings {
		standings[i].Canary = (onTrial(s) || s.Share < most) && willing(s)
	}
	for i := range standings {
		doubted := &standings[i]
		for _, witness := range standings {
			if doubted.Canary && (!witness.Canary || witness.Replica == doubted.Replica) {
				doubted.SetAside = cmp.Or(doubted.SetAside, witness.Doubts[doubted.Replica])
			}
		}
	}
	divide(standings, func(s Standing) bool { return willing(s) && s.SetAside == "" })
	return standings
}

// divide sets the shares: percentages first, and the rest by weight.
func divide(standings []Standing, takesPart func(Standing) bool) {
	if !slices.ContainsFunc(standings, takesPart) {
		takesPart = func(Standing) bool { return true }
	}
	var count, percents, weights float64
	for _, s := range standings {
		if !takesPart(s) {
			continue
		}
		if count++; s.Percent {
			percents += float64(s.Weight)
		} else {
			weights += float64(s.Weight)
		}
	}
	whole := percents
	if weights > 0 {
		whole = max(percents, 100)
	}
	for i := range standings {
		switch s := &standings[i]; {
		case !takesPart(*s):
			s.Share = 0
		case whole == 0:
			s.Share = 1 / count
		case s.Weight == 0:
			s.Share = 0
		case s.Percent:
			s.Share = float64(s.Weight) / whole
		default:
			s.Share = (1 - percents/whole) * float64(s.Weight) / weights
		}
	}
}
