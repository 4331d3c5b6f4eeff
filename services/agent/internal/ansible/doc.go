// Package ansible runs a playbook, an ad hoc command or an inventory update as it would run in a
// terminal, and turns what it prints into events with AWX's names and fields.
//
// Prepare, in the agent, writes an attempt's inputs and gives the command line. A Decoder, in the
// supervisor, reads the process's output. Between them are the plugins in plugins/, which
// mark events and results off within that output; record.go describes how.
package ansible
