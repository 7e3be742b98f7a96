// Package role has the actors that replicate: the proposer, the follower and the read-only reader, of
// which a member runs one at a time, and a peer for each link to another member. A role feeds its messages
// to a core of package zab, and carries out what that asks for. It must never wait for the journal, a link or an
// event loop, since those may be running it. The package is not offered to other programs.
package role

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
)

// role is what the proposer, the follower and the reader share.
type role struct {
	member    *env.Member
	directory *msg.Directory
	self      env.Ref
	mode      env.Mode
	replica   *zab.Replica
	members   membership.Config

	// core is nil until the role has started, and for a follower until it has connected.
	core zab.Role
	// replicator is the same core, unless the role is read-only and has neither links nor writes.
	replicator zab.Replicator
	flusher    env.Flusher
	held       heldMessages
	busy       busyClock
	writes     *writeQueue
	questions  questions

	peers    map[zab.LinkID]*peerHandle
	lastLink zab.LinkID
	// cancels give up what the role has asked of the network.
	cancels        []func()
	serving, ended bool
	// endCause is set from End until the replica is handed back.
	endCause error
}

// Spawn starts the actor of a role, which waits for msg.Start.
func Spawn(member *env.Member, directory *msg.Directory, assignment msg.Assignment) env.Ref {
	return member.Spawn(env.Role, func(self env.Ref) env.Actor {
		r := &role{
			member: member, directory: directory, self: self, mode: assignment.Mode, replica: assignment.Replica,
			members: assignment.Replica.Members().Active, peers: map[zab.LinkID]*peerHandle{}, lastLink: zab.LeaderLink,
			writes: newWriteQueue(member),
		}
		switch {
		case assignment.Mode.Leads():
			return &proposer{role: r}
		case assignment.Mode == env.ModeReadOnly:
			return &reader{role: r}
		}
		return &follower{role: r, leader: assignment.Leader, source: assignment.Source}
	})
}

// handle takes the messages that all roles treat alike.
func (r *role) handle(message any) {
	if _, isFlush := message.(env.Flush); !isFlush || r.writes.mayRelease() {
		r.held.sendAll()
	}
	switch message := message.(type) {
	case msg.Stop:
		r.self.Stop()
	case msg.GetStatus:
		message.ReplyTo.Send(r.status(message.With))
	case msg.Ask:
		r.ask(message)
	case msg.GetHistory:
		if !r.ended {
			r.directory.SendHistory(r.replica)
		}
	case msg.EnactRule:
		message.ReplyTo.Send(msg.Done{Err: r.enactRule(message.Rule)})
	case msg.Abandon:
		if !r.ended {
			r.End(message.Cause)
		}
	case msg.LearnerArrived:
		if r.ended {
			message.Link.Close()
		}
	}
	// An ended role has given the replica back.
	if !r.ended && r.core != nil {
		now := r.member.Now()
		r.busy.begin(now.Elapsed)
		r.writes.window.passTime(now.Elapsed, r.replica)
		r.callCore(now, message)
		r.busy.end()
	}
}

func (r *role) callCore(now zab.Now, message any) {
	switch message := message.(type) {
	case env.Flush:
		r.flusher.Arrived()
		r.submit(now, r.writes.release())
		if !r.ended {
			r.core.Flush(now)
		}
		r.held.sendAll()
		return
	case msg.Requests:
		r.submit(now, r.writes.add(message))
	case msg.WatchersBehind:
		r.writes.slow(now.Elapsed, message.Paths)
		if r.replicator != nil {
			r.replicator.SlowOthers(message.Paths)
		}
	case msg.Found:
		r.onFound(now, message)
	case msg.Packets:
		r.held.mayHold = r.mode.Leads()
		r.replicator.Receive(now, message.Link, message.Bytes)
		if learner := r.peers[message.Link]; learner != nil && message.Link != zab.LeaderLink {
			learner.link.Consumed()
		}
	case msg.Durable:
		r.held.mayHold = r.mode.Leads()
		r.replicator.Durable(now, message.Writes)
	case msg.Storing:
		r.replicator.Storing(now, message.WrittenBytes)
	case logRead:
		r.replicator.LogRead(now, message.link, message.piece, message.err)
	case written:
		r.replicator.Written(now, message.link)
	case lease.Renewal:
		r.core.Touch(now, message)
	case msg.Tick:
		r.reportFlows(now)
		r.submit(now, r.writes.tick(now.Elapsed))
		if !r.ended {
			r.core.Tick(now)
			r.tickQuestions(now)
		}
	case msg.LearnerArrived:
		r.lastLink++
		r.addPeer(r.lastLink, message.Link)
		r.replicator.Accept(now, r.lastLink)
	case msg.LinkLost:
		r.replicator.LinkLost(now, message.Link, message.Cause)
	case msg.TransferLeadership:
		r.replicator.HandOver(now, message.To)
	default:
		return
	}
	r.held.mayHold = false
	r.scheduleFlush()
}

func (r *role) submit(now zab.Now, requests []zab.Request) {
	if len(requests) > 0 {
		r.core.Submit(now, requests)
	}
}

func (r *role) scheduleFlush() { r.flusher.Schedule(r.self) }

func (r *role) addPeer(id zab.LinkID, link env.Link) {
	r.peers[id] = startPeer(r.member, r.self, &r.busy, id, link)
}

func (r *role) status(with report.Detail) msg.Status {
	if !r.serving || r.ended {
		return msg.Status{}
	}
	if with&report.ResetServer != 0 && r.mode != env.ModeReadOnly {
		r.replica.ResetCounts()
	}
	status := msg.Status{Mode: r.mode, Links: map[zab.LinkID]report.Link{}}
	now := r.member.Now()
	r.busy.begin(now.Elapsed) // Listing every session's expiry takes a while.
	status.Replication = r.core.(zab.Reporter).Status(now, with&report.WithExpiry != 0)
	r.busy.end()
	for id, peer := range r.peers {
		status.Links[id] = report.Link{Address: peer.link.RemoteAddress(), QueuedBytes: peer.queuedBytes.Load()}
	}
	return status
}
