package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/outlast-run/outlast/internal/job"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func checkEvents(f Facts, v *verdict) {
	v.moot = !f.EventsKnown
	var partitions []string
	var chunks uint64
	for _, partition := range slices.Sorted(maps.Keys(f.Unprocessed)) {
		partitions, chunks = append(partitions, strconv.Itoa(partition)), chunks+f.Unprocessed[partition]
	}
	if chunks > 0 {
		v.find(warning, fmt.Sprintf("event-ingest makes no progress on %s of output in %s, so those jobs cannot end", english.Plural(int(chunks), "chunk", ""), those("partition", partitions)),
			"read the logs of its replicas, and restart the one that is stuck; the output is safe in NATS")
	}
}

func checkNodes(f Facts, v *verdict) {
	var unreachable []string
	for _, node := range f.Nodes {
		if node.State == outlastv1.NodeState_unreachable {
			unreachable = append(unreachable, fmt.Sprintf("%s (for %s)", node.Name, span(f, node.Since)))
		}
	}
	if len(unreachable) > 0 {
		v.find(warning, "no agent is connected for "+those("node", unreachable),
			"start the agent, and its jobs are picked up; for a node that is gone for good, run `outlast node forget NAME`")
	}
	switch {
	case len(f.Nodes) == 0:
		v.find(warning, "there is no node, so no job can run", "start one with `outlast agent --name NAME --data DIR`")
	case !slices.ContainsFunc(f.Nodes, job.Takes):
		v.find(problem, "no node takes jobs", "`outlast nodes` says why of each; `outlast node resume NAME` ends a drain")
	}
}

func checkQueue(f Facts, v *verdict) {
	if f.Pause == nil {
		return
	}
	cause := fmt.Sprintf("no job starts, as the queue has been paused for %s, by %s", span(f, f.Pause.Since), f.Pause.By)
	if f.Pause.Reason != "" {
		cause += ": " + f.Pause.Reason
	}
	v.find(warning, cause, "run `outlast resume` once the reason has passed")
}

func span(f Facts, since *timestamppb.Timestamp) string {
	length := max(f.Now.Sub(since.AsTime()), time.Second)
	return strings.TrimSpace(humanize.RelTime(f.Now.Add(-length), f.Now, "", ""))
}
