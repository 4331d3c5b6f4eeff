// Package agent runs attempts on a node. It only dials out, to a gateway.
//
// It reports which attempts it has, and is told which it should have. For each it makes a private
// directory, claims it, prepares its inputs and hands it to a supervisor, a detached process that
// needs neither the agent nor the network. It then sends the server what the supervisor spools,
// and deletes the directory once the attempt is removed and all of that is stored.
//
// The agent of a container group makes a pod for each attempt instead, and that runs an agent for it alone.
//
// The agent keeps no state but its data folder, and a restarted one goes on from what it finds there.
package agent
