package sim

import (
	"slices"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/wire"
)

const dialTimeout = 5 * time.Second

// electionPort stands for the sockets of election.Port: one connection to each peer, made when there is
// something to say, on which the newest notification is repeated.
type electionPort struct {
	*process
	elector env.Address
	links   [firstClientPlace]portLink
}

type portLink struct {
	// known says that a config has listed the peer, or that it has called.
	known, dialling bool
	newest          *election.Notification
	socket          *socket[election.Notification]
}

func newElectionPort(p *process, known membership.Known, elector env.Address) *electionPort {
	port := &electionPort{process: p, elector: elector}
	port.reconfigure(known)
	return port
}

func (p *electionPort) reconfigure(known membership.Known) {
	for _, m := range slices.Concat(known.Active.Members, known.Newest().Members) {
		p.links[m.ID].known = true
	}
}

func (p *electionPort) send(to wire.ServerID, n election.Notification) {
	l := &p.links[to]
	if n.State == election.Looking && !p.isForeign {
		p.checker.Votes(p.id, n.Zxid)
	}
	if !l.known {
		return
	}
	l.newest = &n
	if l.socket != nil {
		l.socket.send(n)
	} else {
		p.call(to)
	}
}

// call makes the connection if our id is the higher, and otherwise asks the peer to.
func (p *electionPort) call(to wire.ServerID) {
	l := &p.links[to]
	if l.dialling {
		return
	}
	l.dialling = true
	dialPort(p.process, p.world.member(to), electionPortNumber, func(peer *process, s *socket[election.Notification]) bool {
		port := peer.ports.election
		if port == nil {
			return false
		}
		p.whenRunning(&peer.endpoint, func() { port.onCall(p.id, s) })
		return true
	}, func(s *socket[election.Notification]) {
		l.dialling = false
		if s != nil && p.id > to {
			p.adopt(to, s)
		} else if s != nil {
			s.close()
		}
	})
}

func (p *electionPort) onCall(from wire.ServerID, s *socket[election.Notification]) {
	p.links[from].known = true
	if from > p.id {
		p.adopt(from, s)
		return
	}
	s.close()
	p.hangUp(from)
	p.call(from)
}

func (p *electionPort) hangUp(peer wire.ServerID) {
	if l := &p.links[peer]; l.socket != nil {
		l.socket.close()
		l.socket = nil
	}
}

func (p *electionPort) adopt(peer wire.ServerID, s *socket[election.Notification]) {
	p.hangUp(peer)
	l := &p.links[peer]
	l.socket = s
	if l.newest != nil {
		s.send(*l.newest)
	}
	s.listen(func(n election.Notification) { p.deliver(peer, n) }, func(error) { l.socket = nil })
}

func (p *electionPort) deliver(from wire.ServerID, n election.Notification) {
	if p.trace != nil {
		p.say("%d hears from %d: %s", p.id, from, describeVote(n))
	}
	if n.State == election.Looking && !p.isForeign {
		p.checker.HearsLooking(p.id, from, n.Alone || n.Epoch == 0 && n.Zxid > 0)
	}
	p.elector.Send(msg.Vote{From: from, Notification: n})
}
