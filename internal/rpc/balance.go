package rpc

import (
	"math/rand/v2"

	"google.golang.org/grpc/balancer"
	"google.golang.org/grpc/balancer/base"
)

// byShare is the policy that gives each replica its share of the calls.
const byShare = "outlast_by_share"

func init() {
	balancer.Register(base.NewBalancerBuilder(byShare, pickerBuilder{}, base.Config{HealthCheck: true}))
}

// peerKey finds an address's peer among its attributes.
type peerKey struct{}

type pickerBuilder struct{}

func (pickerBuilder) Build(info base.PickerBuildInfo) balancer.Picker {
	p := &picker{}
	for conn, ready := range info.ReadySCs {
		p.peer = ready.Address.Attributes.Value(peerKey{}).(*peer)
		p.ready = append(p.ready, choice{conn, ready.Address.Addr})
	}
	return p
}

type picker struct {
	peer  *peer
	ready []choice
}

type choice struct {
	conn    balancer.SubConn
	address string
}

// Pick takes a replica that has no share only if no other is ready.
func (p *picker) Pick(balancer.PickInfo) (balancer.PickResult, error) {
	if len(p.ready) == 0 {
		return balancer.PickResult{}, balancer.ErrNoSubConnAvailable
	}
	shares, picked, sum := *p.peer.shares.Load(), p.ready[rand.IntN(len(p.ready))], 0.0
	for _, c := range p.ready {
		if sum += shares[c.address]; rand.Float64()*sum < shares[c.address] {
			picked = c
		}
	}
	return balancer.PickResult{SubConn: picked.conn}, nil
}
