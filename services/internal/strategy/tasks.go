package strategy

import outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"

// tasks leaves out updates, so that a node which is full of jobs can still fetch for the next.
var tasks = newTally("tasks", func(job Job) bool {
	return job.Kind == outlastv1.JobKind_job || job.Kind == outlastv1.JobKind_ad_hoc_command
})

func init() {
	register("limit-active-tasks", Strategy{Limits: tasks, Order: func(job Job, node Node) int64 {
		if !tasks.Counts(job) {
			return 0
		}
		return node.Count(tasks)
	}})
}
