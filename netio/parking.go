package netio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// MaxLinger is how long a closed connection may take to read its last output.
const MaxLinger = 2 * time.Second

// park takes the socket off the poller. Nothing reads it then, so TCP flow control slows the client down.
func (c *Conn) park() {
	fd, err := c.polled.Dup()
	if err == nil {
		c.parked, err = connFor(fd)
	}
	if err != nil {
		c.fail(fmt.Errorf("cannot take it off the poller to slow it down: %w", err))
		return
	}
	c.unpoll()
}

// flushParked takes the next step for a parked connection: it writes output, or closes the connection, or puts it
// back on the poller.
func (c *Conn) flushParked() {
	socket := c.parked
	loop := c.loop
	if len(c.writing) == 0 {
		c.beginWriting(0)
	}
	switch {
	case len(c.writing) > 0 && (c.cause == nil || time.Now().Before(c.lingerUntil)):
		c.isWriting = true
		piece := c.writing
		loop.parkedWorkers.Go(func() {
			written, err := writeFor(loop.probePeriod(), socket, piece)
			loop.Post(func() { c.written(written, err) })
		})
	case c.cause != nil && c.readsStopped && c.secure != nil:
		c.isWriting = true
		deadline := c.lingerUntil
		loop.parkedWorkers.Go(func() {
			awaitHangUp(socket, deadline)
			loop.Post(func() { c.finish(c.cause) })
		})
	case c.cause != nil:
		c.finish(c.cause)
	case !c.inputFull():
		c.parked = nil
		loop.parkedWorkers.Go(func() {
			switch err := loop.enroll(socket, c); {
			case errors.Is(err, errReset):
				loop.Post(func() { c.finish(err) })
			case err != nil:
				loop.Post(func() { c.fail(err) })
			}
		})
	}
}

// awaitHangUp ends the output, and discards input until the client has closed or the deadline has passed. A TLS client closes
// its half by sending an alert. If that is unread when we close, or comes later, the kernel resets the connection and drops
// the output that it still holds. An error means that the connection is over.
func awaitHangUp(socket net.Conn, deadline time.Time) {
	if tcp, isTCP := socket.(*net.TCPConn); isTCP {
		_ = tcp.CloseWrite()
	}
	if socket.SetReadDeadline(deadline) == nil {
		_, _ = io.Copy(io.Discard, socket)
	}
}

// maxProbePeriod leaves a closed connection several tries within MaxLinger.
const maxProbePeriod = MaxLinger / 4

func (l *Loop) probePeriod() time.Duration {
	return min(cmp.Or(l.server.options.ProbePeriod, maxProbePeriod), maxProbePeriod)
}

// writeFor writes as much as the socket takes within a period. The kernel wakes a writer only when a third of its buffer
// is free, which takes a slow client longer than its session lasts. A new write takes whatever room there is.
func writeFor(period time.Duration, socket net.Conn, b []byte) (written int, err error) {
	if err := socket.SetWriteDeadline(time.Now().Add(period)); err != nil {
		return 0, err
	}
	written, err = socket.Write(b)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return written, nil
	}
	return written, err
}

func (c *Conn) written(count int, err error) {
	c.isWriting = false
	if err != nil || c.finished {
		c.finish(err)
		return
	}
	c.writing = c.writing[count:]
	c.scheduleFlush()
	if count > 0 {
		c.contain(c.receiver.Progressed)
	}
	if !c.finished && !c.inputFull() {
		c.readParked()
	}
}

// readParked takes what has arrived, without waiting. The end of input is left for the poller to find.
func (c *Conn) readParked() {
	raw, err := c.parked.(syscall.Conn).SyscallConn()
	data := c.loop.parkedInput()
	n := 0
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), data) })
	}
	if err != nil {
		c.finish(err)
	} else if n > 0 {
		c.loop.handler.BeginTurn()
		c.receive(data[:n])
	}
}

// parkedInput returns the buffer for one such read, which is as long as gnet's.
func (l *Loop) parkedInput() []byte {
	if l.readBuffer == nil {
		l.readBuffer = make([]byte, readBytes)
	}
	return l.readBuffer
}
