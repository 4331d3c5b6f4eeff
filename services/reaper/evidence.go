package reaper

import (
	"fmt"
	"slices"

	clusterv1 "github.com/outlast-run/outlast/pkg/gen/outlast/cluster/v1"
	storev1 "github.com/outlast-run/outlast/pkg/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/pkg/job"
	"github.com/outlast-run/outlast/pkg/journal"
)

// provenGone reports whether a node's report shows that a job, as written at some version, is not
// there. Absence is evidence only from the data folder that claimed, in a report made after the claim.
func provenGone(j *storev1.Job, version journal.Position, report *clusterv1.NodeReport) bool {
	return j.GetStatus() == job.Running &&
		j.Attempt.GetNode() == report.Node &&
		j.Attempt.GetClaim().GetDataId() == report.DataId &&
		version <= journal.Position(report.Report.GetPosition()) &&
		!listed(report, j.Attempt.Id)
}

// listed needs the report's attempts sorted.
func listed(report *clusterv1.NodeReport, attempt string) bool {
	_, found := slices.BinarySearch(report.Report.GetAttemptIds(), attempt)
	return found
}

func goneExplanation(node string) string {
	return fmt.Sprintf("node %s no longer has this job: its directory in the agent's data folder was removed. "+
		"Its output may be incomplete; check what it did before you launch it again", node)
}
