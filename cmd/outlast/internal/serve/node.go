package serve

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/outlast-run/outlast/services/agent"
)

// defaultAdjustment is AWX's.
const defaultAdjustment = 1

func registerNode(flags *pflag.FlagSet, config *agent.Config) {
	flags.IntVar(&config.Capacity, "capacity", 0, "the units of work that the node takes at once (default: from its CPUs and memory)")
	flags.Float64Var(&config.CapacityAdjustment, "capacity-adjustment", defaultAdjustment,
		"without --capacity, a `NUMBER` from 0 for the lower of what CPUs and memory allow, to 1 for the higher")
	flags.StringVar(&config.File, "config", "", "the `FILE` with the node's labels, hooks and the like; SIGHUP reads it again")
	flags.StringVar(&config.ContainerEngine, "container-engine", "",
		"the `NAME|PATH` of the podman or docker that runs jobs in images, or none (default: the first of the two on PATH)")
	flags.StringToStringVar(&config.Labels, "label", nil, "a `NAME=VALUE` that templates can require; may be repeated")
}

func checkCapacity(config agent.Config) error {
	switch adjustment := config.CapacityAdjustment; {
	case config.Capacity < 0:
		return errors.New("--capacity is negative; give a number of units, or leave it out")
	case !(adjustment >= 0 && adjustment <= 1): // NaN too
		return errors.New("--capacity-adjustment is out of range; give a number from 0 to 1, such as 0.5")
	case config.Capacity > 0 && adjustment != defaultAdjustment:
		return errors.New("--capacity leaves nothing for --capacity-adjustment to adjust; give one of them")
	}
	return nil
}
