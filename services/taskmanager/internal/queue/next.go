package queue

import "slices"

// Next returns the oldest jobs that may go and are not parked, oldest first, up to a limit. They may
// all go together. The caller then sets each as Active, or parks it.
func (q *Queue) Next(limit int) []Job {
	var oldest []*entry
	for c := range q.awake {
		c.jobs.Ascend(func(e *entry) bool {
			at, _ := slices.BinarySearchFunc(oldest, e, func(a, b *entry) int {
				if older(a, b) {
					return -1
				}
				return 1
			})
			if at == limit {
				return false
			}
			oldest = slices.Insert(oldest[:min(len(oldest), limit-1)], at, e)
			return true
		})
	}
	jobs := make([]Job, len(oldest))
	for i, e := range oldest {
		jobs[i] = e.Job
	}
	return jobs
}

// Park sets aside a job that found no room, with all that have the same needs.
func (q *Queue) Park(id int64) {
	e := q.jobs[id]
	if e == nil || e.class == nil {
		return
	}
	delete(q.awake, e.class)
	for _, group := range e.class.groups {
		if q.parked[group] == nil {
			q.parked[group] = map[*class]struct{}{}
		}
		q.parked[group][e.class] = struct{}{}
	}
}

// Wake brings back the jobs that could use new room in one of these groups.
func (q *Queue) Wake(groups ...string) {
	for _, group := range groups {
		for c := range q.parked[group] {
			q.unpark(c)
		}
	}
}

// WakeAll brings back every parked job.
func (q *Queue) WakeAll() {
	for group := range q.parked {
		q.Wake(group)
	}
}

func (q *Queue) unpark(c *class) {
	q.awake[c] = struct{}{}
	for _, group := range c.groups {
		if delete(q.parked[group], c); len(q.parked[group]) == 0 {
			delete(q.parked, group)
		}
	}
}
