package record

import (
	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
	"github.com/outlast-run/outlast/internal/journal"
	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// Credit puts the author of tx, and any others, on the entries of a job's timeline that have no handler yet.
// Jobs.Put does that by itself.
func Credit(tx *journal.Tx, j *storev1.Job, others ...*outlastv1.Handler) {
	service, version := tx.Author()
	for i := len(j.Timeline) - 1; i >= 0 && len(j.Timeline[i].Handlers) == 0; i-- {
		j.Timeline[i].Handlers = append([]*outlastv1.Handler{{Service: service, Version: version}}, others...)
	}
}
