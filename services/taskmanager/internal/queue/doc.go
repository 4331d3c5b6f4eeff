// Package queue decides which jobs go next, and says why the others wait. It is pure.
//
// A pending job passes three things in turn:
//
//   - Its line, if its template runs one at a time: the older pending jobs of that template.
//   - Its gates. Every blocking rule, lock and locked host is a gate that only so many may be through.
//   - Room, which placement knows of.
//
// Jobs that are alike in all of that form a cohort, of which only the head is ever looked at. A cohort
// waits at the gate that stopped it or else in a class, with the cohorts that need the same room. Neither
// is looked at again until what it waits for changes, so the number of jobs that wait costs nothing.
//
// A job that cannot start is passed over until it is overdue. It then holds what it waits for against
// the jobs behind it.
package queue
