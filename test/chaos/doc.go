// Package chaos runs a whole installation as real processes, under load and a seeded schedule of
// faults, and compares what the jobs themselves recorded with what the API says. See docs/chaos.md.
//
// Three tables say what a run does: faults, loads and checks.
package chaos
