// Package taskmanager admits work.
//
// Any replica accepts launches, cancels, claims and pauses. One fenced leader reacts to jobs, nodes and
// definitions, decides which job goes next, has placement reserve room for it, and writes the assignment.
// Only the leader admits, workflows too, so its own count of what runs is exact, and it can say why
// the rest waits.
package taskmanager
