package frontend

import (
	"math"
	"slices"

	"github.com/troupe/troupe/internal/state/query"
	"github.com/troupe/troupe/internal/wire"
)

// This file writes a session's replies and events in the order of their zxids. An event goes ahead of a reply that shows
// its change, so that a client hears of a change before it sees it. It goes behind the reply to any earlier write.

// proceed does what the session has been waiting to do. All results up to the loop's view must have been given out,
// since it also sends the events that no reply asks for.
func (s *session) proceed() {
	s.sendBacklog()
	s.takeRequests()
	if s.client.backlog.isEmpty() && s.hasEvents() && !s.client.conn.Closing() {
		s.sendEvents(math.MaxInt64)
	}
}

func (s *session) hasEvents() bool { return s.client.watcher != nil && s.client.watcher.HasEvents() }

func (s *session) isFull() bool { return s.client.conn.Full(s.loop.memory.output.UnsentBytes) }

// hasAllowance reports whether the session may encode more now. If not, it proceeds in its turn.
func (s *session) hasAllowance() bool {
	has := s.loop.slicer.hasAllowance()
	if !has {
		s.loop.slicer.schedule(&s.client)
	}
	return has
}

// sendEvents reports whether it has sent all that have been fired through that zxid. If not, the session proceeds later.
func (s *session) sendEvents(through wire.Zxid) (isDone bool) {
	l, conn, watcher := s.loop, s.client.conn, s.client.watcher
	for watcher.HasEventThrough(through) {
		// Events that wait in their feed are shared, so only a little is copied ahead.
		if conn.Full(min(l.pieceBytes(), l.memory.output.UnsentBytes)) || !s.hasAllowance() {
			return false
		}
		out, bytes := conn.Output(), 0
		for most := min(l.slicer.allowance, l.pieceBytes()); bytes < most && watcher.HasEventThrough(through); {
			event := watcher.Read()
			bytes += len(event.Frame)
			if s.caller.May(wire.PermRead, event.ACL) {
				s.countSent()
				out = append(out, event.Frame...)
				s.usage.SentBytes += int64(len(event.Frame))
			}
		}
		conn.SetOutput(out)
		l.slicer.spend(bytes)
	}
	return true
}

// clearWay sends the events that go ahead of a reply, and reports whether that can follow now. If not, the session
// proceeds later.
func (s *session) clearWay(zxid wire.Zxid) bool {
	if s.client.watcher != nil && (!s.sendEvents(zxid) || !s.loop.registry.hasFired(zxid, &s.client)) {
		return false
	}
	return !s.isFull()
}

// clearWayForNew is clearWay for a reply that is not in the backlog, and so must not pass that.
func (s *session) clearWayForNew(zxid wire.Zxid) bool {
	return s.client.backlog.isEmpty() && s.clearWay(zxid)
}

// send takes over frames that go behind the events of that zxid.
func (s *session) send(frames []byte, zxid wire.Zxid) {
	s.countSent()
	if s.clearWayForNew(zxid) {
		s.appendOutput(frames)
	} else {
		s.client.backlog.push(heldFrames{frames, zxid})
	}
}

func (s *session) appendOutput(frames []byte) {
	s.client.conn.SetOutput(append(s.client.conn.Output(), frames...))
	s.loop.slicer.spend(len(frames))
}

func (s *session) reply(xid wire.Xid, zxid wire.Zxid, code wire.Code, body []byte) {
	s.countSent()
	s.countReply(wire.ReplyHeaderBytes + len(body))
	if conn := s.client.conn; s.clearWayForNew(zxid) {
		conn.SetOutput(wire.AppendReply(conn.Output(), xid, zxid, code, body))
	} else {
		s.client.backlog.push(heldFrames{wire.AppendReply(nil, xid, zxid, code, body), zxid})
	}
}

// read answers from the loop's view, and returns the watch to set.
func (s *session) read(request *pending) query.Watch {
	l, conn := s.loop, s.client.conn
	s.countSent()
	if s.clearWayForNew(l.view.Zxid()) && l.slicer.hasAllowance() {
		before, shared := conn.Output(), conn.Insertions()
		sharedBefore := shared.Bytes()
		after, w, fits := query.AnswerSharing(before, shared, l.replyBytes(), l.view, &s.caller, request.xid, request.op, request.body)
		conn.SetOutput(after)
		l.countReads()
		if fits {
			encodedBytes, sharedBytes := len(after)-len(before), shared.Bytes()-sharedBefore
			s.countReply(encodedBytes + sharedBytes)
			l.slicer.spend(encodedBytes + l.memory.chargeForShared(sharedBytes))
			return w
		}
		l.slicer.spend(l.replyBytes())
	}
	s.client.backlog.pushDeferred(deferredReply{
		heldFrames: heldFrames{slices.Clone(request.body), l.view.Zxid()}, kind: deferredRead, xid: request.xid, op: request.op, pin: l.pins.pin(l.view),
	})
	l.slicer.schedule(&s.client)
	// The watch must be set now, between the same two views as the read.
	return query.WatchOf(l.view, &s.caller, request.op, request.body)
}

// replyBytes is the longest reply that may be encoded in one piece now. Putting off one of a few quanta would cost
// about as much as sending it.
func (l *loop) replyBytes() int {
	const mostQuanta = 4
	if l.slicer.credit <= 0 {
		return min(mostQuanta*l.slicer.quantumBytes, l.memory.output.ReplyBytes)
	}
	return l.memory.output.ReplyBytes
}

func (l *loop) pieceBytes() int { return min(l.slicer.quantumBytes, l.memory.output.ReplyBytes) }

// sendBacklog sends as much as it can, with the events in between.
func (s *session) sendBacklog() {
	for isMoving := true; isMoving && !s.client.backlog.isEmpty() && !s.client.conn.Closing(); {
		isMoving = s.sendEncoded() || s.encodeDeferred()
	}
	s.timeBacklog()
	if s.stage == closed {
		s.closeAfterBacklog()
	}
}

func (s *session) sendEncoded() (hasSent bool) {
	b := &s.client.backlog
	if b.encoded.Len() == 0 || !s.clearWay(b.encoded.At(0).zxid) || !s.hasAllowance() {
		return false
	}
	s.appendOutput(b.popEncoded().bytes)
	return true
}

// encodeDeferred takes the next step for the first deferred reply, if it may.
func (s *session) encodeDeferred() (hasStepped bool) {
	b := &s.client.backlog
	if !b.hasDeferred() {
		return false
	}
	first := b.deferred.At(0)
	switch {
	case first.kind == deferredFrames:
		b.pushEncoded(first.heldFrames)
		b.popDeferred()
	case first.kind == deferredLookup && s.lookups.Len() > 0:
		s.countReply(wire.ReplyHeaderBytes)
		b.pushEncoded(heldFrames{wire.AppendReply(nil, first.xid, first.zxid, s.lookups.Pop(), nil), first.zxid})
		b.popDeferred()
	case first.kind == deferredRead && s.mayEncodeAhead(first) && s.hasAllowance():
		s.encodeRead(first)
	default:
		return false
	}
	return true
}

// mayEncodeAhead lets a reply be encoded before the client has room for it, which frees its view. While memory is
// ample, a long reply that has begun is finished: on a busy tree the view would soon cost more than the reply.
func (s *session) mayEncodeAhead(read *deferredReply) bool {
	if read.long != nil && read.long.IsInFirstPass() {
		return s.loop.measuring.acquire(&s.client)
	}
	memory := &s.loop.memory
	return s.client.backlog.encodedBytes < memory.output.UnsentBytes || read.long != nil && memory.isAmple()
}

// encodeRead encodes the first deferred reply, or a piece of it.
func (s *session) encodeRead(read *deferredReply) {
	l, b := s.loop, &s.client.backlog
	var isDone bool
	if read.long == nil {
		l.scratch, _, isDone = query.AnswerWithin(l.scratch[:0], l.memory.output.ReplyBytes, read.pin.view, &s.caller, read.xid, read.op, read.bytes)
	} else {
		l.scratch, isDone = read.long.Append(l.scratch[:0], l.pieceBytes())
		b.setHeld(read, read.long.HeldBytes())
	}
	l.countReads()
	l.slicer.spend(l.traffic.reads.TakeSearchBytes())
	if isDone || read.long != nil && !read.long.IsInFirstPass() {
		l.measuring.release(&s.client, &l.slicer)
	}
	s.passOnEncoded(l.scratch, read.zxid)
	switch {
	case isDone && read.long == nil:
		s.countReply(len(l.scratch))
		b.popDeferred()
	case isDone:
		s.countReply(read.long.FrameBytes())
		b.popDeferred()
	case read.long == nil:
		l.slicer.spend(l.memory.output.ReplyBytes)
		read.long = query.NewLongReply(read.pin.view, &s.caller, read.xid, read.op, read.bytes)
	case len(l.scratch) == 0:
		l.slicer.spend(l.pieceBytes()) // It has only measured.
	}
}

// passOnEncoded copies what has been encoded for the first deferred reply.
func (s *session) passOnEncoded(encoded []byte, zxid wire.Zxid) {
	switch b := &s.client.backlog; {
	case len(encoded) == 0:
	case b.encoded.Len() == 0 && s.clearWay(zxid):
		s.appendOutput(encoded)
	default:
		b.pushEncoded(heldFrames{slices.Clone(encoded), zxid})
		s.loop.slicer.spend(len(encoded))
		s.loop.publishMemory()
	}
}

// closeAfterBacklog is for a session that its client has closed.
func (s *session) closeAfterBacklog() {
	switch {
	case s.client.backlog.isEmpty():
		s.client.conn.Close(errSessionEnded)
	case !s.lingering:
		// With no session left to expire, nothing else would end a client that never reads.
		s.lingering = true
		s.after(s.connect.Timeout.Duration(), lingerDeadline{})
	}
}
