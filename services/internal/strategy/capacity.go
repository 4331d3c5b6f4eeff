package strategy

func init() {
	// This is AWX's rule, which also ends every chain.
	register("most-capacity", Strategy{Order: func(_ Job, node Node) int64 { return -node.Free() }})
	register("pack", Strategy{Order: func(_ Job, node Node) int64 { return node.Free() }})
}
