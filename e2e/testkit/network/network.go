// Package network puts relays between the members of an ensemble, so that a test can cut or slow their links
// and block their ports without root. It is not offered to other programs.
//
// A cut is silent, like a pulled cable: what is sent waits, a close included, and arrives when the link
// is healed. Clients reach every member all along. Only troupe members can be cut off, since Java calls
// a peer back at the address that the peer announces, which is not the relay's.
package network

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

// way is one direction of the link between two members.
type way struct{ from, to *harness.Member }

// Network carries all traffic between the members of an ensemble.
type Network struct {
	members []*harness.Member
	workers sync.WaitGroup

	mu sync.Mutex
	// healed has a channel for each way that is cut, which is closed when it no longer is.
	healed map[way]chan struct{}
	calls  map[*call]struct{}
	slowed map[way]Slowness
	// blocked has the members' own port numbers.
	blocked map[int]Block
}

// New rewrites the zoo.cfg of each member, so that it knows the others only by relays of its own.
// Call it before they start.
func New(t testing.TB, e *harness.Ensemble) *Network {
	t.Helper()
	n := &Network{members: e.Members, healed: map[way]chan struct{}{}, calls: map[*call]struct{}{}, slowed: map[way]Slowness{}, blocked: map[int]Block{}}
	t.Cleanup(n.workers.Wait)
	for _, from := range e.Members {
		text, err := os.ReadFile(from.ConfigPath)
		harness.Check(t, err)
		config := string(text)
		for _, to := range e.Members {
			if to != from {
				quorum, election := to.Port+int(QuorumPort), to.Port+int(ElectionPort)
				config = strings.ReplaceAll(config, fmt.Sprintf(":%d:%d", quorum, election),
					fmt.Sprintf(":%d:%d", n.relay(t, way{from, to}, quorum), n.relay(t, way{from, to}, election)))
			}
		}
		harness.Check(t, os.WriteFile(from.ConfigPath, []byte(config), 0o600))
	}
	return n
}

// relay returns a port whose connections go on to the target port.
func (n *Network) relay(t testing.TB, w way, target int) int {
	t.Helper()
	listener, err := net.Listen("tcp", harness.Address(0))
	harness.Check(t, err)
	context.AfterFunc(t.Context(), func() { listener.Close() })
	n.workers.Go(func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			n.workers.Go(func() { n.carry(t.Context(), w, caller, target) })
		}
	})
	return listener.Addr().(*net.TCPAddr).Port
}

// CutOneWay holds back what one member sends to another.
func (n *Network) CutOneWay(from, to *harness.Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if w := (way{from, to}); n.healed[w] == nil {
		n.healed[w] = make(chan struct{})
	}
}

// Cut cuts the link between two members both ways.
func (n *Network) Cut(a, b *harness.Member) {
	n.CutOneWay(a, b)
	n.CutOneWay(b, a)
}

// Isolate cuts some members off from all others.
func (n *Network) Isolate(side ...*harness.Member) {
	for _, outside := range Others(n.members, side...) {
		for _, inside := range side {
			n.Cut(inside, outside)
		}
	}
}

// Mute holds back all that a member sends.
func (n *Network) Mute(m *harness.Member) {
	for _, other := range Others(n.members, m) {
		n.CutOneWay(m, other)
	}
}

// Deafen holds back all that is sent to a member.
func (n *Network) Deafen(m *harness.Member) {
	for _, other := range Others(n.members, m) {
		n.CutOneWay(other, m)
	}
}

// Heal ends all cuts, slowness and blocks.
func (n *Network) Heal() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, healed := range n.healed {
		close(healed)
	}
	clear(n.healed)
	clear(n.slowed)
	clear(n.blocked)
}

// Reset closes a member's connections to the others at both ends, and drops what is on its way.
func (n *Network) Reset(m *harness.Member) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.calls {
		if c.from == m || c.to == m {
			c.end()
		}
	}
}

// Others returns the members but for some.
func Others(members []*harness.Member, but ...*harness.Member) []*harness.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m *harness.Member) bool { return slices.Contains(but, m) })
}
