package journal

import "fmt"

// Position is a place in the journal: a message of the stream, and a transaction within it. A
// record's version is the position of the transaction that wrote it.
type Position uint64

const (
	indexBits = 16
	lastIndex = 1<<indexBits - 1
)

// positionOf numbers a message's transactions from 1.
func positionOf(sequence uint64, index int) Position {
	return Position(sequence<<indexBits | uint64(index+1))
}

// endOf lies after every transaction of the message.
func endOf(sequence uint64) Position { return Position(sequence<<indexBits | lastIndex) }

// Sequence is the message's.
func (p Position) Sequence() uint64 { return uint64(p) >> indexBits }

func (p Position) String() string { return fmt.Sprintf("%d.%d", p.Sequence(), p&lastIndex) }
