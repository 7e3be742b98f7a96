// Package netio carries client connections on gnet event loops, and dials and accepts the links
// between members.
//
// A connection has no goroutine. Its Receiver runs on the loop, pulls the frames that it has room
// for, and appends replies to a buffer that is written once at the end of the loop's turn.
//
// gnet can neither stop reading nor bound its output. So we write to the socket ourselves, and a
// connection that gets too far ahead, in either direction, is parked: taken off the loop's poller,
// which leaves the kernel to slow the client down, and put back once it has caught up.
//
// A TLS handshake has a goroutine, and takes turns with the others at the CPU. After it,
// TLS is a layer over the same buffers.
//
// The package is not offered to other programs.
package netio

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"
)

// Options are the limits of a Server.
type Options struct {
	MaxFrameBytes int
	// ProbePeriod is how often a connection whose socket is full is looked at for input and progress. It is at most
	// maxProbePeriod, which is also the default.
	ProbePeriod time.Duration
	// MaxPerAddress and MaxConns are ignored when 0.
	MaxPerAddress, MaxConns int
	Log                     zerolog.Logger
	// IsBanned, unless nil, is asked of each client as soon as it is accepted.
	IsBanned func(netip.Addr) bool
	// Fail is told of a panic on a loop, unless that concerns only one connection.
	Fail func(error)
}

// Server spreads the connections of its listeners over its loops.
type Server struct {
	options   Options
	loops     []*Loop
	accepting sync.WaitGroup
	// stopAccepting closes the listeners and ends the handshakes.
	stopAccepting context.CancelFunc
	// descriptorRoom is how many connections the limit on open files leaves room for.
	descriptorRoom int
	refusals       *Refusals
	repeats        Repeats
	// turns, losses and handshakeTimeout govern the TLS handshakes of all entrances.
	turns            turns
	losses           losses
	handshakeTimeout time.Duration
	// delays logs handshakes that have waited long for their turns.
	delays zerolog.Logger
	// faults logs connections that were closed for a server-side error. It is rate-limited, because a client may
	// be able to trigger one at will.
	faults zerolog.Logger

	mu        sync.Mutex
	limits    connLimits
	conns     int
	byAddress map[netip.Addr]int
	closing   bool
}

// reservedDescriptors are kept from clients, so that the log and the members can always open theirs. They also
// cover unauthenticated connections to the other ports, up to each port's limit. The loops need some for each
// core.
const reservedDescriptors, descriptorsPerCore = 384, 4

// procsPerTurn leaves handshakes half of the cores, since the troupe command sets GOMAXPROCS to twice their number.
const procsPerTurn = 4

// A handshake that has waited for longDelay is logged, but only one in each delayLogPeriod.
const longDelay, delayLogPeriod = time.Second, 10 * time.Second

// NewServer returns a server without loops.
func NewServer(options Options) (*Server, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return nil, fmt.Errorf("reading the limit on open files: %w", err)
	}
	files := int(min(limit.Cur, 1<<30))
	reserved := reservedDescriptors + descriptorsPerCore*runtime.GOMAXPROCS(0)
	s := &Server{
		options: options, stopAccepting: func() {}, faults: options.Log.Sample(oncePerSecond()), byAddress: map[netip.Addr]int{},
		descriptorRoom:   max(files-reserved, files/2),
		refusals:         newRefusals(RefusedMaxCnxns, RefusedOpenFiles, RefusedMaxClientCnxns, RefusedBanned, RefusedTLS, RefusedTimeout, RefusedGaveUp, RefusedFault),
		turns:            turns{free: max(1, runtime.GOMAXPROCS(0)/procsPerTurn)},
		handshakeTimeout: handshakeTimeout,
		delays:           options.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: delayLogPeriod}),
	}
	s.SetLimits(options.MaxPerAddress, options.MaxConns)
	return s, nil
}

// Entrance is a client port and the transport that it accepts.
type Entrance struct {
	Listener  net.Listener
	Transport Transport
}

// Serve takes over the listeners and accepts from them. It is called once, when all loops have been added.
func (s *Server) Serve(entrances ...Entrance) {
	ctx, cancel := context.WithCancel(context.Background())
	s.stopAccepting = func() {
		cancel()
		for _, e := range entrances {
			e.Listener.Close()
		}
	}
	for _, e := range entrances {
		s.accepting.Go(func() { s.serve(ctx, e) })
	}
}

func (s *Server) serve(ctx context.Context, e Entrance) {
	// Enrolling a socket blocks until its loop has taken it. A queue for each loop keeps a busy loop from
	// delaying the others, and several enrollers let one turn of a loop take in many sockets.
	const queued, enrollers = 64, 8
	arrivals := make([]chan net.Conn, len(s.loops))
	for i, loop := range s.loops {
		arrivals[i] = make(chan net.Conn, queued)
		defer close(arrivals[i])
		for range enrollers {
			s.accepting.Go(func() {
				for socket := range arrivals[i] {
					s.enroll(loop, socket, nil)
				}
			})
		}
	}
	next := 0
	Accept(e.Listener, s.options.Log, func(socket net.Conn) {
		if reason, err := s.admit(remoteOf(socket).Addr()); err != nil {
			s.refuse(socket, reason, err)
			socket.Close()
			return
		}
		next = (next + 1) % len(arrivals)
		if e.Transport.TLS == nil {
			arrivals[next] <- socket
			return
		}
		loop := s.loops[next]
		s.accepting.Go(func() { s.secure(ctx, loop, socket, e.Transport) })
	})
}

// secure runs a client's TLS handshake, and then enrolls it.
func (s *Server) secure(ctx context.Context, loop *Loop, socket net.Conn, transport Transport) {
	address := remoteOf(socket).Addr()
	h := &clientHandshake{socket: socket, turns: &s.turns, rank: s.losses.claim(address, time.Now())}
	layer, err := h.run(ctx, transport, s.handshakeTimeout)
	if h.waited >= longDelay {
		s.delays.Warn().Stringer("waited", h.waited.Round(time.Millisecond)).Int("waiting", s.turns.figures().Waiting).
			Msg("TLS handshakes are waiting for their turn at the CPU")
	}
	if err == nil {
		s.enroll(loop, socket, layer)
		return
	}
	s.release(address)
	timedOut := errors.Is(err, context.DeadlineExceeded)
	switch {
	case errors.Is(err, ErrUntrusted):
		s.refuse(socket, RefusedTLS, err)
	case timedOut && h.heard:
		s.refuse(socket, RefusedTimeout, err)
	case timedOut:
		s.refusals.Add(RefusedTimeout) // Probably a health check, which is not worth a warning.
	case errors.Is(err, errGaveUp):
		s.refusals.Add(RefusedGaveUp)
	}
}

func (s *Server) refuse(socket net.Conn, reason Refusal, err error) {
	s.refusals.Add(reason)
	if s.repeats.AllowFor(socket, err) {
		s.options.Log.Warn().Err(err).Str("reason", string(reason)).Stringer("client", remoteOf(socket)).Msg("connection refused")
	}
}

func (s *Server) enroll(loop *Loop, socket net.Conn, secure *tlsLayer) {
	c := &Conn{loop: loop, remote: remoteOf(socket), secure: secure}
	if err := loop.enroll(socket, c); err != nil {
		s.faults.Error().Err(err).Stringer("client", c.remote).Msg("connection failed")
		s.refusals.Add(RefusedFault)
		s.release(c.remote.Addr())
	}
}

// Refusals returns how many clients were closed before they reached a loop.
func (s *Server) Refusals() map[Refusal]int64 { return s.refusals.Counts() }

// HandshakeWaits returns how TLS handshakes have waited for their turns.
func (s *Server) HandshakeWaits() HandshakeWaits { return s.turns.figures() }

// remoteOf returns the zero value if the system gave no address, as it may for a peer that is already gone.
func remoteOf(socket net.Conn) netip.AddrPort {
	address, _ := socket.RemoteAddr().(*net.TCPAddr)
	return address.AddrPort()
}

var errBanned = errors.New("its address is banned")

func (s *Server) admit(address netip.Addr) (Refusal, error) {
	if isBanned := s.options.IsBanned; isBanned != nil && isBanned(address) {
		return RefusedBanned, errBanned
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns >= s.limits.total {
		return s.limits.whenFull, fmt.Errorf("%d connections are all that maxCnxns and the limit on open files allow", s.conns)
	}
	if most := s.limits.perAddress; most > 0 && s.byAddress[address] >= most {
		return RefusedMaxClientCnxns, fmt.Errorf("its address has the %d connections that maxClientCnxns allows", most)
	}
	s.conns++
	s.byAddress[address]++
	return "", nil
}

// retake undoes release, whatever the limits are by now.
func (s *Server) retake(address netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns++
	s.byAddress[address]++
}

func (s *Server) release(address netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns--
	s.byAddress[address]--
	if s.byAddress[address] == 0 {
		delete(s.byAddress, address)
	}
}

// Connections returns how many are open.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conns
}

// Close ends every connection and waits for the loops.
func (s *Server) Close() error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.stopAccepting()
	s.accepting.Wait()
	var failures []error
	for _, loop := range s.loops {
		failures = append(failures, loop.stop())
	}
	return errors.Join(failures...)
}
