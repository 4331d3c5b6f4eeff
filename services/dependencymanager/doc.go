// Package dependencymanager gives a new job the projects and inventories that it needs.
//
// It reacts to pending jobs that lack an input, and to updates that end. It creates one update for all
// the jobs that need it, pins them to what that brought, or passes its failure on. The input's `checkout`
// record guards against two replicas each creating one.
//
// Waiting has one direction, so it cannot form a cycle: a job waits for a derived inventory, that for
// inventory sources, and those for projects. A job that waits holds nothing.
package dependencymanager
