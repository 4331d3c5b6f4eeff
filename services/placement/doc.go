// Package placement knows the fleet and talks to its agents.
//
// It reacts to nodes, the settings of groups, and the attempts of jobs. It writes a node's record when its
// agent connects, tells of a change or leaves, and when an operator drains it. It tells each agent which
// attempts it should have, stops those that outlast a drain's deadline, and reserves room for the
// task-manager's leader.
package placement
