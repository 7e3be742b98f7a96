package frontend

import (
	"slices"
	"time"

	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/ring"
)

// intake bounds the large requests that a loop is in the middle of receiving. Each reserves its announced size. One that
// finds no room waits in line, and the rest of it stays in the kernel.
type intake struct {
	maxBytes, reservedBytes int
	waiting                 ring.Queue[*client]
	holders                 []*client
	nextCheck               time.Duration
}

// upload is the state of a connection's next request, if that is large.
type upload struct {
	state uploadState
	// size is what the request announces, and checkedBytes how much of it had come at the last check.
	size, checkedBytes int
}

type uploadState int8

const (
	noUpload uploadState = iota
	awaitsReservation
	reserved
	// dawdling has lost its reservation. It is still read, but what it holds can get it shed.
	dawdling
)

// uploadReserved tells a session that it is no longer in the line.
type uploadReserved struct{}

// hasRoomFor always lets one request in, however large.
func (in *intake) hasRoomFor(c *client) bool {
	return in.reservedBytes == 0 || in.reservedBytes+c.upload.size <= in.maxBytes
}

func (in *intake) reserve(c *client) {
	c.upload.state = reserved
	in.reservedBytes += c.upload.size
	in.holders = append(in.holders, c)
}

// request reserves room for a connection, or puts it in line.
func (in *intake) request(c *client, size int) {
	c.upload = upload{state: awaitsReservation, size: size}
	if in.waiting.Len() == 0 && in.hasRoomFor(c) {
		in.reserve(c)
	} else {
		in.waiting.Push(c)
	}
}

// release is for a connection whose request has been taken, or that has ended.
func (in *intake) release(c *client) {
	if c.upload.state == reserved {
		in.reservedBytes -= c.upload.size
		in.holders = slices.DeleteFunc(in.holders, func(holder *client) bool { return holder == c })
	}
	c.upload.state = noUpload
}

func (in *intake) serveWaiting() {
	for in.waiting.Len() > 0 {
		c := *in.waiting.At(0)
		if c.upload.state == awaitsReservation && !in.hasRoomFor(c) {
			return
		}
		in.waiting.Pop()
		if c.upload.state == awaitsReservation {
			in.reserve(c)
			c.session.Send(uploadReserved{})
		}
	}
}

// revokeIdle keeps clients that send next to nothing from shutting out the others. It spares a request of which leastBytes
// have come in the last period, and one that is whole.
func (in *intake) revokeIdle(now, period time.Duration, leastBytes int) {
	if now < in.nextCheck {
		return
	}
	in.nextCheck = now + period
	for _, c := range slices.Clone(in.holders) {
		unread := c.conn.Unread()
		_, isWhole := nextFrame(unread)
		if in.waiting.Len() > 0 && !isWhole && len(unread) < c.upload.checkedBytes+leastBytes {
			in.release(c)
			c.upload.state = dawdling
		}
		c.upload.checkedBytes = len(unread)
	}
}

// paceInput pauses or resumes reading, after the session has taken what it could. While memory is short, it also reads no
// further than the requests that wait already.
func (s *session) paceInput() {
	l, c := s.loop, &s.client
	unread := c.conn.Unread()
	size, isWhole := nextFrame(unread)
	// Announcing a size reserves nothing, since that costs a client nothing.
	isLarge := size > l.member.Limits.ModestBytes && len(unread) > l.member.Limits.ModestBytes/4
	if isLarge && !isWhole && c.upload.state == noUpload {
		l.intake.request(c, size)
	}
	isInLine := c.upload.state == awaitsReservation && !isWhole
	if isInLine {
		s.stall(report.ShortOfMemory)
	}
	// A few pings are no reason to pause, or later ones would not be heard.
	pause := isInLine || isWhole && l.memory.isShort() && len(unread) > l.member.Limits.SmallRequestBytes
	if pause != c.isInputPaused {
		c.isInputPaused = pause
		c.conn.PauseReading(pause)
	}
}
