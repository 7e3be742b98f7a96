package network

import (
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

// Slowness is how a way carries each of its connections. The zero value is as fast as loopback.
type Slowness struct {
	Delay time.Duration
	// BytesPerSecond is no limit if it is 0.
	BytesPerSecond int
}

// freeAfter returns when a way that is free at the given time will have carried so many bytes more.
func (s Slowness) freeAfter(freeAt time.Time, bytes int) time.Time {
	if s.BytesPerSecond == 0 {
		return time.Time{}
	}
	// A late wake-up is made up for, but an idle time is not.
	if earliest := time.Now().Add(-50 * time.Millisecond); freeAt.Before(earliest) {
		freeAt = earliest
	}
	return freeAt.Add(time.Duration(bytes) * time.Second / time.Duration(s.BytesPerSecond))
}

// Slow slows the links of a member to all others, both ways.
func (n *Network) Slow(m *harness.Member, slowness Slowness) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, other := range Others(n.members, m) {
		n.slowed[way{m, other}] = slowness
		n.slowed[way{other, m}] = slowness
	}
}

func (n *Network) slownessOf(w way) Slowness {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.slowed[w]
}

// Port is one of a member's ports, as its distance from the client port.
type Port int

// The ports between members.
const (
	QuorumPort Port = iota + 1
	ElectionPort
)

// Block is what becomes of a new connection to a blocked port.
type Block int

// A relay has accepted a connection before it can block it. So Refuse resets it, and Drop never answers.
const (
	Refuse Block = iota + 1
	Drop
)

// BlockPort keeps all others from opening a connection to one port of a member, which can still dial out.
func (n *Network) BlockPort(m *harness.Member, port Port, block Block) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.blocked[m.Port+int(port)] = block
}

func (n *Network) blockOf(port int) Block {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.blocked[port]
}
