// Package taskmanager admits work.
//
// Any replica accepts launches, cancels and claims. One fenced leader reacts to jobs, nodes and
// instance groups, decides which job goes next, has placement reserve room for it, and writes the
// assignment. Only the leader admits, workflows too, so its own count of what runs is exact.
package taskmanager
