package job

import (
	"time"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

// MissMachine records that the machine of a running job's pod has not carried out the pod's deletion. The job is
// then Away. It reports whether that is news.
func MissMachine(j *storev1.Job, machine string, now time.Time) bool {
	pod := j.GetAttempt().GetPod()
	if j.GetStatus() != Running || pod == nil || pod.AbsentMachine != "" {
		return false
	}
	pod.AbsentMachine = clip(machine)
	Note(j, EventNote, "its pod's deletion is overdue, so machine "+machine+" is taken to be away", now)
	return true
}
