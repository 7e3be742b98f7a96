package netio

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/security/certs"
	"github.com/troupe/troupe/internal/security/certs/certstest"
)

const patience = time.Minute

// mirror sends each frame back, as room allows.
type mirror struct {
	server   *Server
	address  string
	client   *tls.Config
	mostHeld atomic.Int64
}

type reflection struct {
	mirror *mirror
	conn   *Conn
}

func (*mirror) BeginTurn()                {}
func (*mirror) EndTurn()                  {}
func (m *mirror) Opened(c *Conn) Receiver { return reflection{m, c} }
func (reflection) Closed(error)           {}

func (reflection) Progressed() {}

// Room goes on in a later turn, as a real receiver does.
func (r reflection) Room() { r.conn.loop.Post(r.Ready) }

const outputBudgetBytes = 256 << 10

func (r reflection) Ready() {
	r.mirror.mostHeld.Store(max(r.mirror.mostHeld.Load(), int64(len(r.conn.in)+r.conn.unsentBytes())))
	for !r.conn.Full(outputBudgetBytes) {
		body, ok := r.conn.Frame()
		if !ok {
			return
		}
		r.conn.SetOutput(append(r.conn.Output(), framed(body)...))
	}
}

func framed(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func secureTransport(t *testing.T) (Transport, *tls.Config) {
	root := certstest.Authority(t, "root")
	own := certs.Store{Location: root.Issue("server", certstest.Loopback).KeyStore()}
	endpoint, _, err := certs.Open(certs.Clients, certs.Settings{KeyStore: own, ClientAuth: certs.None}, certs.Server)
	must(t, err)
	return Transport{TLS: endpoint.Accept}, root.ClientConfig(nil)
}

func startMirror(t *testing.T, maxConns int) *mirror {
	server, err := NewServer(Options{MaxFrameBytes: 1 << 20, MaxConns: maxConns, Log: zerolog.Nop(), Fail: func(err error) { t.Error(err) }})
	must(t, err)
	port, err := Listen("127.0.0.1:0", 0, zerolog.Nop())
	must(t, err)
	transport, client := secureTransport(t)
	m := &mirror{server: server, address: port.Addr().String(), client: client}
	_, err = server.AddLoop(m)
	must(t, err)
	server.Serve(Entrance{port, transport})
	t.Cleanup(func() { must(t, server.Close()) })
	return m
}

func dialRaw(t *testing.T, address string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	must(t, socket.SetDeadline(time.Now().Add(patience)))
	return socket
}

func expectEcho(t *testing.T, conn net.Conn, size int) {
	t.Helper()
	sent := framed(bytes.Repeat([]byte("x"), size))
	_, err := conn.Write(sent)
	must(t, err)
	got := make([]byte, len(sent))
	if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("a frame of %d bytes did not come back: %v", size, err)
	}
}

func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection is still open")
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: " + what)
		}
	}
}

func TestASecureClientThatDoesNotReadIsSlowedAndLosesNothing(t *testing.T) {
	const frames = 3000 // Some 60 MB, which is more than the kernel holds.
	m := startMirror(t, 0)
	slow := tls.Client(dialRaw(t, m.address), m.client)
	must(t, slow.Handshake())
	frame := func(i int) []byte { return framed(bytes.Repeat([]byte{byte(i)}, i*7919%40_000)) }
	var sent atomic.Int64
	failed := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < frames && err == nil; i++ {
			_, err = slow.Write(frame(i))
			sent.Add(1)
		}
		failed <- err
	}()
	eventually(t, "the client is held up", func() bool {
		before := sent.Load()
		time.Sleep(100 * time.Millisecond)
		return m.mostHeld.Load() > 0 && sent.Load() == before
	})
	if sent.Load() == frames {
		t.Fatal("the server has taken everything")
	}
	expectEcho(t, tls.Client(dialRaw(t, m.address), m.client), 1)
	in := bufio.NewReader(slow)
	for i := range frames {
		got := make([]byte, len(frame(i)))
		if _, err := io.ReadFull(in, got); err != nil || !bytes.Equal(got, frame(i)) {
			t.Fatalf("frame %d: %v", i, err)
		}
	}
	must(t, <-failed)
	if m.mostHeld.Load() > 2*(inputBudgetBytes+outputBudgetBytes) {
		t.Errorf("the connection held %d bytes", m.mostHeld.Load())
	}
}

// choppy writes a few bytes at a time.
type choppy struct{ net.Conn }

func (c choppy) Write(b []byte) (int, error) {
	for at := 0; at < len(b); at += 7 {
		if _, err := c.Conn.Write(b[at:min(at+7, len(b))]); err != nil {
			return at, err
		}
		runtime.Gosched()
	}
	return len(b), nil
}

// hoarding writes only when it has to read, so the first request travels with the end of the handshake.
type hoarding struct {
	net.Conn
	out *bufio.Writer
}

func (h hoarding) Write(b []byte) (int, error) { return h.out.Write(b) }

func (h hoarding) Read(b []byte) (int, error) {
	if err := h.out.Flush(); err != nil {
		return 0, err
	}
	return h.Conn.Read(b)
}

func TestRecordsMayComeInAnyPieces(t *testing.T) {
	m := startMirror(t, 0)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		m.client.MaxVersion = version
		expectEcho(t, tls.Client(choppy{dialRaw(t, m.address)}, m.client), 20_000)
		socket := dialRaw(t, m.address)
		conn := tls.Client(hoarding{socket, bufio.NewWriter(socket)}, m.client)
		expectEcho(t, conn, 10)
		expectEcho(t, conn, 1<<20)
	}
}

func TestBadInputEndsOnlyItsConnection(t *testing.T) {
	m := startMirror(t, 0)
	for _, spoil := range []func(conn *tls.Conn) (int, error){
		func(conn *tls.Conn) (int, error) { return conn.NetConn().Write(framed([]byte("plain text"))) },
		func(conn *tls.Conn) (int, error) {
			return conn.NetConn().Write([]byte("\x17\x03\x03\x00\x14twenty forged bytes!"))
		},
		func(conn *tls.Conn) (int, error) { return conn.Write([]byte("\x7f\x00\x00\x00")) },
		func(conn *tls.Conn) (int, error) { return 0, conn.CloseWrite() },
	} {
		conn := tls.Client(dialRaw(t, m.address), m.client)
		expectEcho(t, conn, 1)
		_, err := spoil(conn)
		must(t, err)
		expectClosed(t, conn)
	}
	eventually(t, "all are released", func() bool { return m.server.Connections() == 0 })
}

func TestStalledHandshakesHoldUpNobodyAndAreCountedUntilTheyTimeOut(t *testing.T) {
	if testing.Short() {
		t.Skip("waits 10 s for the handshake timeout")
	}
	t.Parallel()
	m := startMirror(t, 3)
	silent, halfway := dialRaw(t, m.address), dialRaw(t, m.address)
	_, err := halfway.Write([]byte("\x16\x03\x01\x01"))
	must(t, err)
	served := tls.Client(dialRaw(t, m.address), m.client)
	expectEcho(t, served, 1)
	if err := tls.Client(dialRaw(t, m.address), m.client).Handshake(); err == nil {
		t.Error("a fourth connection was let in")
	}
	expectClosed(t, silent)
	expectClosed(t, halfway)
	eventually(t, "both are released", func() bool { return m.server.Connections() == 1 })
	expectEcho(t, served, 1)
}

func TestSecureConnectionsKeepNoGoroutine(t *testing.T) {
	const clients = 50
	m, before := startMirror(t, 0), runtime.NumGoroutine()
	for range clients {
		expectEcho(t, tls.Client(dialRaw(t, m.address), m.client), 1)
	}
	eventually(t, "the handshakes' goroutines end", func() bool { return runtime.NumGoroutine() < before+clients/2 })
}

func TestUnidentifiedPeersOnAMemberPortAreEvicted(t *testing.T) {
	transport, client := secureTransport(t)
	port, err := Listen("127.0.0.1:0", 0, zerolog.Nop())
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		Links{Incoming: transport, Timeout: time.Hour}.Accept(ctx, port, zerolog.Nop(), func(conn net.Conn) {
			_, _ = io.Copy(conn, conn) // Until the test hangs up.
			conn.Close()
		})
	}()
	oldest := dialRaw(t, port.Addr().String())
	for range maxHandshakes {
		dialRaw(t, port.Addr().String())
	}
	expectClosed(t, oldest)
	member := tls.Client(dialRaw(t, port.Addr().String()), client)
	expectEcho(t, member, 1)
	member.Close()
	cancel()
	port.Close()
	<-ended
}

func TestASecureClientThatClosesItsHalfGetsAllOfALongAnswer(t *testing.T) {
	t.Parallel()
	const answerBytes = 600 << 10 // More than the client's socket takes before it reads.
	m := startMirror(t, 0)
	loop := m.server.loops[0]
	onConn := func(work func(*Conn)) {
		done := make(chan struct{})
		loop.Post(func() {
			defer close(done)
			for c := range loop.conns {
				work(c)
			}
		})
		<-done
	}
	for _, closesEarly := range []bool{true, false} {
		client := tls.Client(dialRaw(t, m.address), m.client)
		expectEcho(t, client, 1)
		onConn((*Conn).StopReading)
		if closesEarly {
			must(t, client.CloseWrite())
		}
		onConn(func(c *Conn) {
			c.SetOutput(make([]byte, answerBytes))
			c.Close(io.EOF)
		})
		time.Sleep(50 * time.Millisecond) // For the server to close its socket, if it does not wait.
		must(t, client.CloseWrite())
		if read, err := io.Copy(io.Discard, client); read != answerBytes || err != nil {
			t.Errorf("closing early %v: the client has read %d of %d bytes, and then got %v", closesEarly, read, answerBytes, err)
		}
		if closesEarly {
			client.Close() // The other one stays, and is closed after MaxLinger.
		}
		eventually(t, "the connection has ended", func() bool { return m.server.Connections() == 0 })
	}
}
