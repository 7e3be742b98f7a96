package sim

import (
	"crypto/x509"
	"errors"
	"net/netip"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/netio"
)

// conn implements env.Conn: it is a member's end of a client's connection, and keeps the contract of netio.Conn.
type conn struct {
	loop     *eventLoop
	stream   *stream
	receiver env.Receiver
	in, out  []byte
	// cause is set once the connection is to be closed, and finished once it is.
	cause                         error
	aborted, finished             bool
	flushScheduled, pollScheduled bool
	// isBlocked says that the socket did not take all of the last write.
	isPaused, isBlocked bool
	// roomBelow is the limit for which Full has returned true, or 0.
	roomBelow     int
	bufferedBytes int
	// framesTaken is how many requests the member has accepted.
	framesTaken int
}

func (p *process) acceptClient(s *socket[segment]) *conn {
	c := &conn{loop: pick(&p.agenda, p.loops...)}
	c.stream = newStream(s, p.socketBytes, c.schedulePoll, func() {
		if len(c.out) > 0 {
			c.schedulePoll()
		}
	})
	c.schedulePoll()
	return c
}

func (c *conn) schedulePoll() {
	if !c.pollScheduled {
		c.pollScheduled = true
		c.loop.process.soon(c.poll)
	}
}

// poll is the loop's turn for this socket.
func (c *conn) poll() {
	if c.finished || !c.loop.mayRun(c.poll) {
		return
	}
	c.pollScheduled = false
	var data []byte
	for c.stream.hasInput() && !c.isPaused {
		data = append(data, c.stream.read(roomy).bytes...)
	}
	c.loop.handler.BeginTurn()
	if c.receiver == nil {
		c.receiver = c.loop.handler.Opened(c)
	}
	switch {
	case len(data) > 0 && c.cause == nil:
		c.receive(data)
	case len(data) == 0 && c.stream.ended != nil && !c.isPaused:
		c.finish(c.stream.ended)
	}
	c.scheduleFlush()
	c.loop.endTurn()
	if c.stream.ended != nil && !c.isPaused {
		c.schedulePoll()
	}
}

// receive wipes the frames that have been taken, as gnet's next read would.
func (c *conn) receive(data []byte) {
	c.in = append(c.in, data...)
	buffer := c.in
	c.receiver.Ready()
	clear(buffer[:len(buffer)-len(c.in)])
}

func (c *conn) scheduleFlush() {
	if !c.flushScheduled {
		c.flushScheduled = true
		c.loop.toFlush = append(c.loop.toFlush, c)
	}
}

func (c *conn) flush() {
	c.flushScheduled = false
	if c.finished {
		return
	}
	if c.aborted {
		c.stream.abort()
		c.finish(c.cause)
		return
	}
	written := min(len(c.out), c.stream.room())
	c.stream.write(c.out[:written])
	c.out = c.out[:copy(c.out, c.out[written:])]
	c.count(len(c.in) + len(c.out))
	if c.isBlocked && written > 0 {
		c.receiver.Progressed()
	}
	c.isBlocked = len(c.out) > 0
	switch {
	case c.cause != nil && len(c.out) == 0:
		c.finish(c.cause)
	case c.cause == nil && len(c.out) < c.roomBelow:
		c.roomBelow = 0
		c.receiver.Room()
	}
}

func (c *conn) count(bufferedBytes int) {
	c.loop.bufferedBytes += bufferedBytes - c.bufferedBytes
	c.bufferedBytes = bufferedBytes
}

func (c *conn) finish(cause error) {
	c.Close(cause)
	c.finished = true
	c.stream.close()
	c.count(0)
	p := c.loop.process
	if errors.Is(c.cause, netio.ErrPanic) {
		checker.Fail(checker.NoPanic, "member %d: %v", p.id, c.cause)
	}
	p.events["connections closed: "+rootOf(c.cause).Error()]++
	c.receiver.Closed(c.cause)
}

func rootOf(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (c *conn) Remote() netip.AddrPort {
	return netip.AddrPortFrom(addressOf(c.stream.peer.owner.place), 1)
}

func (c *conn) Secure() bool { return false }

func (c *conn) Certificate() *x509.Certificate { return nil }

func (c *conn) IsOwner() bool { return false }

func (c *conn) Unread() []byte { return c.in }

func (c *conn) Frame() (frame []byte, ok bool) {
	if c.cause != nil {
		return nil, false
	}
	frame, c.in, ok = cutFrame(c.in)
	if ok {
		c.framesTaken++
		c.scheduleFlush()
	}
	return frame, ok
}

// AllowFrame has nothing to do, since Frame takes any length.
func (c *conn) AllowFrame(int) {}

// StopReading has nothing to do, since no simulated client closes only its half.
func (c *conn) StopReading() {}

func (c *conn) Output() []byte { return c.out }

func (c *conn) SetOutput(b []byte) {
	c.out = b
	c.scheduleFlush()
}

// Insertions is nil, as under TLS. The tests of netio have those.
func (c *conn) Insertions() *wire.Insertions { return nil }

func (c *conn) PauseReading(paused bool) {
	c.isPaused = paused
	c.schedulePoll()
}

func (c *conn) Full(limitBytes int) bool {
	full := len(c.out) >= limitBytes
	if full {
		c.roomBelow = limitBytes
	}
	return full
}

func (c *conn) BufferedBytes() int { return c.bufferedBytes }

func (c *conn) Close(cause error) {
	if c.cause != nil {
		return
	}
	c.cause = cause
	c.scheduleFlush()
	c.loop.process.later(netio.MaxLinger, func() {
		c.out = nil
		c.schedulePoll()
	})
}

func (c *conn) Abort(cause error) {
	c.Close(cause)
	c.aborted = true
	c.scheduleFlush()
}

func (c *conn) Closing() bool { return c.cause != nil }

// isOpenAndRunning is false for a frozen loop, which can close nothing. It must not answer when it wakes.
func (c *conn) isOpenAndRunning() bool {
	return !c.stream.closed && c.loop.process.now > c.loop.stoppedUntil()+time.Millisecond
}
