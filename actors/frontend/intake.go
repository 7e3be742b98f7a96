package frontend

import (
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/ring"
)

// intake bounds the input that a loop reads while memory is short. A connection that has whole requests waiting is not
// read from, and only a few at a time may be in the middle of a large one. The rest stays in the kernel.
type intake struct {
	waiting ring.Queue[*client]
	// grants counts the connections that have been let in to send their large request.
	grants int
}

const maxGrants = 4

// intakeTurn tells a session that it is no longer in the line.
type intakeTurn struct{ isGrant bool }

type intakeState int8

const (
	needsNoGrant intakeState = iota
	awaitsGrant
	hasGrant
)

// letIn needs no grants once memory is ample again.
func (in *intake) letIn(isAmple bool) {
	for range in.waiting.Len() {
		if !isAmple && in.grants >= maxGrants {
			return
		}
		if c := in.waiting.Pop(); !c.conn.Closing() {
			c.session.Send(intakeTurn{isGrant: !isAmple})
		}
	}
}

// forgetGrants keeps clients that send slowly from shutting out the others.
func (in *intake) forgetGrants() { in.grants = 0 }

func (s *session) onIntakeTurn(turn intakeTurn) {
	s.intake = needsNoGrant
	if size, isWhole := nextFrame(s.client.conn.Unread()); turn.isGrant && s.needsGrant(size, isWhole) {
		s.intake = hasGrant
		s.loop.intake.grants++
	}
	s.paceInput()
}

func (s *session) returnGrant() {
	if s.intake == hasGrant {
		s.intake = needsNoGrant
		s.loop.intake.grants = max(0, s.loop.intake.grants-1)
	}
}

func (s *session) needsGrant(size int, isWhole bool) bool {
	return !isWhole && size > s.loop.member.Limits.ModestBytes
}

// paceInput pauses or resumes reading, after the session has taken what it could.
func (s *session) paceInput() {
	pause := s.loop.memory.isShort() && s.hasEnoughInput()
	if pause != s.isInputPaused {
		s.isInputPaused = pause
		s.client.conn.PauseReading(pause)
	}
}

// hasEnoughInput gets in line if the session is in the middle of a large request.
func (s *session) hasEnoughInput() bool {
	unread := s.client.conn.Unread()
	size, isWhole := nextFrame(unread)
	switch {
	case !s.needsGrant(size, isWhole):
		return isWhole && len(unread) > s.loop.member.Limits.SmallRequestBytes // Pings alone are still heard.
	case s.intake == hasGrant:
		return false
	case s.intake == needsNoGrant:
		s.intake = awaitsGrant
		s.loop.intake.waiting.Push(&s.client)
	}
	s.stall(report.ShortOfMemory)
	return true
}
