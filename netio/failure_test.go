package netio

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/panjf2000/gnet/v2"
	"github.com/rs/zerolog"
)

// faulty is an echo server into which a test puts one fault at a time.
type faulty struct {
	server  *Server
	loop    *Loop
	address string
	// panicIn names the call that panics next.
	panicIn atomic.Value
	// holding keeps the receivers from taking frames.
	holding atomic.Bool
	// pollerFull has enrolments end as gnet's do when epoll_ctl fails.
	pollerFull atomic.Bool
	failure    chan error
	// forGuest is run in the next turn of a guest. The turn guards it.
	forGuest func()
}

func (f *faulty) reach(call string) {
	if f.panicIn.CompareAndSwap(call, "") {
		panic("a bug in " + call)
	}
}

func (f *faulty) BeginTurn() {
	if work := f.forGuest; work != nil && f.loop.hasGuest {
		f.forGuest = nil
		work()
	}
}

func (f *faulty) EndTurn() { f.reach("EndTurn") }

func (f *faulty) Opened(c *Conn) Receiver {
	f.reach("Opened")
	return faultyReceiver{f, reflection{new(mirror), c}}
}

type faultyReceiver struct {
	*faulty
	echo Receiver
}

func (r faultyReceiver) Closed(error) { r.reach("Closed") }

func (r faultyReceiver) Room() { r.echo.Room() }

func (faultyReceiver) Progressed() {}

func (r faultyReceiver) Ready() {
	r.reach("Ready")
	if !r.holding.Load() {
		r.echo.Ready()
	}
}

type faultyEngine struct {
	engine
	*faulty
}

func (e faultyEngine) EnrollContext(socket net.Conn, context any) (gnet.Conn, error) {
	e.reach("EnrollContext")
	if e.pollerFull.Load() {
		return nil, socket.Close()
	}
	return e.engine.EnrollContext(socket, context)
}

// startFaulty serves plain text and TLS. A failure of the whole server must be taken from f.failure.
func startFaulty(t *testing.T) (*faulty, *tls.Config) {
	f := &faulty{failure: make(chan error, 16)}
	f.panicIn.Store("")
	var err error
	f.server, err = NewServer(Options{MaxFrameBytes: 1 << 20, Log: zerolog.Nop(), Fail: func(err error) { f.failure <- err }})
	must(t, err)
	f.loop, err = f.server.AddLoop(f)
	must(t, err)
	f.loop.engine = faultyEngine{f.loop.engine, f}
	port, err := Listen("127.0.0.1:0", 0, zerolog.Nop())
	must(t, err)
	f.address = port.Addr().String()
	secure, client := secureTransport(t)
	f.server.Serve(Entrance{port, Transport{PlainToo: true, TLS: func(ctx context.Context, conn net.Conn) (*tls.Conn, error) {
		f.reach("TLS")
		return secure.TLS(ctx, conn)
	}}})
	t.Cleanup(func() {
		must(t, f.server.Close())
		if len(f.failure) > 0 {
			t.Errorf("the server has failed: %v", <-f.failure)
		}
	})
	return f, client
}

// each runs visit on the loop, for each connection, and waits.
func (f *faulty) each(visit func(*Conn)) {
	done := make(chan struct{})
	f.loop.Post(func() {
		defer close(done)
		for c := range f.loop.conns {
			visit(c)
		}
	})
	<-done
}

func (f *faulty) await(t *testing.T, what string, holds func(*Conn) bool) {
	t.Helper()
	eventually(t, what, func() (found bool) {
		f.each(func(c *Conn) { found = found || holds(c) })
		return found
	})
}

func (f *faulty) release() {
	f.holding.Store(false)
	f.each(func(c *Conn) {
		if isParked(c) {
			c.contain(c.receiver.Ready)
		}
	})
}

// fill sends whole frames that the server holds, and that leave its input one byte short of the budget.
func (f *faulty) fill(t *testing.T, client net.Conn) {
	f.holding.Store(true)
	send(t, client, inputBudgetBytes-1-4)
	f.await(t, "the input has arrived", func(c *Conn) bool { return len(c.in) == inputBudgetBytes-1 })
}

func send(t *testing.T, conn net.Conn, size int) {
	t.Helper()
	_, err := conn.Write(framed(make([]byte, size)))
	must(t, err)
}

func isParked(c *Conn) bool { return c.parked != nil }

func openDescriptors(t *testing.T) int {
	dir, err := os.Open("/dev/fd")
	must(t, err)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	must(t, err)
	return len(names)
}

func TestAFailureCostsOnlyItsConnection(t *testing.T) {
	type spoil func(t *testing.T, f *faulty, client *tls.Config) net.Conn
	atTheStart := func(call string) spoil {
		return func(t *testing.T, f *faulty, _ *tls.Config) net.Conn {
			f.panicIn.Store(call)
			conn := dialRaw(t, f.address)
			send(t, conn, 1)
			return conn
		}
	}
	whileParked := func(fault func(*faulty)) spoil {
		return func(t *testing.T, f *faulty, _ *tls.Config) net.Conn {
			conn := dialRaw(t, f.address)
			f.fill(t, conn)
			send(t, conn, 1)
			f.await(t, "it is parked", isParked)
			fault(f)
			f.release()
			return conn
		}
	}
	for name, spoil := range map[string]spoil{
		"a panic in enrolling":       atTheStart("EnrollContext"),
		"a panic in Opened":          atTheStart("Opened"),
		"a panic in Ready":           atTheStart("Ready"),
		"a panic in a later Ready":   whileParked(func(f *faulty) { f.panicIn.Store("Ready") }),
		"a panic in enrolling again": whileParked(func(f *faulty) { f.panicIn.Store("EnrollContext") }),
		"no room to enrol again":     whileParked(func(f *faulty) { f.pollerFull.Store(true) }),
		"no room to enrol": func(t *testing.T, f *faulty, _ *tls.Config) net.Conn {
			f.pollerFull.Store(true)
			conn := dialRaw(t, f.address)
			send(t, conn, 1)
			return conn
		},
		"a panic in Closed": func(t *testing.T, f *faulty, _ *tls.Config) net.Conn {
			f.panicIn.Store("Closed")
			conn := dialRaw(t, f.address)
			expectEcho(t, conn, 1)
			must(t, conn.(*net.TCPConn).CloseWrite())
			return conn
		},
		"a panic in the handshake": func(t *testing.T, f *faulty, client *tls.Config) net.Conn {
			f.panicIn.Store("TLS")
			conn := dialRaw(t, f.address)
			if tls.Client(conn, client).Handshake() == nil {
				t.Error("the handshake has succeeded")
			}
			return conn
		},
		"a panic in sealing": func(t *testing.T, f *faulty, client *tls.Config) net.Conn {
			conn := dialRaw(t, f.address)
			expectEcho(t, tls.Client(conn, client), 1)
			f.each(func(c *Conn) {
				if c.Secure() {
					c.secure.tls = nil
					c.SetOutput([]byte("x"))
				}
			})
			return conn
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, client := startFaulty(t)
			before := openDescriptors(t)
			bystander := dialRaw(t, f.address)
			expectEcho(t, bystander, 1)
			victim := spoil(t, f, client)
			expectClosed(t, victim)
			victim.Close()
			f.pollerFull.Store(false)
			f.expectWell(t, bystander, before)
		})
	}
}

// expectWell requires that the server goes on, and keeps nothing of the connections that have ended.
func (f *faulty) expectWell(t *testing.T, bystander net.Conn, descriptors int) {
	t.Helper()
	eventually(t, "only the bystander counts", func() bool { return f.server.Connections() == 1 })
	newcomer := dialRaw(t, f.address)
	for _, conn := range []net.Conn{bystander, newcomer} {
		expectEcho(t, conn, 1)
		conn.Close()
	}
	eventually(t, "all descriptors are closed", func() bool { return openDescriptors(t) <= descriptors })
	if call := f.panicIn.Load(); call != "" {
		t.Errorf("%s was never called", call)
	}
}

func TestAResetJustBeforeParkingCostsOnlyItsConnection(t *testing.T) {
	f, _ := startFaulty(t)
	before := openDescriptors(t)
	bystander, victim := dialRaw(t, f.address), dialRaw(t, f.address)
	expectEcho(t, bystander, 1)
	f.fill(t, victim)
	// The loop stands still meanwhile, so it reads the last frame from a socket that is already reset.
	f.each(func(c *Conn) {
		if len(c.in) > 0 {
			_, err := victim.Write(framed(nil))
			if err = errors.Join(err, victim.(*net.TCPConn).SetLinger(0), victim.Close()); err != nil {
				t.Error(err)
			}
		}
	})
	f.await(t, "it is parked", isParked)
	f.holding.Store(false)
	// The frames get no answer, as writes do not until they commit. A failed write would end it sooner.
	f.each(func(c *Conn) { c.Frame() })
	f.expectWell(t, bystander, before)
}

func TestAPanicInWhatConnectionsShareFailsTheServer(t *testing.T) {
	f, _ := startFaulty(t)
	f.panicIn.Store("EndTurn")
	f.loop.Wake()
	if err := <-f.failure; !strings.Contains(err.Error(), "a bug in EndTurn") {
		t.Errorf("got %v", err)
	}
}

func TestAPanicInAMembersHandshakeCostsOnlyItsConnection(t *testing.T) {
	near, far := net.Pipe()
	_, err := Links{}.Admit(t.Context(), near, func(io.Reader) error { panic("a bug in the greeting") })
	if !errors.Is(err, ErrUntrusted) || !strings.Contains(err.Error(), "a bug in the greeting") {
		t.Errorf("got %v", err)
	}
	expectClosed(t, far)
}

func TestAcceptOutlastsAPanic(t *testing.T) {
	port, err := Listen("127.0.0.1:0", 0, zerolog.Nop())
	must(t, err)
	defer port.Close()
	go Accept(port, zerolog.Nop(), func(net.Conn) { panic("a bug in take") })
	for range 2 {
		expectClosed(t, dialRaw(t, port.Addr().String()))
	}
}
