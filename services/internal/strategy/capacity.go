package strategy

// MostCapacity is AWX's rule, and the end of every chain.
var MostCapacity = Strategy{Order: func(_ Job, node Node) int64 { return -node.Free() }}

func init() {
	register("most-capacity", MostCapacity)
	register("pack", Strategy{Order: func(_ Job, node Node) int64 { return node.Free() }})
}
