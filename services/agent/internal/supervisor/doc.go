// Package supervisor is the detached process that runs attempts, and the agent's handle on it.
//
// A supervisor listens on a socket in the data folder, and talks to one agent at a time. The agent
// sends SupervisorRequests, and gets single bytes that say when to look at the spool. Everything
// that matters is in the spool, so either side may die at any moment.
//
// A job in an image has a second supervisor, as its container's first process. That one does all
// that touches the job or its files, and the one on the node takes nothing from it unchecked.
package supervisor
