package sim

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/wire"
)

const (
	quorumPort         = 2888
	observerMasterPort = 2889
)

// memberPorts implements env.Network for one process.
type memberPorts struct {
	*process
	election *electionPort
	// listeners has who takes the connections to each open port.
	listeners map[int]*listener
}

// listener passes on the links to one port.
type listener struct {
	to    env.Address
	links []*link
}

func newMemberPorts(p *process) *memberPorts {
	return &memberPorts{process: p, listeners: map[int]*listener{}}
}

func (n *memberPorts) Listen(elector env.Address) {
	n.election = newElectionPort(n.process, n.known, elector)
	n.listeners[quorumPort] = &listener{to: elector}
}

func (n *memberPorts) Reachable() bool { return true }

func (n *memberPorts) SendVote(to wire.ServerID, vote election.Notification) {
	n.election.send(to, vote)
}

func (n *memberPorts) Reconfigure(known membership.Known) {
	n.election.reconfigure(known)
	n.ambush(n.member)
}

func (n *memberPorts) Guard(identity.Ensemble) {}

func (n *memberPorts) ClientAddress() string { return fmt.Sprintf("m%d:2181", n.id) }

func (n *memberPorts) ListenForObservers(self membership.Member, to env.Address) (cancel func()) {
	port := &listener{to: to}
	n.listeners[self.QuorumPort] = port
	return func() {
		delete(n.listeners, self.QuorumPort)
		for _, l := range port.links {
			l.Close()
		}
	}
}

func (n *memberPorts) accept(port int, s *socket[segment]) bool {
	listener := n.listeners[port]
	if listener == nil {
		return false
	}
	l := n.newLink(s)
	listener.links = append(listener.links, l)
	listener.to.Send(msg.LearnerArrived{Link: l})
	return true
}

func (n *memberPorts) Dial(address string, replyTo env.Address) (cancel func()) {
	attempt := &dialAttempt{process: n.process, replyTo: replyTo, began: n.now}
	var id wire.ServerID
	_, err := fmt.Sscanf(address, "m%d:%d", &id, &attempt.port)
	if err != nil || n.now < n.namesFailUntil {
		replyTo.Send(msg.Dialed{Err: &net.DNSError{Name: address, Err: "no such host"}})
		return func() {}
	}
	if attempt.port == observerMasterPort {
		n.checker.Relayed(n.id)
	}
	attempt.to = n.world.member(id)
	attempt.try()
	return attempt.cancel
}

// dialAttempt connects as netio.Links.Dial does, which tries again for a while.
type dialAttempt struct {
	process   *process
	to        *member
	port      int
	replyTo   env.Address
	began     time.Duration
	link      *link
	cancelled bool
}

var errUnreachable = errors.New("cannot connect")

func (a *dialAttempt) try() {
	accept := func(far *process, s *socket[segment]) bool { return far.ports.accept(a.port, s) }
	dialPort(a.process, a.to, a.port, accept, a.done)
}

func (a *dialAttempt) done(s *socket[segment]) {
	const retryFor, pause = 600 * time.Millisecond, 50 * time.Millisecond
	p := a.process
	switch {
	case a.cancelled && s != nil:
		s.close()
	case a.cancelled:
	case s != nil:
		a.link = p.newLink(s)
		a.link.catchingUp = true
		p.leaderLink = a.link
		a.replyTo.Send(msg.Dialed{Link: a.link})
	case p.now > a.began+retryFor:
		a.replyTo.Send(msg.Dialed{Err: errUnreachable})
	default:
		p.later(pause, a.try)
	}
}

func (a *dialAttempt) cancel() {
	a.cancelled = true
	if a.link != nil {
		a.link.Close()
	}
}
