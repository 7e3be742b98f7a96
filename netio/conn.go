package netio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/panjf2000/gnet/v2"
	"golang.org/x/sys/unix"

	"github.com/troupe/troupe/internal/wire"
)

// readBytes is the most that one read takes from a socket.
const readBytes = 64 << 10

// inputBudgetBytes is the amount of input, not yet taken by the receiver, at which we stop reading.
const inputBudgetBytes = 256 << 10

// Receiver is told what happens on one connection.
type Receiver interface {
	// Ready says that there is new input.
	Ready()
	// Room says that the unsent output has fallen below the limit for which Full was true.
	Room()
	// Progressed says that a socket which was full has taken more output.
	Progressed()
	// Closed says that the connection has ended. No call follows it.
	Closed(cause error)
}

// Conn is a client's connection. It is used only in its loop's turns.
type Conn struct {
	loop     *Loop
	receiver Receiver
	remote   netip.AddrPort
	// polled is set while gnet polls the socket, and parked while it is off the poller. Both are nil while a
	// goroutine is putting the socket back on the poller.
	polled gnet.Conn
	parked net.Conn
	// secure is nil for plain text.
	secure  *tlsLayer
	isOwner bool

	in, out []byte
	// insertions belong into out. They last only until the end of the turn.
	insertions wire.Insertions
	// writing is the output that goes to the parked socket ahead of out. isWriting says that a goroutine is at it,
	// or waits for the client to hang up.
	writing   []byte
	isWriting bool
	// inArrayBytes and writingArrayBytes are the sizes of the arrays that in and writing are the ends of.
	inArrayBytes, writingArrayBytes int
	// allowedBytes is the length that AllowFrame has given the next frame, or 0.
	allowedBytes int
	// bufferedBytes is this connection's share of Loop.bufferedBytes.
	bufferedBytes int
	// cause is set once the connection is to be closed, and lingerUntil with it.
	cause       error
	lingerUntil time.Time
	// roomBelow is the limit for which Full has returned true, so that the receiver is owed a call of Room. It is 0 if none is.
	roomBelow                 int
	readsStopped, readsPaused bool
	flushScheduled            bool
	aborted                   bool
	// isSlotReleased says that the connection no longer counts against the limits.
	isSlotReleased bool
	// finished says that the socket is closed.
	finished bool
}

// Remote returns the client's address.
func (c *Conn) Remote() netip.AddrPort { return c.remote }

// Unread returns the buffered input that Frame has not consumed.
func (c *Conn) Unread() []byte { return c.in }

func (c *Conn) nextFrameBytes() (size int, whole bool) {
	if len(c.in) < 4 {
		return 0, false
	}
	size = int(int32(binary.BigEndian.Uint32(c.in)))
	return size, len(c.in)-4 >= size
}

// Frame consumes the next complete frame, which is valid until the receiver returns. A negative or oversized
// length closes the connection.
func (c *Conn) Frame() (frame []byte, ok bool) {
	size, whole := c.nextFrameBytes()
	if most := c.maxFrameBytes(); size < 0 || size > most {
		c.Close(fmt.Errorf("%w: %d bytes, and jute.maxbuffer is %d", ErrFrameSize, size, most))
	}
	if !whole || c.cause != nil {
		return nil, false
	}
	frame, c.in = c.in[4:4+size:4+size], c.in[4+size:]
	c.allowedBytes = 0
	c.scheduleFlush()
	return frame, true
}

func (c *Conn) maxFrameBytes() int { return max(c.loop.server.options.MaxFrameBytes, c.allowedBytes) }

// AllowFrame lets the next frame have that length, although it is beyond Options.MaxFrameBytes.
func (c *Conn) AllowFrame(bytes int) {
	c.allowedBytes = bytes
	c.scheduleFlush()
}

// ErrFrameSize is the cause of closing a connection that announced too long a frame.
var ErrFrameSize = errors.New("frame too long")

// Output returns the unsent output, for the caller to append to and hand to SetOutput.
func (c *Conn) Output() []byte {
	if c.out == nil {
		c.out = c.loop.takeBuffer()
	}
	return c.out
}

// SetOutput stores the buffer that Output returned, after the caller has appended to it. It is written at the
// end of the loop's turn.
func (c *Conn) SetOutput(b []byte) {
	c.out = b
	c.insertions.DropAfter(len(b))
	c.scheduleFlush()
}

// Full reports whether the unsent output has reached a limit. If so, Room is called once it is less.
func (c *Conn) Full(limitBytes int) bool {
	full := c.unsentBytes() >= limitBytes
	if full {
		c.roomBelow = limitBytes
	}
	return full
}

func (c *Conn) unsentBytes() int {
	if c.secure != nil {
		return len(c.out) + len(c.writing) + len(c.secure.encrypted)
	}
	return len(c.out) + c.insertions.Bytes() + len(c.writing)
}

// forSocket returns the buffer that goes to the socket: the encrypted output under TLS, and else the plain one.
func (c *Conn) forSocket() *[]byte {
	if c.secure != nil {
		return &c.secure.encrypted
	}
	return &c.out
}

// Close takes no more input, and closes the connection once the output is written.
func (c *Conn) Close(cause error) {
	if c.cause == nil {
		c.cause = cause
		c.lingerUntil = time.Now().Add(MaxLinger)
		c.scheduleFlush()
	}
}

// Abort resets the connection at the end of the turn, also if it is being closed already. Output that has not
// been sent is dropped, the kernel's too.
func (c *Conn) Abort(cause error) {
	c.Close(cause)
	c.aborted = true
	c.scheduleFlush()
}

// resetOnClose can fail only on a socket that is broken already.
func (c *Conn) resetOnClose() {
	if c.polled != nil {
		_ = c.polled.SetLinger(0)
	}
	if tcp, isTCP := c.parked.(*net.TCPConn); isTCP {
		_ = tcp.SetLinger(0)
	}
}

// StopReading keeps the connection open for output after the client has closed its half, as netcat
// does. gnet would close it at the end of input.
func (c *Conn) StopReading() {
	c.readsStopped = true
	c.scheduleFlush()
}

// PauseReading leaves further input in the socket, or takes it again.
func (c *Conn) PauseReading(paused bool) {
	c.readsPaused = paused
	c.scheduleFlush()
}

// Closing reports whether Close has been called or the connection is gone.
func (c *Conn) Closing() bool { return c.cause != nil }

func (c *Conn) scheduleFlush() {
	if !c.flushScheduled {
		c.flushScheduled = true
		c.loop.toFlush = append(c.loop.toFlush, c)
	}
}

func (c *Conn) attach(polled gnet.Conn) {
	c.polled = polled
	if c.receiver == nil {
		c.loop.conns[c] = struct{}{}
		c.contain(func() { c.receiver = c.loop.handler.Opened(c) })
		if c.secure != nil {
			c.receive(nil) // TLS may hold data that arrived with the end of the handshake.
		}
	}
	c.scheduleFlush()
}

func (c *Conn) receive(data []byte) {
	switch {
	case c.cause != nil:
	case c.secure != nil:
		c.contain(func() { c.receiveEncrypted(data) })
	default:
		c.contain(func() { c.deliver(data) })
	}
}

// deliver shows data to the receiver without copying it, and then copies only the part that was not consumed.
func (c *Conn) deliver(data []byte) {
	borrowed := len(c.in) == 0
	if borrowed {
		c.in = data
	} else {
		c.in = append(c.in, data...)
		c.inArrayBytes = max(c.inArrayBytes, cap(c.in))
	}
	c.receiver.Ready()
	if borrowed && len(data) == readBytes {
		c.readRestOfFrame()
	}
	if borrowed && len(c.in) > 0 {
		c.copyInput()
	}
	c.scheduleFlush()
}

// readRestOfFrame follows a read that has filled its buffer and cut a frame. The rest is likely to be in the socket, and taking it
// now saves the frame an array that it would outgrow at once.
func (c *Conn) readRestOfFrame() {
	size, isWhole := c.nextFrameBytes()
	missingBytes := 4 + size - len(c.in)
	if isWhole || size <= 0 || missingBytes > readBytes || c.polled == nil || c.secure != nil || c.cause != nil || c.inputFull() {
		return
	}
	frame := append(slices.Grow(c.loop.cutFrame[:0], 4+size), c.in...)
	c.loop.cutFrame = frame
	n, _ := unix.Read(c.polled.Fd(), frame[len(frame):4+size]) // The poller finds the end of input.
	if n > 0 {
		c.in = frame[:len(frame)+n]
		c.loop.handler.BeginTurn()
		c.receiver.Ready()
	}
}

func (c *Conn) inputFull() bool {
	size, whole := c.nextFrameBytes()
	return c.readsStopped || c.readsPaused || (whole || size > c.maxFrameBytes()) && len(c.in) >= inputBudgetBytes
}

// flush writes the output, and then closes, parks or unparks the connection as it needs.
func (c *Conn) flush() {
	switch {
	case c.aborted && c.loop.hasGuest:
		c.loop.Post(c.scheduleFlush)
		return
	case c.aborted:
		c.resetOnClose()
		c.finish(c.cause)
		return
	}
	if c.secure != nil && !c.finished {
		c.encryptOutput()
	}
	if c.loop.hasGuest {
		c.flushAsGuest()
	} else {
		c.flushSocket()
	}
	c.trimBuffers()
	if c.unsentBytes() < c.roomBelow && c.cause == nil {
		c.roomBelow = 0
		c.receiver.Room()
	}
}

func (c *Conn) flushSocket() {
	if c.polled != nil {
		c.flushPolled()
	}
	if c.parked != nil && !c.isWriting {
		c.flushParked()
	}
}

func (c *Conn) flushPolled() {
	written, isWhole, err := c.writePolled()
	if err != nil && !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
		c.finish(err)
		return
	}
	if !isWhole {
		c.beginWriting(written)
		c.park()
		return
	}
	out := c.forSocket()
	c.loop.returnBuffer(*out)
	*out = nil
	if c.cause != nil {
		c.finish(c.cause)
	} else if c.inputFull() {
		c.park()
	}
}

// writePolled releases the slot ahead of a last reply, since a client that has closed its session may reconnect as soon
// as it has read that. A connection that has to linger takes its slot back.
func (c *Conn) writePolled() (written int, isWhole bool, err error) {
	if c.cause != nil {
		c.releaseSlot()
	}
	written, isWhole, err = c.writeOutput()
	if !isWhole && c.isSlotReleased {
		c.isSlotReleased = false
		c.loop.server.retake(c.remote.Addr())
	}
	return written, isWhole, err
}

func (c *Conn) releaseSlot() {
	if !c.isOwner && !c.isSlotReleased {
		c.isSlotReleased = true
		c.loop.server.release(c.remote.Addr())
	}
}

// unpoll closes gnet's descriptor. It clears the context first, so that OnClose ignores the close.
func (c *Conn) unpoll() {
	if c.polled != nil {
		c.polled.SetContext(nil)
		_ = c.polled.EventLoop().Close(c.polled) // The descriptor is gone either way.
		c.polled = nil
	}
}

func (c *Conn) finish(cause error) {
	if c.finished {
		return
	}
	c.finished = true
	if c.cause == nil {
		c.cause = cause
	}
	// Release the slot before the client can see the close, so that an immediate reconnect is within the limits.
	c.releaseSlot()
	c.noteLoss()
	c.unpoll()
	if c.parked != nil {
		c.parked.Close()
	}
	c.parked = nil
	c.in = nil
	c.out = nil
	c.insertions = wire.Insertions{}
	*c.forSocket() = nil
	c.writing = nil
	c.trimBuffers()
	delete(c.loop.conns, c)
	if c.receiver != nil { // There is none if Opened has panicked.
		c.contain(func() { c.receiver.Closed(c.cause) })
	}
}
