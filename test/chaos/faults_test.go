package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

// maxOverlap is how many faults may be at work at once.
const maxOverlap = 5

// A fault does its harm, and returns when it has undone it.
type fault struct {
	name   string
	weight int
	// It lasts from least to most seconds.
	least, most float64
	strike      func(*blow)
}

// Faults that stall everything for seconds are rare, or the others would find nothing in motion.
var faults = []fault{
	{"kill a replica", 88, 0, 3, onPart(anyReplica, kill)},
	{"kill an agent", 28, 0, 3, onPart(anyAgent, kill)},
	{"kill the leader", 6, 0, 5, onPart(theLeader, kill)},
	{"kill a whole service", 12, 0, 3, killService},
	{"freeze a replica", 32, 0.2, 7, onPart(anyReplica, freeze)},
	{"freeze an agent", 12, 0.2, 7, onPart(anyAgent, freeze)},
	{"freeze the leader until it is deposed", 5, 5, 8, onPart(theLeader, freeze)},
	{"restart a service in turn", 24, 0, 0, rollService},

	{"cut a replica from NATS", 40, 0, 0, onLink(anyReplica, cut)},
	{"cut an agent from the gateway", 28, 0, 0, onLink(anyAgent, cut)},
	{"cut the clients from the gateway", 12, 0, 0, onLink(theClients, cut)},
	{"delay a replica's traffic", 20, 0.2, 7, onLink(anyReplica, delay)},
	{"delay an agent's traffic", 12, 0.2, 7, onLink(anyAgent, delay)},
	{"delay the leader's writes until it is deposed", 4, 5, 8, onLink(theLeader, delayRequests)},
	{"lose the answers to a replica", 16, 0.2, 3, onLink(anyReplica, loseAnswers)},
	{"lose the answers to an agent", 16, 0.2, 3, onLink(anyAgent, loseAnswers)},
	{"lose the answers to the clients", 8, 0.2, 2, onLink(theClients, loseAnswers)},
	{"strand a replica's connection", 4, 0, 0, onLink(anyReplica, strand)},
	{"strand an agent's connection", 2, 0, 0, onLink(anyAgent, strand)},

	{"flush Redis", 20, 0, 0, flushRedis},
	{"restart Redis from an old dump", 6, 0, 2, rewindRedis},
	{"freeze Redis", 3, 0.2, 4, freezeRedis},
	{"drain a node", 8, 0, 3, drainNode},
	{"drain a node while its claims are delayed", 20, 0.5, 2, overtakeClaims},

	{"kill a NATS server", 3, 0, 5, func(b *blow) { b.killNATS(b.random.IntN(natsServers)) }},
	{"kill the journal's NATS leader", 2, 0, 5, func(b *blow) { b.killNATS(b.streamLeader("OUTLAST_JOURNAL")) }},
	{"kill the events' NATS leader", 1, 0, 5, func(b *blow) { b.killNATS(b.streamLeader("OUTLAST_EVENTS")) }},
	{"kill the parcels' NATS leader", 1, 0, 5, func(b *blow) { b.killNATS(b.streamLeader("OUTLAST_PARCELS")) }},
	{"kill all NATS servers", 1, 0, 5, func(b *blow) { b.killNATS(0, 1, 2) }},
	{"freeze a NATS server", 2, 0.5, 8, func(b *blow) { b.freezeNATS(b.random.IntN(natsServers)) }},
	{"freeze the journal's NATS leader", 1, 5, 12, func(b *blow) { b.freezeNATS(b.streamLeader("OUTLAST_JOURNAL")) }},
	{"cut off a NATS server", 1, 0.5, 8, func(b *blow) { b.isolateNATS(b.random.IntN(natsServers)) }},
	{"cut off the journal's NATS leader", 1, 5, 12, func(b *blow) { b.isolateNATS(b.streamLeader("OUTLAST_JOURNAL")) }},
}

// A blow is one fault of the schedule. It draws from a source of its own, so its choices depend on
// the seed alone.
type blow struct {
	*site
	random *rand.Rand
	lasts  time.Duration
	// hit logs what the fault has chosen, as it begins.
	hit func(target string)
}

// inflict starts faults, about one in each gap, until there were enough. It returns how many of each
// there were, once all are undone.
func (s *site) inflict(faults []fault, random *rand.Rand, gap time.Duration, enough func(faults int) bool) map[string]int {
	log, err := os.Create(s.path("logs/faults"))
	require.NoError(s.t, err)
	defer log.Close()
	var striking sync.WaitGroup
	defer striking.Wait()
	room, counts := make(chan struct{}, maxOverlap), map[string]int{}
	for n := 0; !enough(n); n++ {
		time.Sleep(between(random, 0, 2*gap))
		f := pick(random, faults, func(f fault) int { return f.weight })
		b := &blow{site: s, lasts: between(random, seconds(f.least), seconds(f.most)), random: rand.New(rand.NewPCG(random.Uint64(), 0))}
		b.hit = func(target string) {
			fmt.Fprintf(log, "%s %d %s: %s, %v\n", time.Now().Format(clock), n, f.name, target, b.lasts.Round(time.Millisecond))
		}
		counts[f.name]++
		room <- struct{}{}
		striking.Go(func() {
			defer func() { <-room }()
			f.strike(b)
		})
	}
	return counts
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

func oneOf[T any](b *blow, choices []T) T { return choices[b.random.IntN(len(choices))] }

func anyReplica(b *blow) *part { return oneOf(b, b.of(services...)) }
func anyAgent(b *blow) *part   { return oneOf(b, b.of("agent")) }
func theLeader(b *blow) *part  { return b.leader() }
func theClients(b *blow) *part { return &part{link: b.clients.link} }

func onPart(choose func(*blow) *part, harm func(*blow, *part)) func(*blow) {
	return func(b *blow) { b.harm(choose(b), harm) }
}

func (b *blow) harm(p *part, harm func(*blow, *part)) {
	p.Lock()
	defer p.Unlock()
	b.hit(p.name)
	harm(b, p)
}

func onLink(choose func(*blow) *part, harm func(*blow, *link)) func(*blow) {
	return func(b *blow) {
		l := choose(b).link
		l.Lock()
		defer l.Unlock()
		b.hit(l.name)
		harm(b, l)
	}
}

func kill(b *blow, p *part) {
	p.end(syscall.SIGKILL)
	time.Sleep(b.lasts)
	p.start()
}

func freeze(b *blow, p *part) {
	p.signal(syscall.SIGSTOP)
	time.Sleep(b.lasts)
	p.signal(syscall.SIGCONT)
}

func killService(b *blow) {
	var killing sync.WaitGroup
	for _, p := range b.of(oneOf(b, services)) {
		killing.Go(func() { b.harm(p, kill) })
	}
	killing.Wait()
}

func rollService(b *blow) {
	for _, p := range b.of(oneOf(b, append([]string{"agent"}, services...))) {
		b.harm(p, func(_ *blow, p *part) {
			p.end(syscall.SIGTERM)
			p.start()
			// Other faults may keep it from serving, and the roll goes on regardless.
			eventually(3*time.Second, p.serves)
		})
	}
}

func cut(_ *blow, l *link)    { l.cut() }
func strand(_ *blow, l *link) { l.strand() }

func delay(b *blow, l *link) {
	defer l.hold(outward, inward)()
	time.Sleep(b.lasts)
}

func delayRequests(b *blow, l *link) {
	defer l.hold(outward)()
	time.Sleep(b.lasts)
}

// loseAnswers lets requests take effect without their sender learning of it.
func loseAnswers(b *blow, l *link) {
	defer l.hold(inward)()
	time.Sleep(b.lasts)
	l.cut()
}

// killNATS takes the servers in ascending order.
func (b *blow) killNATS(servers ...int) {
	for _, i := range servers {
		b.natsLocks[i].Lock()
		defer b.natsLocks[i].Unlock()
	}
	b.hit(fmt.Sprint("nats ", servers))
	for _, i := range servers {
		b.nats.Kill(i)
	}
	time.Sleep(b.lasts)
	for _, i := range servers {
		b.nats.Restart(i)
	}
}

func (b *blow) freezeNATS(i int) {
	b.natsLocks[i].Lock()
	defer b.natsLocks[i].Unlock()
	b.hit(fmt.Sprint("nats ", i))
	b.nats.Signal(i, syscall.SIGSTOP)
	time.Sleep(b.lasts)
	b.nats.Signal(i, syscall.SIGCONT)
}

// isolateNATS parts a server from the other two, and leaves it its clients.
func (b *blow) isolateNATS(i int) {
	for other, route := range b.routes {
		if other != i {
			route.Lock()
			defer route.Unlock()
			defer route.hold(outward, inward)()
			if b.random.IntN(2) == 0 {
				defer route.cut()
			}
		}
	}
	b.hit(fmt.Sprint("nats ", i))
	time.Sleep(b.lasts)
}

// streamLeader returns any server while the stream has no leader.
func (b *blow) streamLeader(name string) int {
	ctx, cancel := context.WithTimeout(b.ctx, time.Second)
	defer cancel()
	if conn, err := nats.Connect(b.nats.URL()); err == nil {
		defer conn.Close()
		js, _ := jetstream.New(conn)
		if stream, err := js.Stream(ctx, name); err == nil {
			if leader, err := strconv.Atoi(stream.CachedInfo().Cluster.Leader); err == nil {
				return leader
			}
		}
	}
	return b.random.IntN(natsServers)
}
