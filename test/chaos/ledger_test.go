package chaos

import (
	"slices"
	"syscall"
	"time"

	outlastv1 "github.com/outlast-run/outlast/pkg/gen/outlast/v1"
)

func (b *blow) onRedis(harm func()) {
	b.redisLock.Lock()
	defer b.redisLock.Unlock()
	b.hit("redis")
	harm()
}

// flushRedis leaves the dump as it is, which FLUSHALL would not.
func flushRedis(b *blow) { b.onRedis(func() { b.redis.Do("FLUSHDB") }) }

// rewindRedis loses what follows a dump, and brings back what had been settled since.
func rewindRedis(b *blow) {
	b.onRedis(func() {
		b.redis.Do("SAVE")
		time.Sleep(b.lasts)
		b.redis.Kill()
		time.Sleep(b.lasts)
		b.redis.Restart()
	})
}

func freezeRedis(b *blow) {
	b.onRedis(func() {
		b.redis.Signal(syscall.SIGSTOP)
		time.Sleep(b.lasts)
		b.redis.Signal(syscall.SIGCONT)
	})
}

// ledgerIsEmpty asks often enough to hear from each placement replica.
func ledgerIsEmpty(a *audit) {
	for range 3 * placements {
		nodes := call(a.clients, "list the nodes", &outlastv1.ListNodesRequest{}, a.clients.nodes, outlastv1.NodeServiceClient.ListNodes).GetNodes()
		if slices.ContainsFunc(nodes, func(node *outlastv1.Node) bool { return node.ConsumedCapacity != 0 }) {
			a.failf("no job runs, and the nodes are %v", nodes)
		}
	}
	if !eventually(patience, func() bool { return a.redis.Keys() == 0 }) {
		a.failf("Redis still has %v", a.redis.Do("KEYS", "*").Val())
	}
}
