package frontend

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

var (
	errSlowClient        = errors.New("the memory for clients is used up, and this one is among the heaviest: it has not read its events or replies")
	errUnfinishedRequest = errors.New("the memory for clients is used up, and this one is among the heaviest: its requests are unfinished or waiting")
)

// shedder closes a loop's heaviest connections while the member is beyond its budget. Skipping an event would be silent.
// A disconnect is visible, and the session outlives it.
type shedder struct {
	// heaviestBytes is the weight of this loop's heaviest connection while memory is short. The other loops read it.
	heaviestBytes atomic.Int64
	// wasShort says that memory was short at the last tick too, so the other loops have had time to weigh theirs.
	wasShort bool
	// least is how many to close at the next tick. It doubles while that does not help: watchers share their events,
	// and readers their views, so closing one may free nothing.
	least int
}

type weighedClient struct {
	*client
	bytes int
}

// weight is the memory that a connection keeps alive, alone or with others.
func (c *client) weight() int {
	bytes := c.conn.BufferedBytes() + c.backlog.bytes + c.backlog.viewBytes()
	if c.watcher != nil {
		bytes += c.watcher.UnreadBytes()
	}
	return bytes
}

// heavyClients returns those that may be closed, the heaviest first.
func (l *loop) heavyClients() (heavy []weighedClient) {
	for _, c := range l.clients.all {
		if bytes := c.weight(); bytes > l.member.Limits.LightBytes {
			heavy = append(heavy, weighedClient{c, bytes})
		}
	}
	slices.SortStableFunc(heavy, func(a, b weighedClient) int { return cmp.Compare(b.bytes, a.bytes) })
	return heavy
}

func (l *loop) shedHeaviest() {
	s := &l.shedder
	var heavy []weighedClient
	if l.memory.isShort() {
		heavy = l.heavyClients()
	}
	s.heaviestBytes.Store(0)
	if len(heavy) > 0 {
		s.heaviestBytes.Store(int64(heavy[0].bytes))
	}
	if s.wasShort && l.memory.excessBytes() > 0 {
		l.shed(heavy)
	} else {
		s.least = 0
	}
	s.wasShort = l.memory.isShort()
}

// shed spares a connection that weighs less than half of the member's heaviest.
func (l *loop) shed(heavy []weighedClient) {
	s, excess := &l.shedder, l.memory.excessBytes()
	s.least = min(max(1, 2*s.least), len(heavy))
	if excess > l.member.Limits.MemoryBytes/2 {
		s.least = min(max(s.least, len(heavy)/2), len(heavy)) // There is no time to feel our way.
	}
	var heaviest int64
	for _, each := range l.front.loops {
		heaviest = max(heaviest, each.shedder.heaviestBytes.Load())
	}
	for count, c := range heavy {
		if int64(c.bytes) < heaviest/2 || excess <= 0 && count >= s.least {
			return
		}
		cause := errSlowClient
		if len(c.conn.Unread()) > c.bytes/2 {
			cause = errUnfinishedRequest
		}
		c.conn.Abort(fmt.Errorf("%w (%d KiB)", cause, c.bytes>>10))
		excess -= c.bytes
	}
}
