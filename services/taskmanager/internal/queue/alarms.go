package queue

import "time"

func ringsFirst(a, b *entry) bool {
	if !a.alarm.Equal(b.alarm) {
		return a.alarm.Before(b.alarm)
	}
	return a.Record.Id < b.Record.Id
}

// Alarm returns when Next should be called even if nothing changes, or zero.
func (q *Queue) Alarm() time.Time {
	if e := first(q.alarms); e != nil {
		return e.alarm
	}
	return time.Time{}
}

func (q *Queue) setAlarm(e *entry, at time.Time) {
	q.clearAlarm(e)
	e.alarm = at
	q.alarms.Set(e)
}

func (q *Queue) clearAlarm(e *entry) {
	if !e.alarm.IsZero() {
		q.alarms.Delete(e)
		e.alarm = time.Time{}
	}
}

func (q *Queue) ringAlarms() {
	for e := first(q.alarms); e != nil && !e.alarm.After(q.now); e = first(q.alarms) {
		if q.clearAlarm(e); e.phase == delayed {
			e.phase = inLine
			q.reviewInLine(e)
		} else if e.phase == active {
			q.reviewMover(e)
		} else {
			q.rouse(e.cohort)
			q.unpark(e.cohort.class)
		}
	}
}
