package env

import (
	"crypto/x509"
	"net/netip"

	"github.com/troupe/troupe/internal/wire"
)

// EventLoop carries client connections. Its handler gets the messages that are sent to it.
type EventLoop interface {
	Address
	// Wake has the loop begin a turn. Any goroutine may call it.
	Wake()
	// WakeAfter is Wake for a little work, by an actor. If a sender is running that actor, it may take the turn itself afterwards.
	WakeAfter(caller Ref)
	// BufferedBytes is the sum of Conn.BufferedBytes, as of the last turn. Only the handler may call it.
	BufferedBytes() int
}

// LoopHandler is what runs on an event loop. A turn is one socket's event, or all the messages that wait.
type LoopHandler interface {
	Actor
	// BeginTurn comes after every read from a socket or from the mailbox, before what was read is used.
	BeginTurn()
	Opened(conn Conn) Receiver
	// EndTurn comes before output is written, and again after connections have been closed.
	EndTurn()
}

// Receiver is told what happens on one client connection.
type Receiver interface {
	// Ready says that there is new input.
	Ready()
	// Room says that the unsent output has fallen below the limit for which Conn.Full was true.
	Room()
	// Progressed says that a socket which was full has taken more output, so the client is reading.
	Progressed()
	// Closed is the last call. It comes at the end of a turn, never from inside Conn.Close.
	Closed(cause error)
}

// Conn is a client's connection. Only its event loop may use it, and no method blocks.
type Conn interface {
	Remote() netip.AddrPort
	Secure() bool
	// Certificate returns the client's verified certificate, or nil.
	Certificate() *x509.Certificate
	// IsOwner reports whether the client came through the control socket, and so is the user who runs the server.
	IsOwner() bool

	// Unread returns the input that no frame has been taken from.
	Unread() []byte
	// Frame takes the next whole frame, which is valid until the receiver returns.
	Frame() (frame []byte, ok bool)
	// AllowFrame lets the next frame have that length, although it is beyond jute.maxbuffer.
	AllowFrame(bytes int)
	// StopReading keeps the connection open for output after the client has closed its half.
	StopReading()
	// PauseReading leaves further input in the socket, or takes it again.
	PauseReading(paused bool)

	// Output returns the unsent output, for the caller to append to and hand to SetOutput.
	Output() []byte
	SetOutput(b []byte)
	// Insertions returns the list of what belongs into that output without being copied there, or nil if all must be copied.
	Insertions() *wire.Insertions
	// Full reports whether the unsent output has reached a limit. If so, Room follows once it is less.
	Full(limitBytes int) bool
	// BufferedBytes is the memory that its input and output take, as of the last turn.
	BufferedBytes() int

	// Close takes no more input, and closes the connection once the output is written.
	Close(cause error)
	// Abort drops the output instead, and resets the connection at the end of the turn. It overrules Close.
	Abort(cause error)
	Closing() bool
}
