package zab

import (
	"bytes"

	"github.com/troupe/troupe/internal/wire"
)

// This file forwards a follower's requests to the leader, and matches the leader's SYNC and REVALIDATE replies
// to them. A write has no reply: its result comes from its transaction (inflight.go).

// requester waits for the leader's reply to a sync or a resume. It is a client connection of ours, or if
// link is set an observer that we feed. With neither it is the follower itself.
type requester struct {
	conn ConnID
	link LinkID
	// seq is set for a sync of this member, and session for a resume.
	seq     requestSeq
	session wire.SessionID
}

// requesterQueue matches one kind of reply to its requesters. Replies name no connection, but come in order.
type requesterQueue []requester

func (q *requesterQueue) push(r requester) { *q = append(*q, r) }

func (q *requesterQueue) pop() (requester, error) {
	if len(*q) == 0 {
		return requester{}, errOutOfTurn
	}
	first := (*q)[0]
	*q = (*q)[1:]
	return first, nil
}

// heldResumes are the resumes that wait, in order, for a sync that the follower has sent.
type heldResumes []heldResume

type heldResume struct {
	request Request
	sync    requestSeq
}

func (h *heldResumes) hold(r *Request, sync requestSeq) {
	*h = append(*h, heldResume{Request{Conn: r.Conn, Session: r.Session, Op: OpResume, Body: bytes.Clone(r.Body)}, sync})
}

// release removes and returns the resumes whose syncs have been answered.
func (h *heldResumes) release(requests *inFlight) []heldResume {
	held := *h
	count := 0
	for count < len(held) && requests.awaits(held[count].sync) == nil {
		count++
	}
	*h = held[count:]
	return held[:count]
}

// Submit implements Role.
func (f *Follower) Submit(now Now, requests []Request) {
	for i := 0; i < len(requests) && f.phase == following; i++ {
		r := f.locals.closeAsSync(&requests[i])
		isDone := f.locals.openOrResume(now.Elapsed, r)
		if isDone {
			f.builder.result(r.Conn, wire.OK, nil)
			continue
		}
		upgrade := f.locals.upgrade(r)
		if upgrade != nil {
			f.forward(upgrade)
		}
		if r.Op == OpResume {
			f.exchange.noteResume(now, r.Session, f.settings.Self)
		}
		if r.Op == OpResume && f.flags&logsResumes == 0 && f.inFlight.hasWriteOf(r.Session) {
			f.holdResume(r)
			continue
		}
		f.forward(f.screen(r))
	}
}

// screen returns r, or if the leader must not get it a dummy write that fails, so that the refusal keeps its place in the order.
func (f *Follower) screen(r *Request) *Request {
	var code wire.Code
	switch {
	case f.losesWrite(r):
		code = Lost
	case f.outlivesItsSession(r):
		code = wire.SessionExpired
	default:
		code = f.refusalUnderJava(r.Op, r.Body, r.Caller)
	}
	if code == wire.OK {
		return r
	}
	refused := *r
	refused.Op = wire.OpDelete
	refused.Body = deleteRootBody()
	refused.refusal = code
	return &refused
}

// holdResume delays a resume until the writes of the session's earlier connection to us are answered.
//
// A Java leader would handle the resume first, which makes us the session's owner again. If the client has been on
// another member meanwhile, the old writes would then be accepted, and take effect after those that it made there.
func (f *Follower) holdResume(r *Request) {
	f.heldResumes.hold(r, f.inFlight.next())
	f.forward(syncRequest(NoConn, noSession))
}

func syncRequest(conn ConnID, session wire.SessionID) *Request {
	return &Request{Conn: conn, Session: session, Op: wire.OpSync, Body: wire.AppendString(nil, "/")}
}

// forward queues a request for the leader.
func (f *Follower) forward(r *Request) {
	if r.Op == OpResume {
		f.resumes.push(requester{conn: r.Conn, session: r.Session})
		f.master.noteResume(r.Session, f.settings.Self)
		f.outbox.addRevalidate(r.Session, r.Body)
		return
	}
	seq := f.inFlight.add(r)
	op, body := r.Op, r.Body
	switch {
	case !f.master.isStaleWrite(r.Session, r.Op, f.settings.Self):
	case f.isTroupe:
		op = opMoved
	default:
		// A Java leader would carry the stale write out. Send a sync in its place, whose reply ends the write as Lost.
		op = wire.OpSync
		body = syncRequest(r.Conn, r.Session).Body
	}
	if op == wire.OpSync {
		f.syncs.push(requester{conn: r.Conn, seq: seq})
	}
	f.outbox.addRequest(r.Session, f.cxid(seq), op, body, r.Caller)
}

// Flush implements Role.
func (f *Follower) Flush(now Now) {
	if f.phase != following {
		return
	}
	released := f.heldResumes.release(&f.inFlight)
	for i := range released {
		f.forward(&released[i].request)
	}
	if f.renewals.needsRequest() {
		f.requestRenewalAck(now)
	}
	f.outbox.flush(f.host)
	f.applyAndPublish()
	f.timeSteps(now)
	if f.phase == following {
		f.catchUpObservers(now)
		if f.flags&knowsIdentity != 0 {
			f.master.report(f.host)
		}
	}
}

// takeRequester returns who waits for the reply that has just come. It first applies the commits that came
// before the reply, since the requester must see them.
func (f *Follower) takeRequester(queue *requesterQueue) (requester, error) {
	to, err := queue.pop()
	if err != nil {
		return to, err
	}
	return to, f.apply(nil)
}

func (f *Follower) onRevalidateReply(p *wire.Packet) error {
	d := wire.NewDecoder(p.Data)
	session, valid := wire.SessionID(d.Long()), d.Bool()
	if d.Err() != nil {
		return d.Err()
	}
	if session == noSession {
		return f.onRenewalAck()
	}
	to, err := f.takeRequester(&f.resumes)
	if err != nil {
		return err
	}
	code := wire.OK
	if !valid {
		code = wire.SessionExpired
		f.master.forgetSession(to.session)
	}
	if to.link != noLink {
		f.master.relayReply(f.host, to.link, p)
	} else {
		f.builder.result(to.conn, code, nil)
	}
	return nil
}

func (f *Follower) onSyncReply(p *wire.Packet) error {
	to, err := f.takeRequester(&f.syncs)
	if err != nil {
		return err
	}
	if to.link != noLink {
		f.master.relayReply(f.host, to.link, p)
		return nil
	}
	if request := f.inFlight.awaits(to.seq); request != nil {
		f.inFlight.resolveThrough(to.seq, f.builder)
		f.builder.result(to.conn, request.codeWithoutTxn(), nil)
	}
	if to.conn == NoConn {
		// After a sync of our own we again hold every transaction that this leader may count on our old ACKs for.
		f.endHealing(f.host)
	}
	return nil
}
