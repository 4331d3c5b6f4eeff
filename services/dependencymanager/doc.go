// Package dependencymanager gives a new job the project content that it needs.
//
// It reacts to pending jobs that lack the content of a git project, and to project updates that end.
// It creates one update for all the jobs that need it, pins them to the revision that it fetched, or
// passes its failure on. The project's `checkout` record guards against two replicas each creating one.
package dependencymanager
