package frontend

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/netio"
)

// This file takes the first frame of a connection, and gets its client a session.

// maxConnectBytes is all that a connection without a session can make us hold. A connect request has 45.
const maxConnectBytes = 1 << 10

var (
	errAhead    = errors.New("the client has seen later transactions than this member")
	errReadOnly = errors.New("this member has no quorum, and serves only read-only local sessions")
	errExpired  = errors.New("the session has expired, or the password is wrong")
)

// sessionIDs hands out ids in Java's layout: the server, then its clock at start, then a counter. All loops share it.
type sessionIDs struct{ last atomic.Int64 }

func newSessionIDs(server wire.ServerID, now time.Time) *sessionIDs {
	ids := &sessionIDs{}
	ids.last.Store(int64(server)<<56 | now.UnixMilli()&(1<<40-1)<<16)
	return ids
}

func (ids *sessionIDs) next(v *tree.View) wire.SessionID {
	for {
		// A clock that was set back could lead to an id that is still in use.
		if id := wire.SessionID(ids.last.Add(1)); !v.HasSession(id) {
			return id
		}
	}
}

// handleConnect takes what a connection opens with: a four-letter word or a connect request.
func (s *session) handleConnect() {
	l := s.loop
	if s.answerWord() {
		return
	}
	if err := checkConnectSize(s.client.conn.Unread()); err != nil {
		s.close(err)
		return
	}
	if l.holdUntil != 0 || s.client.throttle != nil && !s.passThrottleToConnect() {
		return
	}
	frame, ok := s.client.conn.Frame()
	if !ok {
		return
	}
	s.countReceived(frame)
	request, err := wire.DecodeConnectRequest(frame)
	if err == nil && l.takesRequests() {
		l.traffic.ConnectRequests++
	}
	switch {
	case err != nil:
		s.close(fmt.Errorf("handshake: %w", err))
	case !l.takesRequests():
		s.close(errNotServing)
	case s.isTurnedAway():
		s.close(errDedicatedLeader)
	case l.service.mode == env.ModeReadOnly && !request.ReadOnly:
		s.close(errReadOnly)
	case request.LastZxidSeen > l.lastZxid():
		s.close(fmt.Errorf("%w: %v, not %v", errAhead, request.LastZxidSeen, l.view.Zxid()))
	default:
		s.acceptConnect(request)
	}
}

func checkConnectSize(unread []byte) error {
	if netio.LooksLikeTLS(unread) {
		return fmt.Errorf("%w: the client speaks TLS, which needs secureClientPort or client.portUnification", netio.ErrFrameSize)
	}
	if size, _ := nextFrame(unread); size > maxConnectBytes {
		return fmt.Errorf("%w: a handshake of %d bytes, and %d are allowed", netio.ErrFrameSize, size, maxConnectBytes)
	}
	return nil
}

func (s *session) acceptConnect(request wire.ConnectRequest) {
	l := s.loop
	least, most := l.member.InEffect().SessionTimeouts()
	s.stage = awaitingSession
	s.connect = request
	s.connect.Timeout = min(max(request.Timeout, wire.Millis(least.Milliseconds())), wire.Millis(most.Milliseconds()))
	s.connect.ReadOnly = l.service.mode == env.ModeReadOnly
	s.connect.Password = nil // It lies in the socket's buffer.
	id := request.Session
	if id != 0 {
		l.traffic.ResumeRequests++
	}
	switch {
	case id == 0:
		id = l.front.sessionIDs.next(l.view)
	case l.passwords.accepts(l.view, id, request.Password):
	case s.connect.ReadOnly:
		s.close(errReadOnly) // We may have missed the ensemble's secret, and the session may be alive.
		return
	default:
		// If we have been cut off, the ensemble may have changed its passwords. That takes a new epoch, so a sync shows it.
		s.hasWrongPassword = true
		l.outgoing = append(l.outgoing, syncRequest(s.client.id))
		return
	}
	s.client.sessionID, s.caller.Session = id, id
	s.askForSession()
	l.clients.bind(&s.client)
}

func (s *session) askForSession() {
	l := s.loop
	s.askedAt = l.now
	request := zab.Request{Conn: s.client.id, Session: s.client.sessionID, Op: wire.OpCreateSession, Body: wire.AppendInt(nil, int32(s.connect.Timeout))}
	if s.connect.Session == 0 {
		l.outgoing = append(l.outgoing, request)
		return
	}
	request.Op = zab.OpResume
	l.evict(eviction{resume: request, role: l.service.role})
}

func (s *session) sendConnectResponse(code wire.Code) {
	l := s.loop
	response := wire.ConnectRequest{Password: make([]byte, wire.PasswordBytes), HasReadOnly: s.connect.HasReadOnly, ReadOnly: s.connect.ReadOnly}
	if code == wire.OK && s.hasWrongPassword {
		code = wire.SessionExpired
	}
	switch code {
	case wire.OK:
		s.stage = open
		l.beginLease(&s.client, s.connect.Timeout, s.askedAt)
		if s.connect.Session == 0 {
			s.hear() // The lease has run while the leader logged the session, and the client times its first ping from now.
		}
		s.hasSecretPassword = l.passwords.areSecret()
		response.Timeout = s.connect.Timeout
		response.Session, response.Password = s.client.sessionID, l.passwords.of(s.client.sessionID)
	case wire.SessionExpired:
		defer s.close(errExpired)
	case wire.NotReadOnly:
		s.reply(0, l.view.Zxid(), code, nil) // Java's answer, though it is no connect response.
		s.close(errReadOnly)
		return
	default:
		s.close(fmt.Errorf("the session could not be opened, with ZooKeeper's error code %d", code))
		return
	}
	s.countAnswer(&pending{op: wire.OpCreateSession, arrivedAt: s.openedAt})
	s.send(response.AppendReply(nil), wire.NoZxid)
}
