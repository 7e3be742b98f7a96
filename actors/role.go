package actors

import (
	"context"
	"fmt"
	"net"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/internal/zab"
	"github.com/troupe/troupe/netio"
)

// What a role is sent, besides by its peers and the journal.
type (
	requests []zab.Request
	touches  []zab.Touch
	// learnerArrived is a connection to the quorum port.
	learnerArrived struct{ socket net.Conn }
	// abandon ends a role from outside.
	abandon struct{ cause error }
)

// mode is a role's name, as srvr shows it.
type mode string

const (
	modeStandalone mode = "standalone"
	modeLeader     mode = "leader"
	modeFollower   mode = "follower"
	modeReadOnly   mode = "read-only"
)

// role is what the proposer, the follower and the read-only role share: it feeds a Zab core, and is that core's host.
type role struct {
	member  *Member
	replica *zab.Replica
	mode    mode
	// ctx ends with the role, and takes its links with it.
	ctx    context.Context
	cancel context.CancelFunc

	self *actor.PID
	core zab.Role
	// replicator is the same core, unless the role is read-only and has neither links nor writes.
	replicator zab.Replicator
	peers      map[zab.LinkID]*peer
	flusher
	ended bool
}

func (m *Member) newRole(replica *zab.Replica, mode mode) *role {
	r := &role{member: m, replica: replica, mode: mode, peers: map[zab.LinkID]*peer{}}
	r.ctx, r.cancel = context.WithCancel(m.ctx)
	return r
}

func (r *role) receive(ctx actor.Context) {
	if r.ended || r.core == nil {
		return
	}
	now := r.member.now()
	switch message := ctx.Message().(type) {
	case flush:
		r.pending = false
		r.core.Flush(now)
		return
	case requests:
		r.core.Submit(now, message)
	case burst:
		r.replicator.Receive(now, message.from.link, message.packets)
	case durable:
		r.replicator.Durable(now, message.writes)
	case touches:
		r.core.Touch(now, message)
	case pulse:
		r.core.Tick(now)
	case linkLost:
		r.replicator.LinkLost(now, message.from.link, message.cause)
	case abandon:
		r.End(message.cause)
	default:
		return
	}
	r.request(ctx)
}

func (r *role) Send(link zab.LinkID, message zab.Message) { r.peers[link].send(message) }

func (r *role) Drop(link zab.LinkID, cause error) {
	r.member.log.Info().Err(cause).Stringer("from", r.peers[link].socket.RemoteAddr()).Msg("link to a follower closed")
	r.peers[link].close()
	delete(r.peers, link)
}

func (r *role) Write(w zab.Write) { r.member.root.Send(r.member.journal, record{w, r.self}) }

// serving tells the elector that the role has caught up.
type serving struct{ epoch wire.Epoch }

func (r *role) Serve(view *tree.View, epoch wire.Epoch) {
	m := r.member
	m.announce(func(l *loop) { l.serve(service{r.self, r.mode, epoch}, view) })
	if r.mode != modeReadOnly {
		m.root.Send(m.elector, serving{epoch})
		m.noteServed()
	}
	m.log.Info().Str("mode", string(r.mode)).Int64("epoch", int64(epoch)).Stringer("zxid", view.Zxid()).
		Stringer("address", m.listeners.Client.Addr()).Msg("serving clients")
}

func (r *role) Publish(steps []zab.Step) { r.member.announce(func(l *loop) { l.advance(steps) }) }

func (r *role) Note(text string) { r.member.log.Info().Msg(text) }

func (r *role) Warn(err error) { r.member.log.Warn().Msg(err.Error()) }

func (r *role) End(cause error) {
	r.ended = true
	r.cancel()
	r.member.announce(func(l *loop) { l.halt(errNotServing) })
	r.member.root.Send(r.member.journal, roleEnded{cause: fmt.Errorf("%s mode ends: %w", r.mode, cause)})
}

// proposer is the role of a leader. The order of its mailbox is the order of all writes, and it
// counts the ACKs as they come out of it.
type proposer struct {
	*role
	leader   *zab.Leader
	lastLink zab.LinkID
}

func (p *proposer) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		p.self = ctx.Self()
		p.leader = zab.NewLeader(p.replica, p, p.member.now())
		p.core, p.replicator = p.leader, p.leader
	case learnerArrived:
		// Once the role has ended its context has too, and the peer closes the socket.
		p.lastLink++
		p.peers[p.lastLink] = p.member.startPeer(p.ctx, p.self, p.lastLink, message.socket, false)
		p.leader.Accept(p.member.now(), p.lastLink)
	case burst:
		<-message.from.unread
	}
	p.receive(ctx)
}

// follower is the role of every other member.
type follower struct {
	*role
	leaderAddress string
	follower      *zab.Follower
	// withheld counts the bursts that we have not let go of, to stop reading while the disk is behind.
	withheld int
}

func (f *follower) Receive(ctx actor.Context) {
	switch message := ctx.Message().(type) {
	case *actor.Started:
		f.self = ctx.Self()
		socket, err := netio.Dial(f.ctx, f.leaderAddress)
		if err != nil {
			f.End(err)
			return
		}
		f.peers[zab.LeaderLink] = f.member.startPeer(f.ctx, f.self, zab.LeaderLink, socket, true)
		f.follower = zab.NewFollower(f.replica, f, f.member.now())
		f.core, f.replicator = f.follower, f.follower
	case snapshotRead:
		if !f.ended {
			f.follower.ReceiveSnapshot(f.member.now(), message.tree)
		}
	case burst:
		f.withheld++
	}
	// An ended role has handed the replica on.
	for f.receive(ctx); !f.ended && f.withheld > 0 && !f.replica.Congested(); f.withheld-- {
		<-f.peers[zab.LeaderLink].unread
	}
}

// reader is the role of a member that has no quorum and is allowed to serve reads all the same.
type reader struct{ *role }

func (r reader) Receive(ctx actor.Context) {
	if _, started := ctx.Message().(*actor.Started); started {
		r.self = ctx.Self()
		r.core = zab.NewReadOnly(r.replica, r)
	}
	r.receive(ctx)
}
