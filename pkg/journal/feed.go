package journal

import (
	"slices"
	"sync"
)

// maxFeedBytes bounds what is kept for a Replay that has fallen behind. Past it, that reads the stream again.
const maxFeedBytes = 16 << 20

// feed passes on what this process applies, which spares a Replay a consumer and a copy of the state of its own.
type feed struct {
	ready chan struct{}

	mu       sync.Mutex
	messages []appliedMessage
	size     int
}

type appliedMessage struct {
	end     Position
	entries []Entry
}

// openFeed returns a feed of the messages after the present one.
func (c *core) openFeed() (f *feed, present Position) {
	f = &feed{ready: make(chan struct{}, 1)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.feeds = append(c.feeds, f)
	return f, endOf(c.state.sequence)
}

func (c *core) closeFeed(f *feed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.feeds = slices.DeleteFunc(c.feeds, func(other *feed) bool { return other == f })
}

func (f *feed) add(m message, entries []Entry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.size += m.size; f.size > maxFeedBytes {
		f.messages = nil
	} else {
		f.messages = append(f.messages, appliedMessage{endOf(m.sequence), entries})
	}
	signal(f.ready)
}

// take reports an overrun if messages have been dropped, after which the feed is of no more use.
func (f *feed) take() (messages []appliedMessage, overrun bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	messages, overrun = f.messages, f.size > maxFeedBytes
	f.messages, f.size = nil, 0
	return messages, overrun
}
