package frontend

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/inplace"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/security/audit"
	"github.com/troupe/troupe/internal/state/query"
	"github.com/troupe/troupe/internal/wire"
)

// This file takes a session's requests from its connection, and answers each at once or puts it in the pipeline.

var errUnknownOp = errors.New("unknown opcode")

func (s *session) takeRequests() {
	if s.stage == awaitingConnect {
		s.handleConnect()
	}
	s.client.isStalled = false
	for s.takeRequest() {
	}
	s.paceInput()
}

// takeRequest reports whether there was one that it could take. If one has to wait, the session is told when it may go on.
func (s *session) takeRequest() bool {
	conn := s.client.conn
	unread := conn.Unread()
	if s.stage != open || s.login.checking || len(unread) == 0 || !s.mayTake(unread) {
		return false
	}
	pool, isAdmitted := s.admit()
	if !isAdmitted {
		s.stall(report.Admission)
		return false
	}
	if s.keeper == readKeeperFlags && !s.checkKeeperFrame(unread) {
		return false
	}
	if s.client.throttle != nil {
		if s.dropAnsweredPing() {
			return true
		}
		if !s.passThrottle() {
			return false
		}
	}
	frame, ok := conn.Frame()
	if !ok {
		return false
	}
	d := wire.NewDecoder(frame)
	xid, op := wire.Xid(d.Int()), wire.Op(d.Int())
	if d.Err() != nil {
		s.close(fmt.Errorf("request header: %w", d.Err()))
		return false
	}
	s.client.endUpload()
	if s.loop.isInputBlocked(&s.client, unread) {
		s.hear()
	}
	s.waitsCounted = [report.Slowdowns]bool{}
	s.endInputWait(xid, op)
	s.countReceived(frame)
	s.sample(op, d.Rest())
	s.take(xid, op, d.Rest(), pool)
	return true
}

func (s *session) mayTake(unread []byte) bool {
	switch l := s.loop; {
	case !l.takesRequests():
		s.beginInputWait(report.StageLeader)
	case s.pipeline.len() > 0 && opensWithAuth(unread):
		// The requests ahead of it must not gain from the new identity.
	case s.client.slot == awaitsSlot:
		s.stall(report.UnreadReplies)
	case s.hasUnsentReplies():
		s.countWait(report.UnreadReplies)
	case s.pipeline.isFull(&l.member.Limits):
		s.stall(report.PipelineFull)
	case !l.auditor.admits(&s.client):
		s.stall(report.AuditLogBehind)
	default:
		return s.hasAllowance()
	}
	return false
}

// hasUnsentReplies reports whether the client must read before it is served again. Events alone do not stop it: it may
// never catch up with those, and must still be able to give up its lock.
func (s *session) hasUnsentReplies() bool {
	b := &s.client.backlog
	if b.hasDeferred() || b.bytes > s.loop.memory.limits.ShortOutput.UnsentBytes {
		return true
	}
	return !s.hasEvents() && s.isFull()
}

func opensWithAuth(in []byte) bool {
	d := wire.NewDecoder(in)
	d.Long() // The length and the xid.
	return isAuth(wire.Op(d.Int()))
}

func (s *session) take(xid wire.Xid, op wire.Op, body []byte, in pool) {
	if s.login.barred && !isAuth(op) {
		s.refuseAnonymous(xid)
		return
	}
	var request pending // A literal would be built elsewhere and copied, which shows in the time of a read.
	request.xid, request.op, request.body = xid, op, body
	request.pool, request.bytes, request.arrivedAt = in, len(body)+len(s.identities), s.loop.now
	switch op {
	case wire.OpAuth:
		s.authenticate(xid, body)
		return
	case wire.OpSASL:
		s.takeToken(xid, body)
		return
	case wire.OpCheckNotExists, wire.OpCreateIfNotExists, wire.OpRemoveRecursive, wire.OpCheckStat, wire.OpTryRemove:
		if !s.useKeeper(op) {
			s.refuseUnknown(xid, op)
			return
		}
		fallthrough
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete, wire.OpSetData,
		wire.OpSetACL, wire.OpMulti, wire.OpReconfig, wire.OpSync, wire.OpCloseSession:
		request.code = s.screen(op, body)
		if request.code == wire.OK {
			request.progress = atLeader
		}
	case wire.OpSetWatches, wire.OpSetWatches2, wire.OpCheckWatches, wire.OpRemoveWatches:
	default:
		if isKnown := query.Answers(op) || op.IsKeeperRead() && s.useKeeper(op); !isKnown {
			s.refuseUnknown(xid, op)
			return
		}
	}
	if request.progress == local && s.pipeline.len() == 0 {
		s.answerLocally(&request)
		return
	}
	s.enqueue(&request)
	if request.progress == atLeader {
		s.forward(&request)
	}
}

func (s *session) refuseUnknown(xid wire.Xid, op wire.Op) {
	s.reply(xid, wire.NoZxid, wire.Unimplemented, nil)
	s.close(fmt.Errorf("%w %d", errUnknownOp, op))
}

// screen returns the error of a request that the leader need not see.
func (s *session) screen(op wire.Op, body []byte) wire.Code {
	if s.loop.service.mode == env.ModeReadOnly && op != wire.OpCloseSession {
		return wire.NotReadOnly
	}
	if op == wire.OpMulti && wire.HasKeeperWrite(op, body) && !s.useKeeper(op) {
		return wire.MarshallingError // As ZooKeeper answers a part that it does not know.
	}
	return wire.Screen(op, body)
}

func (s *session) enqueue(request *pending) {
	l := s.loop
	request.body = l.bodies.keep(request.body)
	s.pipeline.push(request)
	l.admission.addPending(request)
}

func (s *session) dequeue() {
	s.loop.admission.removePending(s.pipeline.head())
	s.pipeline.pop()
}

// forward sends a write on at once, also while reads wait ahead of it. Holding it back would cost a
// round trip each time. The role ends a view just before it instead, and those reads see that view.
func (s *session) forward(request *pending) {
	s.submit(request)
	if auditor := s.loop.auditor; auditor != nil {
		auditor.expect(s.client.id, audit.Entry{Session: s.client.sessionID, Caller: s.identities, Op: request.op, Request: request.body})
	}
	if request.op == wire.OpCloseSession {
		s.stage = closing
	}
}

func (s *session) submit(request *pending) {
	s.client.atRole++
	r := inplace.Append((*[]zab.Request)(&s.loop.outgoing))
	r.Conn, r.Session, r.Caller = s.client.id, s.client.sessionID, s.identities
	r.Op, r.Body, r.CutBefore = request.op, request.body, request.cutBefore
	r.NodesToRemove = s.nodesToRemove(request)
}

// bodyArena copies requests out of the socket's buffer. Small ones share an allocation.
type bodyArena struct{ chunk []byte }

func (a *bodyArena) keep(body []byte) []byte {
	const chunkBytes = 16 << 10
	if len(body) > chunkBytes/4 {
		return slices.Clone(body)
	}
	if cap(a.chunk)-len(a.chunk) < len(body) {
		a.chunk = make([]byte, 0, chunkBytes)
	}
	start := len(a.chunk)
	a.chunk = append(a.chunk, body...)
	return a.chunk[start:len(a.chunk):len(a.chunk)]
}
