package netio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// handshakeTimeout is how long a handshake may wait for its peer, in all.
	handshakeTimeout = 10 * time.Second
	// handshakeReadBytes is enough for a ClientHello with a post-quantum key share.
	handshakeReadBytes = 2 << 10
)

var errGaveUp = errors.New("the client has left before its TLS handshake had a turn")

// clientHandshake does the I/O of one client's TLS handshake. It holds a turn only while crypto/tls computes: it
// takes one when a whole record has arrived, and releases it before it touches the network again. The timeout runs
// only while it neither holds a turn nor waits for one.
type clientHandshake struct {
	ctx     context.Context
	socket  net.Conn
	turns   *turns
	rank    rank
	hasTurn bool
	timeout pausableTimer
	// heard says that the client has sent a byte, and waited is the time spent waiting for turns.
	heard  bool
	waited time.Duration
	// in has not been given to crypto/tls yet, and out has not been written to the socket.
	in, out []byte
}

// run performs the server's side, and closes the socket if that fails. It returns nil if the client speaks plain
// text and the port allows that.
func (h *clientHandshake) run(ctx context.Context, transport Transport, timeout time.Duration) (*tlsLayer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	h.ctx = ctx
	h.timeout.start(timeout, func() { cancel(context.DeadlineExceeded) })
	defer h.timeout.pause()
	defer h.releaseTurn() // After a panic.
	return runHandshake(ctx, h.socket, func() (_ *tlsLayer, err error) {
		layer := &tlsLayer{Conn: h.socket, handshake: h}
		layer.tls, err = transport.handshake(ctx, h.socket, layer)
		h.releaseTurn()
		flushErr := h.flush() // After a failure this sends the alert.
		if err = cmp.Or(err, flushErr); err != nil || layer.tls == nil {
			return nil, err
		}
		layer.handshake = nil
		layer.arrived = bytes.Clone(h.in)
		layer.opened = time.Now()
		return layer, nil
	})
}

// nextRecord returns a whole record, and holds a turn then.
func (h *clientHandshake) nextRecord() ([]byte, error) {
	h.heard = true
	if firstRecordBytes(h.in) == 0 {
		h.releaseTurn()
		if err := h.awaitRecord(); err != nil {
			return nil, err
		}
		if err := h.takeTurn(); err != nil {
			return nil, err
		}
	}
	size := firstRecordBytes(h.in)
	record := h.in[:size]
	h.in = h.in[size:]
	return record, nil
}

func (h *clientHandshake) awaitRecord() error {
	if err := h.flush(); err != nil {
		return err
	}
	for firstRecordBytes(h.in) == 0 {
		h.in = slices.Grow(h.in, handshakeReadBytes)
		n, err := h.socket.Read(h.in[len(h.in):cap(h.in)])
		if err != nil {
			return err
		}
		h.in = h.in[:len(h.in)+n]
	}
	return nil
}

// write keeps b for the next flush, since a write to the socket may wait.
func (h *clientHandshake) write(b []byte) {
	h.out = append(h.out, b...)
	h.rank = rankBegun
}

func (h *clientHandshake) flush() error {
	if len(h.out) == 0 {
		return nil
	}
	_, err := h.socket.Write(h.out)
	h.out = nil
	return err
}

// outsideTurn calls wait without a turn, and then takes one again.
func (h *clientHandshake) outsideTurn(wait func()) error {
	h.releaseTurn()
	wait()
	return h.takeTurn()
}

func (h *clientHandshake) takeTurn() error {
	h.timeout.pause()
	began := time.Now()
	err := h.turns.take(h.ctx, h.rank, h.checkPresent)
	h.waited += time.Since(began)
	h.hasTurn = err == nil
	if err != nil {
		h.timeout.resume()
	}
	return err
}

func (h *clientHandshake) releaseTurn() {
	if h.hasTurn {
		h.hasTurn = false
		h.turns.release()
		h.timeout.resume()
	}
}

// checkPresent returns errGaveUp if the client has hung up before our first answer. Later the end of its input
// proves nothing: netcat sends a four-letter word with its last handshake message, and closes its half.
func (h *clientHandshake) checkPresent() error {
	if h.rank == rankBegun {
		return nil
	}
	raw, err := h.socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	hungUp := false
	err = raw.Control(func(fd uintptr) {
		// The end of input may lie behind an alert.
		var piece [256]byte
		for len(h.in) < 2*maxRecordBodyBytes {
			n, failure := unix.Read(int(fd), piece[:])
			if n <= 0 {
				hungUp = !errors.Is(failure, unix.EAGAIN) && !errors.Is(failure, unix.EINTR)
				return
			}
			h.in = append(h.in, piece[:n]...)
		}
	})
	if hungUp {
		return errGaveUp
	}
	return err
}

// pausableTimer calls a function once it has run for a given time in all.
type pausableTimer struct {
	timer     *time.Timer
	left      time.Duration
	resumedAt time.Time
}

func (p *pausableTimer) start(after time.Duration, expire func()) {
	p.left = after
	p.resumedAt = time.Now()
	p.timer = time.AfterFunc(after, expire)
}

func (p *pausableTimer) pause() {
	p.timer.Stop()
	p.left -= time.Since(p.resumedAt)
}

func (p *pausableTimer) resume() {
	p.resumedAt = time.Now()
	p.timer.Reset(p.left)
}
