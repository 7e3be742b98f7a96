package frontend

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/wire"
)

// This file closes a connection before its session can expire, so that a client never believes in a lock
// that another holds. Package lease has the rule.

var errOverdue = errors.New("no renewal of the session is known to have reached a leader in time")

// beginLease is for a connection that has been given its session. The request for that was made at askedAt.
func (l *loop) beginLease(c *client, timeout wire.Millis, askedAt time.Duration) {
	stored, global := l.view.SessionTimeout(c.sessionID)
	if !global {
		stored = timeout
	}
	c.lease = lease.New(lease.Touch{Session: c.sessionID, Timeout: timeout}, stored, askedAt)
	c.isLeased = true
	l.nextOverdue = min(l.nextOverdue, l.leases.Deadline(&c.lease))
}

// hear notes a sign of life: any input, also while no request can be taken, or the reading of output while the input waits.
func (s *session) hear() {
	if s.stage == open {
		s.loop.leases.Heard(&s.client.lease)
	}
}

// isInputBlocked reports whether so much input waits that the client's pings may be stuck in the socket behind it. We then
// cannot tell whether it is alive. It counts as alive while we work that input off, and while we are the ones who hold it up.
func (l *loop) isInputBlocked(c *client, unread []byte) bool {
	return c.isInputPaused || len(unread) > l.member.Limits.ModestBytes
}

// stall notes that the member holds up the session's input, until the session next tries to take it.
func (s *session) stall(reason report.Slowdown) {
	s.countWait(reason)
	c := &s.client
	c.isStalled = s.stage == open
	if c.isStalled && !c.isListedAsStalled {
		c.isListedAsStalled = true
		s.loop.stalled = append(s.loop.stalled, c)
	}
}

func (l *loop) hearStalled() {
	l.stalled = slices.DeleteFunc(l.stalled, func(c *client) bool {
		c.isListedAsStalled = c.isStalled && !c.conn.Closing()
		return !c.isListedAsStalled
	})
	for _, c := range l.stalled {
		unread := c.conn.Unread()
		_, isWhole := nextFrame(unread)
		if l.isInputBlocked(c, unread) && (isWhole || c.isInputPaused) {
			l.leases.Heard(&c.lease)
		}
		c.endLongWait(l.now)
	}
}

// renewLeases tells the role which clients have been heard from.
func (l *loop) renewLeases() {
	if l.service.role == nil || len(l.clients.bySession) == 0 && !l.leases.HasNews() {
		return
	}
	if renewal, due := l.leases.Renew(l.now); due {
		l.service.role.Send(renewal)
	}
}

// closeOverdue closes the connections whose lease is over. It comes before any request is looked at, so a
// member that has been frozen does not tell a client that all is well.
func (l *loop) closeOverdue() {
	if l.now < l.nextOverdue {
		return
	}
	l.nextOverdue = math.MaxInt64
	for _, c := range l.clients.all {
		if !c.isLeased {
			continue
		}
		if deadline := l.leases.Deadline(&c.lease); deadline <= l.now {
			c.conn.Abort(errOverdue) // Late replies, trickling in, would keep a slow client believing in its session.
		} else {
			l.nextOverdue = min(l.nextOverdue, deadline)
		}
	}
	l.nextOverdue = max(l.nextOverdue, l.now+l.member.TickPeriod/2)
}
