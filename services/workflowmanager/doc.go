// Package workflowmanager walks workflow graphs, and takes the decisions on their approvals.
//
// It reacts to workflow jobs that run, to their nodes' jobs that end, and to the deadlines of workflows
// and approvals. In one transaction, a turn, it follows a node's edges, creates the jobs of the nodes
// that are then due, and, when none is left, ends the workflow. A turn is bounded, and leaves what it
// does not get to in the `run` and `step` records.
package workflowmanager
