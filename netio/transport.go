package netio

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// Transport says whether a port accepts TLS, plain text or both. The zero value is plain text.
type Transport struct {
	// TLS runs the server side of the handshake. ctx bounds any DNS lookup that this needs.
	TLS func(ctx context.Context, conn net.Conn) (*tls.Conn, error)
	// PlainToo also accepts connections that do not begin with TLS.
	PlainToo bool
}

// tlsHandshakeRecord is the first byte of a TLS handshake. No plain protocol of ours begins with it: as the high
// byte of a length it would announce 350 MB.
const tlsHandshakeRecord = 0x16

// LooksLikeTLS reports whether what has come to a plain port is the start of a TLS handshake.
func LooksLikeTLS(opening []byte) bool {
	return bytes.HasPrefix(opening, []byte{tlsHandshakeRecord, 3})
}

var errPlainText = errors.New("the peer speaks plain text, and this port takes only TLS")

// handshake runs TLS over conn, which reads from socket. For plain text it returns nil, and has read nothing.
func (t Transport) handshake(ctx context.Context, socket, conn net.Conn) (*tls.Conn, error) {
	if t.TLS == nil {
		return nil, nil
	}
	switch first, err := peek(socket); {
	case err != nil:
		return nil, err // A health check, which is not worth a warning.
	case first == tlsHandshakeRecord:
		secured, err := t.TLS(ctx, conn)
		if errors.Is(err, errGaveUp) || errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
			return nil, err // Routine: a member abandons its dial when the peer's connection arrives first.
		}
		return secured, untrusted(err)
	case t.PlainToo:
		return nil, nil
	default:
		return nil, untrusted(errPlainText)
	}
}

// peek waits for the first byte, and leaves it in the socket.
func peek(socket net.Conn) (byte, error) {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var first [1]byte
	var n int
	var failure error
	err = raw.Read(func(fd uintptr) (done bool) {
		n, _, failure = unix.Recvfrom(int(fd), first[:], unix.MSG_PEEK)
		return !errors.Is(failure, unix.EAGAIN)
	})
	if err = errors.Join(err, failure); err == nil && n == 0 {
		err = io.EOF
	}
	return first[0], err
}
