package envtest

import (
	"crypto/x509"
	"net/netip"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/wire"
)

// Loop implements env.EventLoop.
type Loop struct {
	// Wakes counts the calls of Wake.
	Wakes int

	env     *Env
	handler env.LoopHandler
	// closing has the connections that end with this turn.
	closing []*Conn
	conns   []*Conn
}

// StartLoop implements env.Env.
func (e *Env) StartLoop(handler env.LoopHandler) (env.EventLoop, error) {
	l := &Loop{env: e, handler: handler}
	e.Loops = append(e.Loops, l)
	return l, nil
}

// Send implements env.EventLoop.
func (l *Loop) Send(message any) { l.post(func() { l.handler.Handle(message) }) }

// WakeAfter implements env.EventLoop.
func (l *Loop) WakeAfter(env.Ref) { l.Wake() }

// Wake implements env.EventLoop.
func (l *Loop) Wake() {
	l.Wakes++
	l.post(func() {})
}

// BufferedBytes implements env.EventLoop.
func (l *Loop) BufferedBytes() (sum int) {
	for _, c := range l.conns {
		sum += c.BufferedBytes()
	}
	return sum
}

func (l *Loop) post(work func()) { l.env.due = append(l.env.due, func() { l.Turn(work) }) }

// Turn does work in a turn of the loop, at once.
func (l *Loop) Turn(work func()) {
	l.handler.BeginTurn()
	work()
	l.handler.EndTurn()
	for len(l.closing) > 0 {
		conn := l.closing[0]
		l.closing = l.closing[1:]
		conn.receiver.Closed(conn.Cause)
		l.handler.EndTurn()
	}
}

// Open returns a new client connection.
func (l *Loop) Open() *Conn {
	c := &Conn{loop: l}
	l.conns = append(l.conns, c)
	l.Turn(func() { c.receiver = l.handler.Opened(c) })
	return c
}

// Conn is an env.Conn whose client is the test.
type Conn struct {
	// Cause is why the connection was closed, or nil.
	Cause error
	// IsPaused says that the server has stopped reading. Arrive does not heed it.
	IsPaused bool
	// AllowedBytes is what AllowFrame was last given.
	AllowedBytes int

	loop     *Loop
	receiver env.Receiver
	in, out  []byte
	full     bool
}

// Arrive gives the server bytes from the client, and runs the actors.
func (c *Conn) Arrive(b []byte) {
	c.in = append(c.in, b...)
	c.tell(c.receiver.Ready)
}

// ArriveInOneTurn is Arrive, but leaves all else that is due for later.
func (c *Conn) ArriveInOneTurn(b []byte) {
	c.in = append(c.in, b...)
	c.loop.Turn(c.receiver.Ready)
}

// Progress says that the client has read a little.
func (c *Conn) Progress() { c.tell(c.receiver.Progressed) }

// SetFull says whether the client has stopped reading.
func (c *Conn) SetFull(full bool) {
	c.full = full
	if !full {
		c.tell(c.receiver.Room)
	}
}

// HangUp closes the connection from the client's side.
func (c *Conn) HangUp(cause error) { c.loop.Turn(func() { c.Close(cause) }) }

func (c *Conn) tell(news func()) {
	c.loop.post(news)
	c.loop.env.Run()
}

// Remote implements env.Conn.
func (c *Conn) Remote() netip.AddrPort { return netip.MustParseAddrPort("127.0.0.1:50000") }

// Secure implements env.Conn.
func (c *Conn) Secure() bool { return false }

// Certificate implements env.Conn.
func (c *Conn) Certificate() *x509.Certificate { return nil }

// IsOwner implements env.Conn.
func (c *Conn) IsOwner() bool { return false }

// Unread implements env.Conn.
func (c *Conn) Unread() []byte { return c.in }

// Frame implements env.Conn.
func (c *Conn) Frame() (frame []byte, ok bool) {
	d := wire.NewDecoder(c.in)
	frame = d.Buffer()
	if d.Err() != nil || c.Closing() {
		return nil, false
	}
	c.in = d.Rest()
	return frame, true
}

// AllowFrame implements env.Conn.
func (c *Conn) AllowFrame(bytes int) { c.AllowedBytes = bytes }

// StopReading implements env.Conn.
func (c *Conn) StopReading() {}

// Output implements env.Conn. Nothing is ever sent, so it is all that the server has written.
func (c *Conn) Output() []byte { return c.out }

// SetOutput implements env.Conn.
func (c *Conn) SetOutput(b []byte) { c.out = b }

// Insertions implements env.Conn.
func (c *Conn) Insertions() *wire.Insertions { return nil }

// Full implements env.Conn.
func (c *Conn) Full(int) bool { return c.full }

// PauseReading implements env.Conn.
func (c *Conn) PauseReading(paused bool) { c.IsPaused = paused }

// BufferedBytes implements env.Conn. It counts only the input, since the test keeps the output.
func (c *Conn) BufferedBytes() int {
	if c.Closing() {
		return 0
	}
	return len(c.in)
}

// Close implements env.Conn.
func (c *Conn) Close(cause error) {
	if c.Cause == nil {
		c.Cause = cause
		c.loop.closing = append(c.loop.closing, c)
	}
}

// Abort implements env.Conn.
func (c *Conn) Abort(cause error) {
	c.Close(cause)
	c.SetOutput(nil)
}

// Closing implements env.Conn.
func (c *Conn) Closing() bool { return c.Cause != nil }
