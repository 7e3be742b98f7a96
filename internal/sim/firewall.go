package sim

import (
	"time"
)

// This file has the faults that keep some members from reaching one of a member's ports, while it can still dial out.

const electionPortNumber = 3888

// blocking is how a blocked port treats a caller.
type blocking int

const (
	refuses blocking = iota
	drops
	// swallows is a proxy that accepts the connection, and passes nothing on.
	swallows
)

// door is one member's way to one port of another.
type door struct {
	from, to place
	port     int
}

type block struct {
	how   blocking
	until time.Duration
}

// dialPort is dial for a port that may be blocked. Connections that are open already stay.
func dialPort[T any](p *process, to *member, port int, accept func(*process, *socket[T]) bool, done func(*socket[T])) {
	way := door{p.endpoint.place, to.place(), port}
	switch b := p.blocks[way]; {
	case p.now >= b.until:
	case b.how == drops:
		p.dropDial(way, p.now+dialTimeout, func() { done(nil) })
		return
	default:
		accept = func(*process, *socket[T]) bool { return b.how == swallows }
	}
	dial(p.world, &p.endpoint, to, dialTimeout, accept, done)
}

// dropDial fails a dial at its deadline, or when the block is over.
func (p *process) dropDial(way door, deadline time.Duration, fail func()) {
	p.later(min(p.blocks[way].until, deadline)-p.now, func() {
		if p.now < min(p.blocks[way].until, deadline) {
			p.dropDial(way, deadline, fail)
		} else {
			fail()
		}
	})
}

// portBlock returns a fault that blocks the port for the callers, in the same way each time.
func (m *member) portBlock(port int, callers []*member) func(until time.Duration) {
	how := pick(&m.agenda, refuses, drops, swallows)
	if port == electionPortNumber && how == swallows {
		how = drops // The simulated port does not give up on a silent connection, as the real one does.
	}
	return func(until time.Duration) {
		for _, caller := range callers {
			m.blocks[door{caller.place(), m.place(), port}] = block{how, until}
		}
	}
}

// allOrSome returns all members half of the time.
func (w *world) allOrSome() (chosen []*member) {
	all := w.oneIn(2)
	for _, m := range w.members {
		if all || w.oneIn(2) {
			chosen = append(chosen, m)
		}
	}
	return chosen
}

func (p *process) blockQuorumPort(until time.Duration) bool {
	p.portBlock(quorumPort, p.allOrSome())(until)
	return true
}

func (p *process) blockElectionPort(until time.Duration) bool {
	p.portBlock(electionPortNumber, p.allOrSome())(until)
	return true
}
