package netio

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/panjf2000/gnet/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"
)

// Handler is the code that runs on one loop. The loop works in turns: a turn handles one socket event, or all
// functions posted so far. A panic in Opened or in a Receiver closes that connection. Any other panic goes to
// Options.Fail.
type Handler interface {
	// BeginTurn comes after every read from a socket or from the inbox, before what was read is used.
	BeginTurn()
	Opened(*Conn) Receiver
	// EndTurn is called before output is written, and again afterwards, because writing may close connections
	// and so give the handler more to do.
	EndTurn()
}

// Loop is one gnet event loop. Only Post, Wake and Visit may be called from other goroutines.
type Loop struct {
	server  *Server
	handler Handler
	engine  engine
	// wakeFD is the write end of a socket pair that wakes the loop. The read end is polled like any client's
	// socket, so posted work cannot starve the clients.
	wakeFD *os.File
	// wakePending says that a byte is on its way through wakeFD, so another is not needed.
	wakePending atomic.Bool
	// parkedWorkers counts the goroutines that write to parked connections or put them back on the poller.
	parkedWorkers sync.WaitGroup

	mu    sync.Mutex
	inbox []func()

	// turnMu is held for a turn, and guards all that follows. Only a guest ever contends for it.
	turnMu              sync.Mutex
	hasGuest, isStopped bool

	spareInbox []func()
	conns      map[*Conn]struct{}
	// toFlush lists the connections to flush at the end of the turn.
	toFlush []*Conn
	buffers [][]byte
	// bufferedBytes is the memory of all connections' input and output.
	bufferedBytes int
	readBuffer    []byte
	// pieces is reused for each writev.
	pieces [][]byte
	// cutFrame is a reused buffer for a frame that lies across two reads.
	cutFrame []byte
	// plaintext is a reused buffer for what TLS decrypts from one socket read.
	plaintext []byte
}

// AddLoop starts a loop.
func (s *Server) AddLoop(handler Handler) (*Loop, error) {
	l := &Loop{server: s, handler: handler, conns: map[*Conn]struct{}{}}
	// One engine for each loop, because an engine does not let us choose among its own.
	// TCPDelay leaves the socket as Go has set it, with no delay. Where setting that again fails, as
	// on macOS after a reset, gnet would leak its descriptor.
	engine, err := gnet.NewClient(events{loop: l}, gnet.WithLogger(gnetLog{s.options.Log}), gnet.WithTCPNoDelay(gnet.TCPDelay),
		gnet.WithReadBufferCap(readBytes))
	if err == nil {
		l.engine = engine
		err = engine.Start()
	}
	if err == nil {
		if err = l.openWakeFD(); err != nil {
			err = errors.Join(err, engine.Stop())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("starting an event loop: %w", err)
	}
	s.loops = append(s.loops, l)
	return l, nil
}

func (l *Loop) openWakeFD() error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	unix.CloseOnExec(ends[0])
	l.wakeFD = os.NewFile(uintptr(ends[0]), "wakeFD")
	socket, err := connFor(ends[1])
	if err == nil {
		err = l.enroll(socket, l)
	}
	if err != nil {
		l.wakeFD.Close()
	}
	return err
}

// connFor takes over a descriptor.
func connFor(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// Post has the loop call work, after all that was posted before.
func (l *Loop) Post(work func()) {
	l.mu.Lock()
	l.inbox = append(l.inbox, work)
	l.mu.Unlock()
	l.Wake()
}

// Wake has the loop begin a turn.
func (l *Loop) Wake() {
	if l.wakePending.CompareAndSwap(false, true) {
		_, _ = l.wakeFD.WriteString("!") // It fails only once the loop has stopped.
	}
}

func (l *Loop) runPosted() {
	l.mu.Lock()
	posted := l.inbox
	l.inbox = l.spareInbox
	l.mu.Unlock()
	l.handler.BeginTurn() // Called again, because some posts may have arrived after this turn began.
	for _, work := range posted {
		l.runOrFail(work)
	}
	clear(posted)
	l.spareInbox = posted[:0]
}

func (l *Loop) runOrFail(work func()) {
	defer func() {
		if reason := recover(); reason != nil {
			l.server.options.Fail(fmt.Errorf("event loop: %v\n%s", reason, debug.Stack()))
		}
	}()
	work()
}

func (l *Loop) turn(work func()) {
	l.turnMu.Lock()
	defer l.turnMu.Unlock()
	l.runTurn(work)
}

func (l *Loop) runTurn(work func()) {
	l.runOrFail(func() {
		l.handler.BeginTurn()
		work()
		l.handler.EndTurn()
		// Flushing one connection may schedule flushes of others.
		for done := 0; done < len(l.toFlush); {
			c := l.toFlush[done]
			c.flushScheduled = false
			c.contain(c.flush)
			done++
			if done == len(l.toFlush) {
				l.handler.EndTurn()
			}
		}
		clear(l.toFlush)
		l.toFlush = l.toFlush[:0]
	})
}

var errStopping = errors.New("the server is stopping")

func (l *Loop) stop() error {
	closed := make(chan struct{})
	l.Post(func() {
		defer close(closed)
		l.isStopped = true
		for c := range l.conns {
			c.finish(errStopping)
		}
	})
	<-closed
	l.parkedWorkers.Wait()
	defer l.wakeFD.Close()
	return l.engine.Stop()
}

// events adapts a Loop to gnet. The context of a gnet connection is its Conn, the Loop for the read end of its
// wakeFD, or nil after unpoll.
type events struct {
	*gnet.BuiltinEventEngine
	loop *Loop
}

func (e events) OnOpen(polled gnet.Conn) ([]byte, gnet.Action) {
	enrolled := polled.Context().(*enrollment)
	enrolled.opened = true
	polled.SetContext(enrolled.owner)
	c, isClient := enrolled.owner.(*Conn)
	if isClient && c.finished {
		_ = polled.SetLinger(0) // It may have been aborted on its way back to the poller.
		return nil, gnet.Close
	}
	if isClient {
		e.loop.turn(func() { c.attach(polled) })
	}
	return nil, gnet.None
}

func (e events) OnTraffic(polled gnet.Conn) gnet.Action {
	// Consume all input, so that gnet never buffers or copies it.
	data, _ := polled.Next(-1)
	switch owner := polled.Context().(type) {
	case *Conn:
		e.loop.turn(func() { owner.receive(data) })
	case *Loop:
		e.loop.wakePending.Store(false)
		e.loop.turn(e.loop.runPosted)
	}
	return gnet.None
}

func (e events) OnClose(polled gnet.Conn, cause error) gnet.Action {
	c, isClient := polled.Context().(*Conn)
	if !isClient || c.finished {
		return gnet.None
	}
	e.loop.turnMu.Lock()
	defer e.loop.turnMu.Unlock()
	c.polled = nil
	e.loop.runTurn(func() { c.finish(cmp.Or(cause, io.EOF)) })
	return gnet.None
}

// gnetLog passes on gnet's messages. Its warnings are about events for sockets that we have just
// closed, which is routine here.
type gnetLog struct{ log zerolog.Logger }

func (g gnetLog) Debugf(format string, args ...any) { g.log.Trace().Msgf(format, args...) }
func (g gnetLog) Infof(format string, args ...any)  { g.log.Trace().Msgf(format, args...) }
func (g gnetLog) Warnf(format string, args ...any)  { g.log.Debug().Msgf(format, args...) }
func (g gnetLog) Errorf(format string, args ...any) { g.log.Error().Msgf(format, args...) }
func (g gnetLog) Fatalf(format string, args ...any) { g.log.Error().Msgf(format, args...) }
