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
// The package is not offered to other programs.
package netio

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"
)

// Options are the limits of a Server.
type Options struct {
	MaxFrameBytes int
	// MaxPerAddress and MaxConns are ignored when 0.
	MaxPerAddress, MaxConns int
	Log                     zerolog.Logger
	// Fail is told of a panic on a loop.
	Fail func(error)
}

// Server spreads the connections of a listener over its loops.
type Server struct {
	options   Options
	loops     []*Loop
	listener  net.Listener
	accepting sync.WaitGroup

	mu        sync.Mutex
	conns     int
	byAddress map[netip.Addr]int
}

// reservedDescriptors are kept from clients, so that the log and the members can always open theirs.
const reservedDescriptors = 128

// NewServer returns a server without loops.
func NewServer(options Options) (*Server, error) {
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return nil, fmt.Errorf("reading the limit on open files: %w", err)
	}
	files := int(min(limit.Cur, 1<<30))
	if room := max(files-reservedDescriptors, files/2); options.MaxConns == 0 || options.MaxConns > room {
		options.MaxConns = room
	}
	return &Server{options: options, byAddress: map[netip.Addr]int{}}, nil
}

// Serve takes over l and accepts from it. All loops must have been added.
func (s *Server) Serve(l net.Listener) {
	s.listener = l
	// Enrolling waits for the loop. With a queue for each, a busy loop does not hold up the others.
	const queued = 64
	arrivals := make([]chan net.Conn, len(s.loops))
	for i, loop := range s.loops {
		arrivals[i] = make(chan net.Conn, queued)
		s.accepting.Go(func() {
			for socket := range arrivals[i] {
				c := &Conn{loop: loop, remote: remoteOf(socket)}
				if err := loop.enroll(socket, c); err != nil {
					s.options.Log.Warn().Err(err).Stringer("client", c.remote).Msg("connection refused")
					s.release(c.remote.Addr())
				}
			}
		})
	}
	s.accepting.Go(func() {
		next, refusals := 0, s.options.Log.Sample(oncePerSecond())
		Accept(l, s.options.Log, func(socket net.Conn) {
			if err := s.admit(remoteOf(socket).Addr()); err != nil {
				refusals.Warn().Err(err).Stringer("client", socket.RemoteAddr()).Msg("connection refused")
				socket.Close()
				return
			}
			next = (next + 1) % len(arrivals)
			arrivals[next] <- socket
		})
		for _, queue := range arrivals {
			close(queue)
		}
	})
}

func remoteOf(socket net.Conn) netip.AddrPort { return socket.RemoteAddr().(*net.TCPAddr).AddrPort() }

func (s *Server) admit(address netip.Addr) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns >= s.options.MaxConns {
		return fmt.Errorf("%d connections are all that maxCnxns and the limit on open files allow", s.conns)
	}
	if most := s.options.MaxPerAddress; most > 0 && s.byAddress[address] >= most {
		return fmt.Errorf("its address has the %d connections that maxClientCnxns allows", most)
	}
	s.conns++
	s.byAddress[address]++
	return nil
}

func (s *Server) release(address netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns--
	if s.byAddress[address]--; s.byAddress[address] == 0 {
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
	if s.listener != nil {
		s.listener.Close()
	}
	s.accepting.Wait()
	var failures []error
	for _, loop := range s.loops {
		failures = append(failures, loop.stop())
	}
	return errors.Join(failures...)
}
