package strategy

func init() {
	register("locality", Strategy{Order: func(job Job, node Node) (missing int64) {
		for _, digest := range job.Content {
			if !node.Has(digest) {
				missing++
			}
		}
		return missing
	}})
}
