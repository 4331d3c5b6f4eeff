package bus

import (
	"context"

	"github.com/outlast-run/outlast/internal/disk"
)

// Room is the space that NATS has: the disk of the embedded server, or else the limit of the account.
type Room struct {
	// Space is disk.Unlimited if the account has no limit.
	disk.Space
	// Place names what was measured, and Remedy how to get more of it.
	Place, Remedy string
}

// MeasureRoom asks anew each time.
func (b *Bus) MeasureRoom(ctx context.Context) (Room, error) {
	space, err := b.room.measure(ctx)
	return Room{space, b.room.place, b.room.remedy}, err
}
