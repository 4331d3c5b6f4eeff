package chaos

import (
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
	call(c, "drain "+node, &outlastv1.DrainNodeRequest{Name: node}, c.nodes, outlastv1.NodeServiceClient.DrainNode)
}

func (c *clients) resume(node string) {
	call(c, "resume "+node, &outlastv1.ResumeNodeRequest{Name: node}, c.nodes, outlastv1.NodeServiceClient.ResumeNode)
}
