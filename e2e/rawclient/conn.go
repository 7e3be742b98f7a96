// Package rawclient speaks ZooKeeper's client protocol frame by frame, for tests. It shares no code
// with the server, so a mistake in the server's encoding cannot cancel itself out. A malformed frame,
// a reply out of turn or a long silence fails the test. The package is not offered to other programs.
package rawclient

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"
)

// patience is long, so that only a hang reaches it.
const patience = 30 * time.Second

// Hello is a client's handshake.
type Hello struct {
	ProtocolVersion int32
	LastZxidSeen    Zxid
	TimeoutMillis   int32
	Session         SessionID
	Password        string
	// OmitReadOnly leaves out the last byte, as old clients do.
	OmitReadOnly, ReadOnly bool
}

// Welcome is the answer to a Hello. Session is 0 if the session has expired.
type Welcome struct {
	TimeoutMillis         int32
	Session               SessionID
	Password              string
	HasReadOnly, ReadOnly bool
	// Refusal is set if a bare reply header came in its place.
	Refusal Code
}

// Resume returns the handshake that takes the session up again.
func (w Welcome) Resume() Hello {
	return Hello{TimeoutMillis: w.TimeoutMillis, Session: w.Session, Password: w.Password}
}

// Conn is one connection. It ends with its test.
type Conn struct {
	Welcome
	t          testing.TB
	socket     net.Conn
	in         *bufio.Reader
	lastXid    Xid
	unanswered []Request
	events     []Event
}

// Dial connects and sends nothing.
func Dial(t testing.TB, address string) *Conn {
	t.Helper()
	socket, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		t.Fatalf("%v", err)
	}
	c := &Conn{t: t, socket: socket, in: bufio.NewReader(socket)}
	t.Cleanup(c.Close)
	return c
}

// Lasting returns the handshake of a new session that outlasts a test.
func Lasting() Hello { return Hello{TimeoutMillis: 120_000} }

// Open connects and shakes hands, which must succeed.
func Open(t testing.TB, address string, hello Hello) *Conn {
	t.Helper()
	c := Dial(t, address)
	if answered := c.Handshake(hello); !answered || c.Session == 0 {
		t.Fatalf("%s gave no session: answered %v, with %+v", address, answered, c.Welcome)
	}
	return c
}

// Close drops the connection and leaves the session open.
func (c *Conn) Close() { c.socket.Close() }

// Handshake fills c.Welcome. It returns false if the server closes the connection instead.
func (c *Conn) Handshake(h Hello) bool {
	c.t.Helper()
	fields := Request{}.Int(h.ProtocolVersion).Long(int64(h.LastZxidSeen)).Int(h.TimeoutMillis).Long(int64(h.Session)).Text(h.Password)
	if !h.OmitReadOnly {
		fields = fields.Bool(h.ReadOnly)
	}
	c.Write(append(intBytes(int32(len(fields.Body))), fields.Body...))
	r, answered := c.read()
	if !answered {
		return false
	}
	const restOfReplyHeader = 12
	if r.expect("the protocol version", r.int(), 0); len(r.rest) == restOfReplyHeader {
		r.long()
		c.Refusal = Code(r.int())
	} else {
		c.Welcome = Welcome{TimeoutMillis: r.int(), Session: SessionID(r.long()), Password: r.text()}
		c.HasReadOnly = len(r.rest) > 0
		c.ReadOnly = c.HasReadOnly && r.bool()
	}
	if err := r.finish(); err != nil {
		c.t.Fatalf("answer to the handshake: %v", err)
	}
	return true
}

// Write sends bytes as they are. If the server has closed the connection, the next read says so.
func (c *Conn) Write(b []byte) {
	c.t.Helper()
	_ = c.socket.SetWriteDeadline(time.Now().Add(patience))
	if _, err := c.socket.Write(b); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("%v", err)
	}
}

// Send writes requests in one piece.
func (c *Conn) Send(requests ...Request) {
	c.t.Helper()
	var b []byte
	for _, r := range requests {
		if r.Xid == 0 {
			c.lastXid++
			r.Xid = c.lastXid
		}
		b = slices.Concat(b, intBytes(int32(r.FrameBytes())), intBytes(int32(r.Xid)), intBytes(int32(r.Op)), r.Body)
		if r.Op == OpPing {
			r.Xid = pingXid
		}
		c.unanswered = append(c.unanswered, r)
	}
	c.Write(b)
}

func (c *Conn) read() (_ *reader, open bool) {
	c.t.Helper()
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	var length uint32
	if err := binary.Read(c.in, binary.BigEndian, &length); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("the server is silent; unanswered: %v", c.unanswered)
	} else if err != nil {
		return nil, false
	}
	frame, err := io.ReadAll(io.LimitReader(c.in, int64(length)))
	if len(frame) < int(length) {
		c.t.Fatalf("got %d bytes of a frame of %d: %v", len(frame), length, err)
	}
	return &reader{rest: frame}, true
}

// Next returns the next frame, or false once the server has closed the connection.
func (c *Conn) Next() (f Frame, open bool) {
	c.t.Helper()
	r, open := c.read()
	if !open {
		return f, false
	}
	f = Frame{Xid: Xid(r.int()), Zxid: Zxid(r.long())}
	if code := Code(r.int()); f.Xid == eventXid {
		f.Event = r.event(f.Zxid, code)
	} else {
		f.Request = c.claim(f.Xid)
		f.Result = r.result(f.Request.Op, code)
	}
	if err := r.finish(); err != nil {
		c.t.Fatalf("frame with xid %d, for %v: %v", f.Xid, f.Request, err)
	}
	return f, true
}

func (c *Conn) claim(xid Xid) Request {
	c.t.Helper()
	i := slices.IndexFunc(c.unanswered, func(r Request) bool { return r.Xid == xid })
	if i < 0 || i > 0 && c.unanswered[i].Op != OpAuth && c.unanswered[i].Op != OpSASL {
		c.t.Fatalf("a reply with xid %d is out of turn; unanswered: %v", xid, c.unanswered)
	}
	request := c.unanswered[i]
	c.unanswered = slices.Delete(c.unanswered, i, i+1)
	return request
}

// Burst sends requests at once. It returns all frames up to the last reply, or up to a close.
func (c *Conn) Burst(requests ...Request) (frames []Frame, open bool) {
	c.t.Helper()
	for c.Send(requests...); len(c.unanswered) > 0; {
		f, open := c.Next()
		if !open {
			return frames, false
		}
		frames = append(frames, f)
	}
	return frames, true
}

// Do returns the reply to a request, and keeps the events before it for Events.
func (c *Conn) Do(request Request) Frame {
	c.t.Helper()
	frames, open := c.Burst(request)
	if !open {
		c.t.Fatalf("%v: the server closed the connection", request)
	}
	last := len(frames) - 1
	for _, f := range frames[:last] {
		c.events = append(c.events, *f.Event)
	}
	return frames[last]
}

// Expect is Do for a reply that must have the code.
func (c *Conn) Expect(code Code, request Request) Frame {
	c.t.Helper()
	reply := c.Do(request)
	if reply.Code != code {
		c.t.Fatalf("%v: code %d, want %d", request, reply.Code, code)
	}
	return reply
}

// Must is Do for a request that must succeed.
func (c *Conn) Must(request Request) Frame {
	c.t.Helper()
	return c.Expect(OK, request)
}

// Events returns the events since the last call, of all changes that the server has applied.
func (c *Conn) Events() []Event {
	c.t.Helper()
	c.Must(Ping())
	events := c.events
	c.events = nil
	return events
}

// ExpectClose sends the requests, and requires that a close comes next.
func (c *Conn) ExpectClose(requests ...Request) {
	c.t.Helper()
	c.Send(requests...)
	if f, open := c.Next(); open {
		c.t.Fatalf("got %+v, want a close", f)
	}
}
