package netio

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// tlsLayer is the net.Conn beneath a client's tls.Conn. During the handshake, which has its own goroutine, it
// passes reads and writes to a clientHandshake. Afterwards it reads from and writes to memory buffers. So a TLS
// connection is polled, parked and bounded like a plain one, and needs no goroutine.
type tlsLayer struct {
	net.Conn
	tls *tls.Conn
	// handshake is nil once that is over, which was at opened.
	handshake *clientHandshake
	opened    time.Time
	arrived   []byte
	cursor    recordCursor
	// encrypted is TLS output that is ready for the socket.
	encrypted []byte
}

// Read stops at the end of a record. crypto/tls never shrinks its input buffer, and doubles it whenever a record
// does not fit behind the start of it that was read with the last.
func (r *tlsLayer) Read(b []byte) (_ int, err error) {
	if len(r.arrived) == 0 {
		if r.handshake == nil {
			return 0, os.ErrDeadlineExceeded // The only error from which crypto/tls can resume in mid-record.
		}
		if r.arrived, err = r.handshake.nextRecord(); err != nil {
			return 0, err
		}
	}
	n := r.cursor.advance(r.arrived[:min(len(b), len(r.arrived))])
	copy(b, r.arrived[:n])
	r.arrived = r.arrived[n:]
	return n, nil
}

func (r *tlsLayer) Write(b []byte) (int, error) {
	if r.handshake != nil {
		r.handshake.write(b)
	} else {
		r.encrypted = append(r.encrypted, b...)
	}
	return len(b), nil
}

// OutsideTurn implements certs.TurnTaker.
func (r *tlsLayer) OutsideTurn(wait func()) error { return r.handshake.outsideTurn(wait) }

// Secure reports whether the connection is under TLS.
func (c *Conn) Secure() bool { return c.secure != nil }

// Certificate returns the certificate that the client has proved to be its own, or nil.
func (c *Conn) Certificate() *x509.Certificate {
	if c.secure == nil {
		return nil
	}
	if chains := c.secure.tls.ConnectionState().VerifiedChains; len(chains) > 0 {
		return chains[0][0]
	}
	return nil
}

// receiveEncrypted decrypts and delivers all complete TLS records, so that TLS buffers at most one partial record.
func (c *Conn) receiveEncrypted(data []byte) {
	const recordBytes = 16 << 10
	plain := c.loop.plaintext[:0]
	if early := c.secure.arrived; len(early) > 0 {
		data = append(early, data...) // It came with the end of the handshake.
	}
	c.secure.arrived = data
	var err error
	for err == nil {
		var n int
		plain = slices.Grow(plain, recordBytes)
		n, err = c.secure.tls.Read(plain[len(plain):cap(plain)])
		plain = plain[:len(plain)+n]
	}
	c.secure.arrived = nil
	c.loop.plaintext = plain
	// Deliver even an empty result: that schedules a flush, and TLS may have produced output of its own.
	c.deliver(plain)
	if !errors.Is(err, os.ErrDeadlineExceeded) && (!c.readsStopped || !errors.Is(err, io.EOF)) {
		c.Close(err)
	}
}

// encryptOutput passes the plain output through TLS.
func (c *Conn) encryptOutput() {
	r := c.secure
	if r.encrypted == nil {
		r.encrypted = c.loop.takeBuffer()
	}
	if len(c.out) > 0 {
		if _, err := r.tls.Write(c.out); err != nil {
			c.Close(err)
		}
	}
	c.loop.returnBuffer(c.out)
	c.out = nil
	if c.cause != nil {
		_ = r.tls.CloseWrite() // It sends its alert once, and cannot fail in a way that matters now.
	}
	if len(r.encrypted) == 0 {
		c.loop.returnBuffer(r.encrypted)
		r.encrypted = nil
	}
}

// SetWriteDeadline does nothing. crypto/tls calls it around close_notify, when the embedded socket has long been
// closed in favour of gnet's duplicate.
func (r *tlsLayer) SetWriteDeadline(time.Time) error { return nil }
