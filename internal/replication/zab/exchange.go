package zab

import (
	"slices"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// exchange carries questions to the other members, and their answers back. The links form a tree, so a question that each
// member passes to all its other neighbours reaches everyone once. Nothing here waits: an answer whose way back is gone is
// dropped, and the asker's host decides how long to wait for it.
type exchange struct {
	replica *Replica
	host    Host
	core    exchangeCore
	endings []*ending
}

// exchangeCore is what differs between the exchange of a leader and that of a follower.
type exchangeCore interface {
	// neighbours are the members that serve at the other end of a link. There are none unless this member serves too.
	neighbours() []neighbour
	// sendTo keeps the packet behind the requests that have been forwarded.
	sendTo(link LinkID, p *wire.Packet)
	sessionEnder
}

type neighbour struct {
	link LinkID
	// id is not known of an observer master that we follow.
	id         wire.ServerID
	canBeAsked bool
	// observers are those that it feeds.
	observers []fedObserver
}

func (x *exchange) receive(now Now, from LinkID, p *wire.Packet) error {
	if p.Type == wire.PacketAnswer {
		a, err := readAnswer(p.Data)
		if err == nil {
			x.sendBack(now, a)
		}
		return err
	}
	q, err := readQuestion(p.Data)
	if err == nil {
		q.route = append(q.route, from)
		x.take(now, q, from)
	}
	return err
}

// ask takes a question of this member.
func (x *exchange) ask(now Now, q Question) {
	q.asker = x.replica.settings.Self
	x.take(now, q, noLink)
}

func (x *exchange) take(now Now, q Question, from LinkID) {
	switch {
	case q.Topic != Expire:
		x.spread(q, from)
	case from != LeaderLink && x.canAsk(LeaderLink):
		x.core.sendTo(LeaderLink, q.packet())
	default:
		x.beginEnding(now, q)
	}
}

func (x *exchange) canAsk(link LinkID) bool {
	return slices.ContainsFunc(x.core.neighbours(), func(n neighbour) bool { return n.link == link && n.canBeAsked })
}

// spread passes a question on, and has this member's host answer it too.
func (x *exchange) spread(q Question, from LinkID) {
	self := x.replica.settings.Self
	q.reach = Reach{Hops: len(q.route)}
	for _, n := range x.core.neighbours() {
		switch {
		case n.link == from, q.To == self:
		case n.canBeAsked:
			q.reach.PassedOn++
			x.core.sendTo(n.link, q.packet())
		default:
			q.reach.IsCutOff = q.reach.IsCutOff || n.link == LeaderLink
			if n.id != Anyone {
				q.reach.Unable = append(q.reach.Unable, n.id)
			}
		}
	}
	if q.To != Anyone && q.To != self {
		return
	}
	if locals := &x.replica.locals; q.Topic == disconnectForEnding && locals.has(q.Session) {
		locals.leases.Close(q.Session)
		q.endedLocal = true
	}
	x.host.Asked(q)
}

// sendBack takes an answer one link closer to its asker.
func (x *exchange) sendBack(now Now, a Answer) {
	switch last := len(a.route) - 1; {
	case last >= 0:
		link := a.route[last]
		a.route = a.route[:last]
		if x.canAsk(link) {
			x.core.sendTo(link, a.packet())
		}
	case a.Topic == disconnectForEnding:
		x.noteDisconnected(now, &a)
	default:
		x.host.Answered(a)
	}
}

// Ask implements Replicator.
func (l *Leader) Ask(now Now, q Question) { l.exchange.ask(now, q) }

// Ask implements Replicator.
func (f *Follower) Ask(now Now, q Question) { f.exchange.ask(now, q) }

// Reply implements Replicator.
func (l *Leader) Reply(now Now, a Answer) { l.exchange.sendBack(now, l.withClosed(a)) }

// Reply implements Replicator.
func (f *Follower) Reply(now Now, a Answer) { f.exchange.sendBack(now, f.withClosed(a)) }

func (all learners) asNeighbours() (list []neighbour) {
	for _, f := range all {
		if f.stage == caughtUp {
			list = append(list, neighbour{f.link, f.id, f.flags.isCurrentRelease(), f.observers})
		}
	}
	return list
}

func (l *Leader) neighbours() []neighbour {
	if l.phase != established {
		return nil
	}
	return l.learners.asNeighbours()
}

func (f *Follower) neighbours() []neighbour {
	if f.phase != following {
		return nil
	}
	source := neighbour{link: LeaderLink, id: f.leader, canBeAsked: f.flags.isCurrentRelease()}
	if f.viaMaster() {
		source.id = Anyone
	}
	return append(f.master.observers.asNeighbours(), source)
}

func (l *Leader) sendTo(link LinkID, p *wire.Packet) { l.host.Send(link, packets(p.Append(nil))) }

func (f *Follower) sendTo(link LinkID, p *wire.Packet) {
	if link == LeaderLink {
		f.outbox.add(p)
	} else {
		f.host.Send(link, packets(p.Append(nil)))
	}
}

// View returns the tree as it was last published.
func (r *Replica) View() *tree.View { return r.view }
