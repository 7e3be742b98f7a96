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

// Transport is what a port takes. The zero value is plain text.
type Transport struct {
	// TLS shakes hands as the server. ctx bounds any lookup of names that this needs.
	TLS func(ctx context.Context, conn net.Conn) (*tls.Conn, error)
	// PlainToo also lets in those who do not open with TLS.
	PlainToo bool
}

// recordOfHandshake is the first byte of TLS. No plain protocol of ours opens with it: as the top of a
// length it would announce 350 MB.
const recordOfHandshake = 0x16

// LooksLikeTLS reports whether what has come to a plain port is the start of a TLS handshake.
func LooksLikeTLS(opening []byte) bool { return bytes.HasPrefix(opening, []byte{recordOfHandshake, 3}) }

var errPlainText = errors.New("the peer speaks plain text, and this port takes only TLS")

// handshake runs TLS over conn, which reads from socket. For plain text it returns nil, and has read nothing.
func (t Transport) handshake(ctx context.Context, socket, conn net.Conn) (*tls.Conn, error) {
	if t.TLS == nil {
		return nil, nil
	}
	switch first, err := peek(socket); {
	case err != nil:
		return nil, err // A health check, which is not worth a warning.
	case first == recordOfHandshake:
		secured, err := t.TLS(ctx, conn)
		if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
			return nil, err // Members give up a dial whenever the other's call comes first.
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
