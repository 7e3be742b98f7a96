// Package pipelines_test sends requests far ahead of their replies, as stock clients seldom do.
package pipelines_test

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/harness"
	"github.com/troupe/troupe/internal/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

// longSessions keeps a client that is held up on purpose from expiring.
func longSessions() harness.Options {
	return harness.Options{Config: []string{"maxSessionTimeout=120000"}}
}

type client struct {
	t        *testing.T
	socket   net.Conn
	in       *bufio.Reader
	queued   []byte
	lastXid  wire.Xid
	session  wire.SessionID
	password []byte
}

type reply struct {
	xid  wire.Xid
	zxid wire.Zxid
	code wire.Code
	wire.Decoder
}

func connect(t *testing.T, m *harness.Member) *client { return (&client{t: t}).resume(m) }

// resume opens another connection for the client's session.
func (c *client) resume(m *harness.Member) *client {
	socket, err := net.Dial("tcp", m.Address)
	harness.Check(c.t, err)
	c.t.Cleanup(func() { socket.Close() })
	harness.Check(c.t, socket.SetDeadline(time.Now().Add(2*harness.Patience)))
	next := &client{t: c.t, socket: socket, in: bufio.NewReader(socket)}
	hello := wire.AppendBuffer(wire.AppendLong(wire.AppendInt(make([]byte, 12), 120000), c.session), c.password)
	_, err = socket.Write(wire.AppendBuffer(nil, hello))
	harness.Check(c.t, err)
	d, err := next.frame()
	harness.Check(c.t, err)
	d.Long()
	if next.session, next.password = wire.SessionID(d.Long()), d.Buffer(); next.session == 0 {
		c.t.Fatal("the session has expired")
	}
	return next
}

func (c *client) frame() (wire.Decoder, error) {
	var length [4]byte
	if _, err := io.ReadFull(c.in, length[:]); err != nil {
		return wire.Decoder{}, err
	}
	frame := make([]byte, binary.BigEndian.Uint32(length[:]))
	_, err := io.ReadFull(c.in, frame)
	return wire.NewDecoder(frame), err
}

func (c *client) queue(request []byte) wire.Xid {
	c.lastXid++
	c.queued = wire.AppendBuffer(c.queued, append(wire.AppendInt(nil, c.lastXid), request...))
	return c.lastXid
}

// flush sends in the background, since a server that slows us down must not keep us from reading.
// A failure shows as missing replies.
func (c *client) flush() {
	go func(b []byte) { _, _ = c.socket.Write(b) }(c.queued)
	c.queued = nil
}

func (c *client) next() reply {
	c.t.Helper()
	d, err := c.frame()
	harness.Check(c.t, err)
	r := reply{xid: wire.Xid(d.Int()), zxid: wire.Zxid(d.Long()), code: wire.Code(d.Int())}
	r.Decoder = d
	return r
}

func (c *client) expect(xid wire.Xid) reply {
	c.t.Helper()
	r := c.next()
	if r.xid != xid || r.code != wire.OK {
		c.t.Fatalf("got xid %d with code %d, want xid %d", r.xid, r.code, xid)
	}
	return r
}

func (c *client) call(request []byte) reply {
	c.t.Helper()
	xid := c.queue(request)
	c.flush()
	return c.expect(xid)
}

// version reads it from the Stat at the end of a reply.
func (r reply) version() int {
	const statBytes, versionAt = 68, 32
	return int(binary.BigEndian.Uint32(r.Rest()[len(r.Rest())-statBytes+versionAt:]))
}

func on(op wire.Op, path string) []byte { return wire.AppendString(wire.AppendInt(nil, op), path) }

func create(path string, data []byte) []byte {
	return wire.AppendInt(append(wire.AppendBuffer(on(wire.OpCreate, path), data), wire.OpenACLs...), wire.Persistent)
}

func set(path string, data []byte) []byte {
	return wire.AppendInt(wire.AppendBuffer(on(wire.OpSetData, path), data), wire.AnyVersion)
}

func get(path string, watch bool) []byte { return wire.AppendBool(on(wire.OpGetData, path), watch) }
