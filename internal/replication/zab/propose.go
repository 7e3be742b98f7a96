package zab

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// This file turns requests into the transactions of the next batch, like ZooKeeper's PrepRequestProcessor.
// broadcast.go then sends and commits that batch.

// Submit implements Role.
func (l *Leader) Submit(now Now, requests []Request) {
	self := l.settings.Self
	for i := 0; i < len(requests) && l.phase == established; i++ {
		r := l.locals.closeAsSync(&requests[i])
		isDone := l.locals.openOrResume(now.Elapsed, r)
		if isDone {
			l.head.result(r.Conn, wire.OK, nil)
			continue
		}
		switch r.Op {
		case wire.OpSync:
			l.inFlight.add(r)
			l.batches.requireQuorum()
			l.head.result(r.Conn, wire.OK, nil)
		case OpResume:
			code := l.resume(now, self, feedsNobody, r.Session, decodeTimeout(r.Body))
			l.head.result(r.Conn, code, nil)
		default:
			upgrade := l.locals.upgrade(r)
			if upgrade != nil {
				l.propose(now, self, 0, upgrade)
			}
			l.propose(now, self, 0, r)
		}
	}
}

// decodeTimeout reads the body of a createSession or an OpResume.
func decodeTimeout(body []byte) wire.Millis {
	d := wire.NewDecoder(body)
	return wire.Millis(d.Int())
}

// deleteRootBody is the body of a delete that always fails, for use as a dummy write.
func deleteRootBody() []byte { return wire.AppendInt(wire.AppendString(nil, "/"), wire.AnyVersion) }

// onRequest takes a write or a sync that a learner has forwarded.
func (l *Leader) onRequest(now Now, f *learner, p *wire.Packet) error {
	d := wire.NewDecoder(p.Data)
	session, cxid, op := wire.SessionID(d.Long()), wire.Xid(d.Int()), wire.Op(d.Int())
	switch {
	case d.Err() != nil:
		return d.Err()
	case op == wire.OpSync:
		l.batches.deferReply(deferredReply{f.link, l.proposed, packet(wire.PacketSync, 0, nil)})
		l.batches.requireQuorum()
		return nil
	case op == opMoved:
		// Propose a dummy delete with no member as its origin. It fails with SessionMoved, which is
		// the answer that the stale connection needs.
		l.propose(now, lease.NoMember, cxid, &Request{Session: session, Op: wire.OpDelete, Body: deleteRootBody()})
		return nil
	case op == wire.OpDeleteContainer:
		// A Java follower forwards this op from clients, but it skips every check. Make it one that is refused.
		op = wire.OpError
	case f.cannotAnswer(op, d.Rest()):
		op = wire.OpError
	}
	l.propose(now, f.id, cxid, &Request{Session: session, Op: op, Body: d.Rest(), Caller: p.Caller})
	return nil
}

// onRevalidate takes the resume of a session on a learner, or the learner's request for a renewal ack.
func (l *Leader) onRevalidate(now Now, f *learner, p *wire.Packet) error {
	d := wire.NewDecoder(p.Data)
	session, timeout := wire.SessionID(d.Long()), wire.Millis(d.Int())
	if d.Err() != nil {
		return d.Err()
	}
	if session == noSession && f.isTroupe {
		l.exchange.noteRenewal(f)
		l.heartbeats.oweAck(f.link, lease.RenewalAck{})
		return nil
	}
	if session != noSession {
		l.stats.counts.Revalidations++
	}
	// The reply waits behind the open proposals, so that the client finds the writes of its last connection
	// finished. A Java observer master matches replies by their order, so its renewal acks go this way too.
	code := l.resume(now, f.id, f.flags, session, timeout)
	l.batches.deferReply(deferredReply{f.link, l.proposed, revalidated(session, code == wire.OK)})
	return nil
}

// resume makes a member the owner of a session, and logs that if the client may have moved.
func (l *Leader) resume(now Now, member wire.ServerID, flags introFlags, session wire.SessionID, timeout wire.Millis) wire.Code {
	l.exchange.noteResume(now, session, member)
	wasHere := l.leases.IsOwner(session, l.settings.Self)
	// Behind an observer master, the client can move without a change of owner.
	stays := l.settings.Standalone || l.leases.IsOwner(session, member) && flags&feedsNobody != 0
	code := l.leases.Resume(now.Elapsed, session, timeout, member)
	l.batches.requireQuorum()
	if code != wire.OK || stays {
		return code
	}
	l.endIfOutOfZxids()
	if l.phase == established {
		l.proposeMove(now, session, wasHere)
	}
	return code
}

// proposeMove logs a client's move as a transaction that changes nothing, so that the member which the
// client has left learns of it under any later leader.
func (l *Leader) proposeMove(now Now, session wire.SessionID, wasHere bool) {
	l.proposed++
	move := wire.Mutation{Op: wire.OpError, Code: wire.SessionMoved}
	txn := move.Append(wire.TxnHeader{Session: session, Cxid: resumeCxid, Zxid: l.proposed, Time: now.Wall}.Append(nil, move.Op))
	l.batches.add(txn)
	l.head.draft.SetZxid(l.proposed)
	l.stats.noteProposal(l.head.draft, len(txn))
	if wasHere {
		l.head.movedAway(session)
	}
	l.head.resumedElsewhere(session)
}

func (l *Leader) endIfOutOfZxids() {
	if l.proposed.Counter() >= l.settings.lastCounter() {
		l.zxidsExhausted = true
		l.end(errors.New("the epoch has run out of zxids"))
	}
}

// propose adds a write to the next batch. from is the member whose client sent it, or lease.NoMember for
// the leader's own writes, such as an expiry. cxid is ignored for our own clients.
func (l *Leader) propose(now Now, from wire.ServerID, cxid wire.Xid, r *Request) {
	l.endIfOutOfZxids()
	switch refusal := l.refusalFor34(r); {
	case l.phase != established:
		if from == l.settings.Self {
			l.inFlight.add(r) // If it upgrades a local session, the next role must open that again.
		}
	case r.Op == wire.OpReconfig && refusal == wire.OK:
		l.proposeReconfig(now, from, cxid, r)
	default:
		var request tree.Request
		l.assignZxid(now, from, cxid, r, &request)
		l.checkSession(now, from, &request)
		request.Refusal = refusal
		l.prepare(from, r, &request)
		l.sealIfFull(now)
	}
}

// assignZxid fills in a blank request from r, under the next zxid. A request of our own clients is now in flight.
func (l *Leader) assignZxid(now Now, from wire.ServerID, cxid wire.Xid, r *Request, request *tree.Request) {
	if from == l.settings.Self {
		seq := l.inFlight.add(r)
		cxid = l.cxid(seq)
	}
	l.proposed++
	request.Session, request.Cxid, request.Zxid, request.Time = r.Session, cxid, l.proposed, now.Wall
	request.Op, request.Body, request.Caller = r.Op, r.Body, r.Caller
}

// checkSession opens or closes the session's lease, or for any other write records in the request
// whether the session may write through that member.
func (l *Leader) checkSession(now Now, from wire.ServerID, request *tree.Request) {
	switch request.Op {
	case wire.OpCreateSession:
		l.leases.Open(now.Elapsed, request.Session, decodeTimeout(request.Body), from)
	case wire.OpCloseSession:
		l.leases.Close(request.Session)
	case wire.OpDeleteContainer: // It has no session.
	default:
		request.Standing = l.leases.AdmitWrite(request.Session, from)
		if request.Standing == wire.SessionExpired && l.mayBeLocalSession(request.Session, from) {
			request.Standing = wire.OK
			request.Local = true
		}
	}
}

// mayBeLocalSession is for a session that has no lease. We cannot know a follower's local sessions, so we trust it.
func (l *Leader) mayBeLocalSession(session wire.SessionID, from wire.ServerID) bool {
	return l.locals.enabled && (from != l.settings.Self || l.locals.has(session))
}

// prepare applies the request to the head and adds its transaction to the next batch. A request that
// fails becomes an error transaction. Our own client gets the result when the batch commits.
func (l *Leader) prepare(from wire.ServerID, r *Request, request *tree.Request) {
	isOurs := from == l.settings.Self
	outcome := l.head.begin(isOurs, r.CutBefore)
	if len(request.Body) >= max(wire.LargeBytes, 8*len(request.Caller)) { // A forwarded one shares its array with the caller.
		l.head.draft.MayKeep(request.Body)
	}
	txnBytes := l.batches.prepare(l.head.draft, request, &l.rules, outcome)
	l.stats.noteProposal(l.head.draft, txnBytes)
	if isOurs {
		l.head.answer(r.Conn)
	}
}

// warnOfQuota logs a soft quota that a write has exceeded, at most once in ten seconds.
func (l *Leader) warnOfQuota(now Now) {
	if path := l.head.outcome.OverSoftQuota; path != "" && now.Elapsed >= l.nextQuotaWarning {
		l.host.Warn(fmt.Errorf("%q is over its soft quota", path))
		l.head.outcome.OverSoftQuota = ""
		l.nextQuotaWarning = now.Elapsed + 10*time.Second
	}
}
