package zab

import (
	"math"
	"slices"

	"github.com/troupe/troupe/internal/inplace"
	"github.com/troupe/troupe/internal/wire"
)

// inFlight lists the unanswered writes and syncs of this member's clients, in the order in which the leader handles
// them. It outlives a role, so that after a change of leader they can be found in the new history and answered.
type inFlight struct {
	requests []inFlightRequest
	// array is the start of the one that requests is the end of.
	array []inFlightRequest
	// first is the number of requests[0]. The requests below answered have a result in a Commit that is not published
	// yet.
	first, answered requestSeq
}

// requestSeq numbers a member's requests. It may wrap.
type requestSeq uint32

type inFlightRequest struct {
	conn    ConnID
	session wire.SessionID
	// endsLocal is the timeout of the local session that this request closes or makes global, or 0.
	// If the request is lost, the session is opened again.
	endsLocal       int32
	refusal         wire.Code
	sync, cutBefore bool
	// reason, unless nil, is why the leader refuses this reconfig.
	reason *string
}

// codeWithoutTxn is the result of a request that the leader has answered with no transaction.
func (a *inFlightRequest) codeWithoutTxn() wire.Code {
	if a.sync {
		return wire.OK
	}
	return Lost
}

const (
	requestSeqBits = 23
	requestSeqMask = 1<<requestSeqBits - 1
	// resumeCxid marks the error transaction by which a troupe leader logs that a client has moved.
	// Java's client skips this xid, and ours are negative.
	resumeCxid wire.Xid = math.MaxInt32
)

func (q *inFlight) next() requestSeq { return q.first + requestSeq(len(q.requests)) }

func (q *inFlight) add(r *Request) requestSeq {
	if len(q.requests) == cap(q.requests) {
		q.makeRoom()
	}
	a := inplace.Append(&q.requests)
	a.conn, a.session, a.refusal = r.Conn, r.Session, r.refusal
	a.sync, a.cutBefore = r.Op == wire.OpSync, r.CutBefore
	if r.Op == wire.OpCreateSession && r.Conn == NoConn {
		a.endsLocal = int32(decodeTimeout(r.Body))
	} else if a.sync {
		a.endsLocal = int32(r.closesLocal)
	}
	return q.next() - 1
}

// makeRoom moves the requests to the start of an array that they fill between an eighth and a half of, if that is not tiny.
func (q *inFlight) makeRoom() {
	const leastRoom = 2048
	if count := len(q.requests); 2*count >= cap(q.array) || cap(q.array) > 8*count+leastRoom {
		q.array = make([]inFlightRequest, 0, max(4*count, leastRoom))
	}
	q.requests = append(q.array, q.requests...)
}

// forget drops the requests below n.
func (q *inFlight) forget(n requestSeq) {
	q.requests = q.requests[n-q.first:]
	q.first = n
	q.answered = n
}

// cxid returns the cxid that request n carries, by which we recognise its transaction. The client's xid would not do,
// since it may start again on each connection. Ours are negative and contain the member's id, so they differ from those
// that the session's earlier connections, to Java or to troupe, still have in flight.
func (r *Replica) cxid(n requestSeq) wire.Xid {
	return wire.Xid(1<<31 | uint32(r.settings.Self)<<requestSeqBits | uint32(n)&requestSeqMask)
}

// awaits returns request n, if it has no result yet.
func (q *inFlight) awaits(n requestSeq) *inFlightRequest {
	if n-q.answered >= q.next()-q.answered {
		return nil
	}
	return &q.requests[n-q.first]
}

// hasWriteOf reports whether the session has a write with no result yet.
func (q *inFlight) hasWriteOf(session wire.SessionID) bool {
	return slices.ContainsFunc(q.requests[q.answered-q.first:], func(a inFlightRequest) bool { return a.session == session && !a.sync })
}

// resolveThrough marks request n as answered, and gives results to the unanswered ones ahead of it. A write among those
// was dropped by the leader, and is Lost. A sync has succeeded: n was sent after it, so all that was committed before
// the sync comes before n.
func (q *inFlight) resolveThrough(n requestSeq, b *commitBuilder) {
	for ; q.answered != n; q.answered++ {
		passed := q.awaits(q.answered)
		b.result(passed.conn, passed.codeWithoutTxn(), nil)
	}
	q.answered++
}

// findRequest returns the unanswered write that carries a cxid, or nil if that is not one of ours.
func (r *Replica) findRequest(session wire.SessionID, cxid wire.Xid) (requestSeq, *inFlightRequest) {
	q := &r.inFlight
	n := q.answered + (requestSeq(cxid)-q.answered)&requestSeqMask
	request := q.awaits(n)
	if request == nil || request.sync || r.cxid(n) != cxid || request.session != session {
		return 0, nil
	}
	return n, request
}

// matchRequest returns the request that txn came from, if it is one of ours, and resolves the requests up to it.
func (r *Replica) matchRequest(txn wire.Txn, b *commitBuilder) *inFlightRequest {
	n, request := r.findRequest(txn.Session(), txn.Cxid())
	if request != nil {
		r.inFlight.resolveThrough(n, b)
	}
	return request
}

// replay applies a transaction that this role has not prepared itself, and gives our clients their results. If its
// leader did not log resumes, a write of a session from another connection is taken to mean that the client has moved.
func (r *Replica) replay(txn wire.Txn, b *commitBuilder, resumesLogged bool) error {
	if !r.hasClients {
		return b.draft.Apply(txn, nil)
	}
	request := r.matchRequest(txn, b)
	err := b.draft.Apply(txn, b.begin(request != nil, request != nil && request.cutBefore))
	switch o := &b.outcome; {
	case request != nil:
		// A Java leader does not know local sessions, so it fails their ephemeral creates with SessionExpired.
		if o.Code == wire.SessionExpired && r.locals.has(request.session) {
			o.Code = wire.EphemeralOnLocalSession
		}
		if o.Code == wire.BadArguments && request.refusal != wire.OK {
			o.Code = request.refusal
		}
		if request.reason != nil && o.Code != wire.OK {
			o.Replies = wire.AppendString(o.Replies, *request.reason)
		}
		b.answer(request.conn)
	case txn.Cxid() == resumeCxid:
		b.resumedElsewhere(txn.Session())
	case !resumesLogged && o.Code != wire.SessionMoved:
		b.seenElsewhere(txn.Session())
	}
	return err
}
