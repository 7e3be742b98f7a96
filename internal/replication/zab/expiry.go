package zab

import (
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// This file has how a leader ends the sessions that are not renewed.

// newLeaseTable gives every session a full timeout from start, since the election may have cut its client off.
func newLeaseTable(v *tree.View, start, tick time.Duration) lease.Table {
	table := lease.NewTable(tick, v.SessionCount())
	for id, timeout := range v.Sessions() {
		table.Open(start, id, timeout, lease.NoMember)
	}
	return table
}

// Touch implements Role.
func (l *Leader) Touch(now Now, renewal lease.Renewal) {
	for _, touch := range renewal.Touches {
		l.leases.Renew(now.Elapsed, touch.Session)
		l.locals.leases.Renew(now.Elapsed, touch.Session)
		l.noteHeard(touch.Session)
	}
	l.heartbeats.oweAck(noLink, renewal.RenewalAck)
}

func (l *Leader) expire(now Now) {
	l.stats.counts.ExpiredSessions += l.locals.expire(now.Elapsed, l.head)
	expired := l.leases.Expired(now.Elapsed)
	l.noteExpired(expired)
	for _, session := range expired {
		l.stats.counts.ExpiredSessions++
		l.propose(now, lease.NoMember, 0, &Request{Session: session, Op: wire.OpCloseSession})
	}
}

// noteExpired names every session, but does not hold the leader up with a line for each of a crowd.
func (l *Leader) noteExpired(sessions []wire.SessionID) {
	const perLine = 100
	for some := range slices.Chunk(sessions, perLine) {
		if len(some) == 1 {
			l.host.Note(fmt.Sprintf("session %v has expired", some[0]))
		} else {
			l.host.Note(fmt.Sprintf("%d sessions have expired: %v", len(some), some))
		}
	}
}
