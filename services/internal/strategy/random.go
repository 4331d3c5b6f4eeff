package strategy

import "github.com/cespare/xxhash/v2"

// The attempt's id is the source of chance, which keeps the decision pure.
func init() {
	register("random", Strategy{Order: func(job Job, node Node) int64 {
		return int64(xxhash.Sum64String(job.AttemptId + node.GetName()))
	}})
}
