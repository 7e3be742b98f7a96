package frontend

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/wire"
)

// This file takes a loop's clients from one role to the next.

// service is what a loop knows of the role.
type service struct {
	role    env.Ref
	mode    env.Mode
	epoch   wire.Epoch
	members membership.Config
}

// connectHold is how long after the end of a role a connect request waits for the next. That covers an
// election; if it takes longer, the client is better off with another member.
const connectHold = 500 * time.Millisecond

var (
	errNotServing      = errors.New("this member is not serving")
	errDedicatedLeader = fmt.Errorf("%w: it leads, and leaderServes is no", errNotServing)
	errInDoubt         = errors.New("a write may still take effect, or its client may have moved, after a change of leader")
)

// What a loop sends all its sessions.
type (
	// serviceResumed has the flags of zab.Service.
	serviceResumed struct{ resend, movesUnknown bool }
	serviceEnded   struct{ cause error }
	holdEnded      struct{}
)

func (l *loop) serve(serve msg.Serve) {
	if l.failed {
		return
	}
	// The catch-up may have brought rules. They wake sessions, which must take no request before they have resent the old ones.
	l.refreshRules()
	l.service = service{role: serve.Role, mode: serve.Mode, epoch: serve.Epoch, members: serve.Members}
	l.view = serve.View
	l.slow.resumedAt = l.now
	l.holdUntil = 0
	l.admission.forgetOrphans()
	for _, c := range l.clients.all {
		c.atRole = 0
	}
	l.passwords.noteOlderSessions(l.view)
	l.closeOverdue()
	l.clients.sendAll(serviceResumed{resend: serve.Resend, movesUnknown: serve.MovesUnknown})
	l.auditor.logUnanswered()
}

// pause keeps the clients, but takes no more requests. What the role has not answered stays in the sessions' pipelines.
func (l *loop) pause() {
	if l.service.role != nil {
		l.holdUntil = l.now + connectHold
		l.slow.pausedAt = l.now
	}
	l.service = service{}
	l.outgoing = nil
	l.leases.Interrupt()
	l.barriers.fail()
}

func (l *loop) closeAll(cause error) {
	l.pause()
	l.clients.sendAll(serviceEnded{cause})
	l.view = nil
	l.auditor.logUnanswered()
	l.endHold()
}

func (l *loop) endHold() {
	l.holdUntil = 0
	l.clients.sendAll(holdEnded{})
}

func (l *loop) takesRequests() bool { return l.service.role != nil && !l.draining }

// isTurnedAway spares the server's owner, who cannot go to another member.
func (s *session) isTurnedAway() bool {
	l := s.loop
	return l.member.TurnsClientsAway(l.service.mode, l.service.members) && !s.client.conn.IsOwner()
}

// lastZxid is the highest that a client of this epoch can have seen from us. A Java leader shows its
// clients the start of its epoch before anything has happened in it.
func (l *loop) lastZxid() wire.Zxid { return max(l.view.Zxid(), l.service.epoch.Start()) }

func (s *session) onHoldEnded() {
	switch s.stage {
	case awaitingSession:
		s.close(errNotServing)
	case awaitingConnect:
		s.takeRequests()
	}
}

// resumeAfterElection sends again what the history has not answered, ahead of anything new. It closes the
// connection instead if that could apply a write twice or late.
func (s *session) resumeAfterElection(resumed serviceResumed) {
	hasSession := s.stage >= open
	isCreating := s.stage == awaitingSession && s.connect.Session == 0
	switch {
	case s.seenElsewhere || s.moved:
		s.close(errMoved)
	case s.stage >= awaitingSession && s.isTurnedAway():
		s.close(errDedicatedLeader)
	case s.hasWrongPassword, hasSession && !s.client.lease.OutlastsLeader():
		s.close(errNotServing)
	case hasSession && resumed.movesUnknown, isCreating && !resumed.resend, s.pipeline.hasWriteInDoubt(resumed.resend):
		s.close(errInDoubt)
	case s.stage == awaitingSession:
		s.askForSession()
	case hasSession:
		s.resend()
		s.takeRequests()
	default:
		s.takeRequests()
	}
}

func (s *session) resend() {
	count := 0
	for request := range s.pipeline.atLeader() {
		request.resent = true
		s.submit(request)
		count++
	}
	s.loop.member.Observer.ConnectionKept(count)
}
