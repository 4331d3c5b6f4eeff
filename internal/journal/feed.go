package journal

import (
	"slices"
	"sync"
	"time"
)

const (
	// maxFeedBytes bounds what is kept for a Replay that has fallen behind. It reads the rest from the stream.
	maxFeedBytes = 8 << 20
	// openingFeedLife is how long the messages that Open has read are kept for a Replay, which would otherwise have
	// to load the snapshot again.
	openingFeedLife = 5 * time.Second
)

// feed passes on what this process applies, which spares a Replay a consumer and a copy of the state of its own.
type feed struct {
	ready chan struct{}

	mu sync.Mutex
	// messages are the latest, and follow the position from.
	messages []appliedMessage
	from     Position
	size     int
}

type appliedMessage struct {
	end     Position
	size    int
	entries []Entry
}

// openFeed returns the opening feed if it is still there, or else one that begins now.
func (c *core) openFeed() *feed {
	if f := c.opening.Swap(nil); f != nil {
		return f
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f := &feed{ready: make(chan struct{}, 1), from: endOf(c.state.sequence)}
	c.feeds = append(c.feeds, f)
	return f
}

// closeFeed takes nil.
func (c *core) closeFeed(f *feed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.feeds = slices.DeleteFunc(c.feeds, func(other *feed) bool { return other == f })
}

func (f *feed) add(m message, entries []Entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.messages, f.size = append(f.messages, appliedMessage{endOf(m.sequence), m.size, entries}), f.size+m.size
	for f.size > maxFeedBytes {
		f.from, f.size = f.messages[0].end, f.size-f.messages[0].size
		f.messages[0], f.messages = appliedMessage{}, f.messages[1:]
	}
	signal(f.ready)
}

// takeAfter empties the feed, unless it has dropped something that follows a position.
func (f *feed) takeAfter(at Position) (messages []appliedMessage, whole bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if at < f.from {
		return nil, false
	}
	if messages = f.messages; len(messages) > 0 {
		f.from, f.messages, f.size = messages[len(messages)-1].end, nil, 0
	}
	return messages, true
}
