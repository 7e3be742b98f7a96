package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

// ErrProtocol reports a server that answers out of order, or with something that is no reply.
var ErrProtocol = errors.New("the server broke the protocol")

const (
	lengthBytes, replyHeaderBytes = 4, 16
	// An idle session needs next to no buffer. That of a busy one grows.
	firstBufferBytes, batchBytes = 256, 128 << 10
	maxReplyBytes                = 1 << 30
	// closeLimit is how long the end of a session is waited for. After that it is left to expire.
	closeLimit = 5 * time.Second
)

// clientConn is a connection with a session, which it keeps alive. One goroutine may send while another reads.
type clientConn struct {
	socket    net.Conn
	handshake wire.ConnectRequest
	server    int
	address   string
	// sent belongs to the sending goroutine, and all fields below it to the reading one.
	sent     uint32
	answered uint32
	events   int
	// in[from:to] has been received and not yet taken.
	in       []byte
	from, to int
	// body is the body of the reply that nextReply last returned. It is valid until the next receive.
	body    []byte
	renewAt time.Time
}

func newClientConn(conn net.Conn, handshake wire.ConnectRequest, server int, address string) *clientConn {
	keepAlive(conn, handshake.Timeout.Duration()/3)
	return &clientConn{socket: conn, handshake: handshake, server: server, address: address, in: make([]byte, firstBufferBytes)}
}

// keepAlive pings until conn is closed. A Write is never mixed with another, and readers skip the answers.
func keepAlive(conn net.Conn, interval time.Duration) {
	time.AfterFunc(interval, func() {
		if ping(conn) == nil {
			keepAlive(conn, interval)
		}
	})
}

func ping(conn net.Conn) error {
	b, length := wire.Reserve(nil)
	_, err := conn.Write(wire.SetLength(wire.AppendInt(wire.AppendInt(b, wire.XidPing), wire.OpPing), length))
	return err
}

// xid stays positive, since negative ones have fixed meanings.
func xid(count uint32) wire.Xid { return wire.Xid(count%(1<<30) + 1) }

// begin appends the start of a request. The caller adds the opcode and the body, and sets the length.
func (c *clientConn) begin(b []byte) (grown []byte, length int) {
	b, length = wire.Reserve(b)
	c.sent++
	return wire.AppendInt(b, xid(c.sent-1)), length
}

// receive waits for more bytes. Pings are answered, so silence for a session's timeout is a failure.
func (c *clientConn) receive() error {
	if now := time.Now(); now.After(c.renewAt) {
		timeout := c.handshake.Timeout.Duration()
		c.renewAt = now.Add(timeout / 8)
		if err := c.socket.SetReadDeadline(c.renewAt.Add(timeout)); err != nil {
			return err
		}
	}
	rest := c.in[c.from:c.to]
	if c.to == len(c.in) && (c.from == 0 || len(c.in) < batchBytes) {
		c.in = make([]byte, 2*len(c.in))
	}
	c.from, c.to = 0, copy(c.in, rest)
	n, err := c.socket.Read(c.in[c.to:])
	c.to += n
	if n == 0 && err != nil {
		return fmt.Errorf("lost the connection to %s: %w", c.address, err)
	}
	return nil
}

// nextReply returns the code of the next reply, if all of it has been received, and checks its xid and zxid.
func (c *clientConn) nextReply() (code wire.Code, found bool, err error) {
	for c.to-c.from >= lengthBytes {
		b := c.in[c.from:c.to]
		length := int(binary.BigEndian.Uint32(b))
		if length < replyHeaderBytes || length > maxReplyBytes {
			return 0, false, fmt.Errorf("%w: %s sent a reply of %d bytes", ErrProtocol, c.address, length)
		}
		if len(b) < lengthBytes+length {
			break
		}
		c.from += lengthBytes + length
		got := wire.Xid(binary.BigEndian.Uint32(b[4:]))
		zxid := wire.Zxid(binary.BigEndian.Uint64(b[8:]))
		switch want := xid(c.answered); {
		case got == wire.XidPing:
		case got == wire.XidEvent:
			c.events++
		case got != want:
			return 0, false, fmt.Errorf("%w: %s answered request %d when %d was next", ErrProtocol, c.address, got, want)
		case zxid > 0 && zxid < c.handshake.LastZxidSeen:
			return 0, false, fmt.Errorf("%w: %s went back from zxid %v to %v", ErrProtocol, c.address, c.handshake.LastZxidSeen, zxid)
		default:
			c.answered++
			c.body = b[lengthBytes+replyHeaderBytes : lengthBytes+length]
			c.handshake.LastZxidSeen = max(c.handshake.LastZxidSeen, zxid)
			return wire.Code(binary.BigEndian.Uint32(b[16:])), true, nil
		}
	}
	return 0, false, nil
}

// call sends an opcode with its body, and requires success.
func (c *clientConn) call(request []byte) error {
	b, length := c.begin(nil)
	if _, err := c.socket.Write(wire.SetLength(append(b, request...), length)); err != nil {
		return err
	}
	for began := time.Now(); ; {
		code, found, err := c.nextReply()
		if err == nil && !found {
			err = c.receive()
		}
		switch {
		case err != nil:
			return err
		case found && code != wire.OK:
			return &client.Error{Code: code}
		case found:
			return nil
		case c.from == c.to && time.Since(began) > c.handshake.Timeout.Duration():
			return c.stalled()
		}
	}
}

func (c *clientConn) stalled() error {
	return fmt.Errorf("%s answered no request for %v", c.address, c.handshake.Timeout.Duration())
}

// multiCode finds why a multi failed. Its header says OK even then.
func multiCode(body []byte) wire.Code {
	d := wire.NewDecoder(body)
	for op, more := d.MultiPart(); more && op == wire.OpError; op, more = d.MultiPart() {
		if code := wire.Code(d.Int()); code != wire.OK {
			return code
		}
	}
	return wire.OK
}

// awaitEvents waits until the connection has received count events in all.
func (c *clientConn) awaitEvents(count int) error {
	for began := time.Now(); ; {
		_, found, err := c.nextReply()
		switch {
		case err != nil:
			return err
		case found || c.events > count:
			return fmt.Errorf("%w: %s sent more than the one event of a watch", ErrProtocol, c.address)
		case c.events == count:
			return nil
		case time.Since(began) > c.handshake.Timeout.Duration():
			return fmt.Errorf("%s sent no event for a watch within %v", c.address, c.handshake.Timeout.Duration())
		}
		if err := c.receive(); err != nil {
			return err
		}
	}
}

// close ends the session, or leaves it to expire if the server does not answer soon.
func (c *clientConn) close() { _ = c.endSession() }

func (c *clientConn) endSession() error {
	defer time.AfterFunc(closeLimit, func() { c.socket.Close() }).Stop()
	defer c.socket.Close()
	return c.call(wire.AppendInt(nil, wire.OpCloseSession))
}
