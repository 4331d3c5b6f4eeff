// Package workflowmanager walks workflow graphs.
//
// It reacts to workflow jobs that run and to their nodes' jobs that end. In one transaction it
// follows a node's edges, creates the jobs of the nodes that are then due, and, when none is left,
// ends the workflow. It writes `run` and `step` records.
package workflowmanager
