package netio

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/security/certs"
)

func present() error { return nil }

func TestTurnsGoByRankThenToTheNewestAndSometimesToTheOldest(t *testing.T) {
	var all turns
	arrivals := []rank{rankNew, rankReturning, rankBegun, rankReturning, rankBegun, rankNew, rankNew, rankNew, rankNew, rankNew}
	served := make(chan int)
	for i, r := range arrivals {
		go func() {
			if all.take(t.Context(), r, present) == nil {
				served <- i
			}
		}()
		eventually(t, "it waits", func() bool { return all.figures().Waiting == i+1 })
	}
	var order []int
	for range arrivals {
		all.release()
		order = append(order, <-served)
	}
	if want := []int{2, 4, 3, 1, 9, 8, 7, 0, 6, 5}; !slices.Equal(order, want) {
		t.Errorf("the order is %v, want %v", order, want)
	}
}

func TestAWaiterThatGivesUpPassesOnItsTurn(t *testing.T) {
	var all turns
	place := all.takeOrJoin(rankNew)
	all.release()
	all.leave(rankNew, place, true)
	if all.takeOrJoin(rankNew) != nil {
		t.Error("the turn is lost")
	}
}

func TestEachLossOfASettledConnectionLetsOneAhead(t *testing.T) {
	var l losses
	now, home, other := time.Now(), netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")
	expect := func(address netip.Addr, after time.Duration, want rank) {
		t.Helper()
		if got := l.claim(address, now.Add(after)); got != want {
			t.Errorf("the rank is %d, want %d", got, want)
		}
	}
	l.add(home, now.Add(-time.Second), now)
	expect(home, 0, rankNew)
	l.add(home, now.Add(-time.Hour), now)
	expect(other, 0, rankNew)
	expect(home, 0, rankReturning)
	expect(home, 0, rankNew)
	l.add(home, now.Add(-time.Hour), now)
	l.add(home, now.Add(-time.Hour), now)
	expect(home, lossMemory, rankReturning)
	expect(home, 2*lossMemory, rankNew)
}

// startWithOneTurn returns a mirror that calls during in each handshake, once crypto/tls is done.
func startWithOneTurn(t *testing.T, timeout time.Duration, during func(net.Conn) error) *mirror {
	server, err := NewServer(Options{MaxFrameBytes: 1 << 20, Log: zerolog.Nop(), Fail: func(err error) { t.Error(err) }})
	must(t, err)
	server.turns.free = 1
	server.handshakeTimeout = timeout
	port, err := Listen("127.0.0.1:0", 0, zerolog.Nop())
	must(t, err)
	transport, client := secureTransport(t)
	m := &mirror{server: server, address: port.Addr().String(), client: client}
	_, err = server.AddLoop(m)
	must(t, err)
	server.Serve(Entrance{port, Transport{TLS: func(ctx context.Context, conn net.Conn) (*tls.Conn, error) {
		secured, err := transport.TLS(ctx, conn)
		if err == nil && during != nil {
			err = during(conn)
		}
		return secured, err
	}}})
	t.Cleanup(func() { must(t, server.Close()) })
	return m
}

// deaf never gets the server's answer.
type deaf struct{ net.Conn }

func (deaf) Read([]byte) (int, error) { return 0, io.EOF }

// sendHello returns a socket that has sent a ClientHello and nothing else.
func (m *mirror) sendHello(t *testing.T) net.Conn {
	socket := dialRaw(t, m.address)
	if err := tls.Client(deaf{socket}, m.client).Handshake(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return socket
}

func (m *mirror) awaitWaiting(t *testing.T, count int) {
	t.Helper()
	eventually(t, "the handshakes wait", func() bool { return m.server.HandshakeWaits().Waiting == count })
}

func (m *mirror) awaitRefusals(t *testing.T, reason Refusal, count int64) {
	t.Helper()
	eventually(t, "the count of "+string(reason), func() bool { return m.server.Refusals()[reason] == count })
}

func TestAHandshakeHoldsNoTurnWhileItWaitsForItsClientOrForDNS(t *testing.T) {
	var slowLookup atomic.Bool
	slowLookup.Store(true)
	m := startWithOneTurn(t, time.Hour, func(conn net.Conn) error {
		return conn.(certs.TurnTaker).OutsideTurn(func() {
			if slowLookup.Swap(false) {
				<-t.Context().Done()
			}
		})
	})
	must(t, tls.Client(dialRaw(t, m.address), m.client).Handshake())
	eventually(t, "the lookup has begun", func() bool { return !slowLookup.Load() })
	for range 20 {
		_, err := m.sendHello(t).Read(make([]byte, 1))
		must(t, err)
		_, err = dialRaw(t, m.address).Write([]byte("\x16\x03\x01\x01\x00half a record"))
		must(t, err)
	}
	expectEcho(t, tls.Client(dialRaw(t, m.address), m.client), 1)
}

func TestTheTimeoutStandsStillWhileAHandshakeWaitsForItsTurn(t *testing.T) {
	t.Parallel()
	m := startWithOneTurn(t, time.Second, nil)
	must(t, m.server.turns.take(t.Context(), rankNew, present))
	waiter := m.sendHello(t)
	m.awaitWaiting(t, 1)
	expectClosed(t, dialRaw(t, m.address)) // It came later, and has timed out.
	m.awaitRefusals(t, RefusedTimeout, 1)
	m.server.turns.release()
	_, err := waiter.Read(make([]byte, 1))
	must(t, err)
	expectClosed(t, waiter)
	m.awaitRefusals(t, RefusedTimeout, 2)
}

func TestAClientThatHasLeftGetsNoAnswerAndFreesItsPlace(t *testing.T) {
	t.Parallel()
	m := startWithOneTurn(t, time.Hour, nil)
	must(t, m.server.turns.take(t.Context(), rankNew, present))
	early, late := m.sendHello(t), m.sendHello(t)
	m.awaitWaiting(t, 2)
	_, err := early.Write([]byte("\x15\x03\x03\x00\x02\x01\x00")) // Java sends close_notify first.
	must(t, errors.Join(err, early.Close()))
	m.awaitRefusals(t, RefusedGaveUp, 1)
	if open := m.server.Connections(); open != 1 {
		t.Errorf("%d connections count", open)
	}
	must(t, late.(*net.TCPConn).CloseWrite())
	m.server.turns.release()
	if answer, _ := io.ReadAll(late); len(answer) > 0 {
		t.Errorf("it got %d bytes", len(answer))
	}
	m.awaitRefusals(t, RefusedGaveUp, 2)
	expectEcho(t, tls.Client(dialRaw(t, m.address), m.client), 1)
}

func TestAClientThatHasLostItsConnectionGoesFirst(t *testing.T) {
	m := startWithOneTurn(t, time.Hour, nil)
	lost := tls.Client(dialRaw(t, m.address), m.client)
	expectEcho(t, lost, 1)
	loop := m.server.loops[0]
	ended := make(chan struct{})
	loop.Post(func() {
		defer close(ended)
		for c := range loop.conns {
			c.secure.opened = time.Now().Add(-settledAfter)
			c.finish(io.EOF)
		}
	})
	<-ended
	all := &m.server.turns
	must(t, all.take(t.Context(), rankNew, present))
	for i := range 2 {
		m.sendHello(t)
		m.awaitWaiting(t, i+1)
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if returning := all.queues[rankReturning].Len(); returning != 1 {
		t.Errorf("%d of two wait as returning clients, after one loss", returning)
	}
}
