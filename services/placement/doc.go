// Package placement knows the fleet and talks to its agents.
//
// It reacts to nodes, instance groups and the attempts of jobs. It writes a node's record when its
// agent connects or leaves, tells each agent which attempts it should have, and reserves room for
// the task-manager's leader, until the room is assigned, the reservation lapses or the leader changes.
package placement
