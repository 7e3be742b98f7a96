package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/troupe/troupe/internal/wire"
)

// misbehave starts a server that replies OK to every request but getData, for which it calls answer.
func misbehave(t *testing.T, answer func(xid wire.Xid) []byte) Options {
	return fakeServer(t, func(xid wire.Xid, op wire.Op, _ *wire.Decoder) []byte {
		if op == wire.OpGetData {
			return answer(xid)
		}
		return reply(xid, wire.OK)
	})
}

func reply(xid wire.Xid, code wire.Code) []byte { return wire.AppendReply(nil, xid, 5, code, nil) }

// fakeServer calls answer for each request, and hangs up if that returns nil. An empty answer makes it die for good.
func fakeServer(t *testing.T, answer func(xid wire.Xid, op wire.Op, body *wire.Decoder) []byte) Options {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	serve := func(conn net.Conn) {
		defer conn.Close()
		for first := true; ; first = false {
			var length uint32
			if binary.Read(conn, binary.BigEndian, &length) != nil {
				return
			}
			frame := make([]byte, length)
			_, _ = io.ReadFull(conn, frame)
			d := wire.NewDecoder(frame)
			xid := wire.Xid(d.Int())
			op := wire.Op(d.Int())
			out := wire.ConnectRequest{Timeout: 60_000, Session: 1, Password: make([]byte, wire.PasswordBytes)}.AppendReply(nil)
			if !first {
				out = answer(xid, op, &d)
			}
			if out == nil {
				return
			}
			if len(out) == 0 {
				listener.Close()
				return
			}
			_, _ = conn.Write(out)
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	s := Defaults()
	s.Servers = listener.Addr().String()
	s.Connections = 1
	s.Depth = 1
	s.Keys = 1
	s.Mix = "get"
	s.Warmup = 0
	s.Duration = time.Hour
	return Options{Settings: s}
}

func TestABrokenOrderEndsTheRun(t *testing.T) {
	ok := func(xid wire.Xid, zxid wire.Zxid) []byte { return wire.AppendReply(nil, xid, zxid, wire.OK, nil) }
	for want, answer := range map[string]func(wire.Xid) []byte{
		"was next":          func(xid wire.Xid) []byte { return ok(xid+1, 5) },
		"went back":         func(xid wire.Xid) []byte { return ok(xid, 4) },
		"that was not sent": func(xid wire.Xid) []byte { return append(ok(xid, 5), ok(xid+1, 5)...) },
		"a reply of 0":      func(wire.Xid) []byte { return make([]byte, 4) },
	} {
		if _, err := Run(t.Context(), misbehave(t, answer)); !errors.Is(err, ErrProtocol) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestRefusalsAreCountedAndAreNoThroughput(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var mu sync.Mutex
	var refused int64
	result, err := Run(ctx, misbehave(t, func(xid wire.Xid) []byte {
		mu.Lock()
		defer mu.Unlock()
		refused++
		if refused == 20 {
			stop()
		}
		return wire.AppendReply(nil, xid, 5, wire.NoAuth, nil)
	}))
	if !errors.Is(err, ErrInterrupted) || result.Errors["NoAuth"] != 20 || len(result.Measurements) != 0 {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestAFixedRateChargesAStallToAllThatItDelays(t *testing.T) {
	const stall, requests = 300 * time.Millisecond, 100
	var once sync.Once
	o := misbehave(t, func(xid wire.Xid) []byte {
		once.Do(func() { time.Sleep(stall) })
		return wire.AppendReply(nil, xid, 5, wire.OK, nil)
	})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var last time.Time
	answered := 0
	o.Rate = 1000
	o.OnReply = func(due time.Time, latency time.Duration) {
		if least := stall - time.Duration(answered)*time.Millisecond; latency < least || answered > 0 && due.Sub(last) != time.Millisecond {
			t.Errorf("request %d was due after %v and took %v", answered, due.Sub(last), latency)
		}
		last, answered = due, answered+1
		if answered == requests {
			stop()
		}
	}
	result, err := Run(ctx, o)
	if all, _ := result.Find(Total); !errors.Is(err, ErrInterrupted) || all.Latency.P90 < 200 || all.Count+result.Unsent < 300 {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestARequestIsDueExactlyAtItsTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := schedule{start: time.Second, end: maxTime, rate: rapid.Int64Range(1, maxCount).Draw(t, "rate")}
		n := rapid.Int64Range(1, s.rate*1_000_000).Draw(t, "n")
		if at := s.due(n); s.dueBy(at) != n+1 || s.dueBy(at-1) != n {
			t.Fatalf("at %v, %d are due, and just before it %d", at, s.dueBy(at), s.dueBy(at-1))
		}
	})
}

func TestAMixIsPickedByItsWeights(t *testing.T) {
	m, err := parseMix(" GET = 6, set=0,list, multi=3,\r\n")
	var picked [operations]int
	for i := range uint32(1000) {
		picked[m.pick(i*(math.MaxUint32/1000)+1000)]++
	}
	if want := [operations]int{opGet: 600, opList: 100, opMulti: 300}; err != nil || picked != want {
		t.Fatal(picked, err)
	}
}

func TestSkewedKeysFollowTheirExponent(t *testing.T) {
	const keys, picks = 1000, 100_000
	for _, skew := range []float64{0, 0.5, 1, 2} {
		picker := newKeyPicker(keys, skew)
		var picked [keys]float64
		for i := range uint32(picks) {
			picked[picker.pick(i*(math.MaxUint32/picks))]++
		}
		// Key k covers the ranks from k+1 to k+2.
		if got, want := picked[9]/picked[39], math.Pow(40.5/10.5, skew); math.Abs(got/want-1) > 0.05 {
			t.Errorf("with skew %v key 9 is picked %.2f times as often as key 39, want %.2f", skew, got, want)
		}
	}
}

func TestARateIsMissedOnlyIfTheServerFallsBehind(t *testing.T) {
	s := schedule{end: 10 * time.Second, rate: 20_000}
	for _, run := range []struct {
		unsent, answered int64
		want             bool
	}{{20, 199_900, false}, {0, 192_000, false}, {199_824, 176, true}, {5_000, 195_000, true}, {0, 100_000, true}} {
		if s.isMissed(run.unsent, run.answered, s.end) != run.want {
			t.Errorf("%+v", run)
		}
	}
}

func TestAShortRunCanMissItsRate(t *testing.T) {
	s := schedule{end: 100 * time.Millisecond, rate: 20_000}
	if !s.isMissed(1900, 100, s.end) || !s.isMissed(0, 0, s.end) || s.isMissed(20, 1800, s.end) {
		t.Error("traffic is misjudged")
	}
	if !isFillTooSlow(100_000, 1_000_000, 0.5) || isFillTooSlow(100_000, 1_000_000, 0.15) || isFillTooSlow(1000, 100, 11) {
		t.Error("a fill is misjudged")
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Settings){
		"--servers: no server": func(s *Settings) { s.Servers = "" },
		`no scenario "flood"`:  func(s *Settings) { s.Scenario = "flood" },
		`no operation "put"`:   func(s *Settings) { s.Mix = "put" },
		"weight of get":        func(s *Settings) { s.Mix = "get=-1" },
		"names get twice":      func(s *Settings) { s.Mix = "get,get" },
		"no operation a":       func(s *Settings) { s.Mix = "get=0" },
		"--depth must":         func(s *Settings) { s.Depth = 0 },
		"--duration must":      func(s *Settings) { s.Duration = -time.Second },
		"no use for --skew":    func(s *Settings) { s.Mix, s.Skew = "create,delete", 1 },
		"times --depth": func(s *Settings) {
			s.Connections = 500
			s.Depth = maxDepth
		},
	} {
		s := Defaults()
		s.Servers = "never.invalid"
		spoil(&s)
		if _, err := s.check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestLimitsOfTheSystemAreExplained(t *testing.T) {
	for cause, want := range map[error]string{unix.EMFILE: "ulimit", unix.EADDRNOTAVAIL: "ip_local_port_range", io.EOF: "maxClientCnxns"} {
		if err := withLikelyCause(&net.OpError{Op: "dial", Err: cause}); !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// echoConn replies in memory, with the size of a getData's reply, so that only the client's work is measured.
type echoConn struct {
	net.Conn
	body, out []byte
	read      int
}

func (m *echoConn) SetReadDeadline(time.Time) error { return nil }

func (m *echoConn) Write(b []byte) (int, error) {
	if m.read == len(m.out) {
		m.out = m.out[:0]
		m.read = 0
	}
	for d := wire.NewDecoder(b); len(d.Rest()) > 0; {
		m.out = wire.AppendReply(m.out, wire.Xid(binary.BigEndian.Uint32(d.Buffer())), 1, wire.OK, m.body)
	}
	return len(b), nil
}

func (m *echoConn) Read(b []byte) (int, error) {
	n := copy(b, m.out[m.read:])
	m.read += n
	return n, nil
}

// echoRequests returns a function that pipelines the given number of requests to an echoConn.
func echoRequests(t testing.TB, text string) func(requests int) {
	o := Options{Settings: Defaults()}
	r := &run{Options: o, tree: newTree("/troupe-bench-abcdefgh", o), began: time.Now()}
	m, _ := parseMix(text)
	w := r.newWorker(0, m, &trafficStats{}, schedule{end: maxTime})
	l := &clientConn{socket: &echoConn{body: make([]byte, 172)}, handshake: wire.ConnectRequest{Timeout: 60_000}, in: make([]byte, firstBufferBytes)}
	var quota int64
	w.sendLimit = func(time.Duration) (int64, bool) { return quota, true }
	return func(requests int) {
		quota += int64(requests)
		if err := w.runAlternating(context.Background(), l); err != nil || w.answered.Load() != quota {
			t.Fatal(w.answered.Load(), err)
		}
	}
}

func TestARequestAllocatesNothing(t *testing.T) {
	pump := echoRequests(t, strings.Join(operationNames(), ","))
	pump(10_000)
	if allocations := testing.AllocsPerRun(10, func() { pump(1000) }); allocations > 0 {
		t.Fatalf("1000 requests allocate %v times", allocations)
	}
}

func BenchmarkPipelinedRequest(b *testing.B) {
	for _, op := range operationNames() {
		b.Run(fmt.Sprint("mix=", op), func(b *testing.B) {
			pump := echoRequests(b, op)
			pump(10_000)
			b.ReportAllocs()
			b.ResetTimer()
			before := cpuTime()
			pump(b.N)
			b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
		})
	}
}

// A ZooKeeper leader answers a sync at once, even if it has yet to apply a write that a follower has acknowledged.
func TestTrafficWaitsForALeaderThatLags(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var lags, readWhileLagging atomic.Bool
	o := fakeServer(t, func(xid wire.Xid, op wire.Op, _ *wire.Decoder) []byte {
		switch op {
		case wire.OpGetData:
			readWhileLagging.Store(lags.Load())
			stop()
		case wire.OpSync:
		default:
			lags.Store(op == wire.OpCreate) // Each write is applied when the next one comes.
		}
		return reply(xid, wire.OK)
	})
	if _, err := Run(ctx, o); !errors.Is(err, ErrInterrupted) || readWhileLagging.Load() {
		t.Errorf("read before the server had the key: %t; error %v", readWhileLagging.Load(), err)
	}
}
