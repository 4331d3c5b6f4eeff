package queue

// A line is the pending jobs of one template. Those that are not simultaneous wait to be its head.
type line struct {
	key  lineKey
	jobs *entries
}

func (q *Queue) joinLine(e *entry) {
	if key, ok := lineOf(e.Record); ok {
		if e.line = q.lines[key]; e.line == nil {
			e.line = &line{key, sortedBy(senior)}
			q.lines[key] = e.line
		}
		head := first(e.line.jobs)
		e.line.jobs.Set(e)
		q.reviewInLine(head)
	}
	q.reviewInLine(e)
}

func (q *Queue) leaveLine(e *entry) {
	if e.line == nil {
		return
	}
	if e.line.jobs.Delete(e); e.line.jobs.Len() == 0 {
		delete(q.lines, e.line.key)
	}
	q.reviewInLine(first(e.line.jobs))
	e.line = nil
}

// behind returns the job that a pending one waits behind, or nil.
func (e *entry) behind() *entry {
	if e.line == nil || e.Record.AllowSimultaneous || first(e.line.jobs) == e {
		return nil
	}
	return first(e.line.jobs)
}

// reviewInLine lets a job out of its line, or calls it back. It takes nil.
func (q *Queue) reviewInLine(e *entry) {
	switch {
	case e == nil:
	case e.phase == inLine && e.behind() == nil:
		e.since = q.now
		q.enqueue(e)
	case e.phase == queued && e.behind() != nil:
		q.dequeue(e)
		e.phase = inLine
	}
}
