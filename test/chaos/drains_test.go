package chaos

import (
	"context"
	"time"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

// drainNode may be undone early by another, which does no harm.
func drainNode(b *blow) {
	name := anyAgent(b).name
	b.hit(name)
	b.clients.drain(name)
	time.Sleep(b.lasts)
	b.clients.resume(name)
}

// overtakeClaims widens the few milliseconds between assignment and claim, which a drain would rarely hit.
func overtakeClaims(b *blow) {
	agent := anyAgent(b)
	agent.link.Lock()
	release := agent.link.hold(outward)
	b.hit(agent.name)
	time.Sleep(b.lasts)
	b.clients.drain(agent.name)
	release()
	agent.link.Unlock()
	time.Sleep(b.lasts)
	b.clients.resume(agent.name)
}

func (c *clients) drain(node string) {
	c.persist("drain "+node, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, err := outlastv1.NewNodeServiceClient(c.conns[0]).DrainNode(ctx, &outlastv1.DrainNodeRequest{Name: node})
		return err
	})
}

func (c *clients) resume(node string) {
	c.persist("resume "+node, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, err := outlastv1.NewNodeServiceClient(c.conns[0]).ResumeNode(ctx, &outlastv1.ResumeNodeRequest{Name: node})
		return err
	})
}
