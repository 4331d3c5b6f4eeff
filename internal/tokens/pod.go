package tokens

import (
	"fmt"

	storev1 "github.com/outlast-run/outlast/internal/gen/outlast/store/v1"
)

const podPrefix = "outlast_pod_%d_"

// ForPod adds a token to a job's pass. Only an agent that restarts before the pod has its Secret asks for another.
func ForPod(pass *storev1.Pass, job int64) string {
	token := New(fmt.Sprintf(podPrefix, job))
	pass.TokenHashes = Add(pass.TokenHashes, Hash(token))
	return token
}

// JobOf returns the job that a token names, or 0 if it is no pod's.
func JobOf(token string) (job int64) {
	if _, err := fmt.Sscanf(token, podPrefix, &job); err != nil {
		return 0
	}
	return job
}
