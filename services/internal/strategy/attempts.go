package strategy

var attempts = newTally("attempts", func(Job) bool { return true })

func init() {
	register("fewest-jobs", Strategy{Order: func(_ Job, node Node) int64 { return node.Count(attempts) }})
	register("limit-active-containers", Strategy{Limits: attempts})
}
