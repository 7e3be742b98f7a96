package limits_test

import (
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
	"github.com/troupe/troupe/e2e/testkit/secure"
)

// usualShortestSession is two of the usual ticks. A Java client waits a third of it for each of three members.
const (
	usualShortestSession = 4 * time.Second
	connectPatience      = usualShortestSession / 3
)

func TestACrowdOfTLSClientsAllGetIn(t *testing.T) {
	t.Parallel()
	limit{quick: 200, full: 5000, baseBytes: 64 * mib, bytesEach: 64 << 10, cpuEach: 10 * time.Millisecond}.try(t, func(r *trial) {
		s, config := startSecure(r)
		watching := watchSecurely(r, s.SecureAddress, config)
		c := newStampede(r, s.SecureAddress, config)
		c.run(r.size, r.size/5)
		watching.leave()
	})
}

func TestACrowdOfPlainClientsAllGetIn(t *testing.T) {
	t.Parallel()
	limit{quick: 200, full: 5000, baseBytes: 64 * mib, bytesEach: 8 << 10, cpuEach: 3 * time.Millisecond}.try(t, func(r *trial) {
		s, config := startSecure(r)
		watching := watchSecurely(r, s.SecureAddress, config)
		newStampede(r, s.Address, nil).run(r.size, 0)
		watching.leave()
	})
}

// startSecure measures a server that checks client certificates, and returns a client's config.
func startSecure(r *trial) (*secure.Server, *tls.Config) {
	s := secure.NewServer(r, harness.Troupe, patiently("tickTime=2000").Config...)
	s.Start()
	s.WaitServing()
	r.measure(s.Member)
	config := s.Root.ClientConfig(s.Root.Issue("client"))
	config.InsecureSkipVerify = true // The clients must be quicker than the server, to overload it.
	return s, config
}

// secureBystanders are connected over TLS with the shortest session timeout, and read all the time.
type secureBystanders struct {
	trial        *trial
	running      sync.WaitGroup
	leaving      atomic.Bool
	longestWaits [4]time.Duration
	failures     [4]error
}

func watchSecurely(r *trial, address string, config *tls.Config) *secureBystanders {
	b := &secureBystanders{trial: r}
	for i := range b.failures {
		socket, err := tls.Dial("tcp", address, config)
		harness.Check(r, err)
		link := raw.Over(r, socket).Link()
		welcome, err := link.Handshake(raw.Hello{TimeoutMillis: 1})
		harness.Check(r, err)
		if int64(welcome.TimeoutMillis) != usualShortestSession.Milliseconds() {
			r.Fatalf("the session's timeout is %d ms", welcome.TimeoutMillis)
		}
		link.Patience = usualShortestSession * 2 / 3 // Then a Java client leaves.
		b.running.Go(func() {
			for last := false; !last && b.failures[i] == nil; time.Sleep(25 * time.Millisecond) {
				last = b.leaving.Load()
				began := time.Now()
				_, b.failures[i] = link.Call(raw.Look(raw.OpExists, "/"))
				b.longestWaits[i] = max(b.longestWaits[i], time.Since(began))
			}
		})
	}
	return b
}

func (b *secureBystanders) leave() {
	b.leaving.Store(true)
	b.running.Wait()
	b.trial.Log("the longest reads of the TLS bystanders: ", b.longestWaits)
	harness.Check(b.trial, errors.Join(b.failures[:]...))
}

// stampede is a crowd of clients whose first bytes all leave at one moment.
type stampede struct {
	trial   *trial
	address string
	// config is nil for plain text.
	config *tls.Config
	// computing lets one client compute at a time, or the bystanders would wait for the test and not for the server.
	computing sync.Mutex
	ready     sync.WaitGroup
	start     chan struct{}
	retries   atomic.Int64
}

func newStampede(r *trial, address string, config *tls.Config) *stampede {
	return &stampede{trial: r, address: address, config: config, start: make(chan struct{})}
}

// run returns when all clients have a session. Beside them come stallers, which stop after their first message.
func (s *stampede) run(clients, stallers int) {
	var running sync.WaitGroup
	s.ready.Add(clients + stallers)
	for range stallers {
		running.Go(func() { _ = s.try(sync.OnceFunc(s.ready.Done), true) }) // It cannot succeed.
	}
	for range clients {
		running.Go(s.getIn)
	}
	s.ready.Wait()
	began := time.Now()
	close(s.start)
	running.Wait()
	s.trial.Logf("the crowd took %v, with %d retries", time.Since(began).Round(time.Millisecond), s.retries.Load())
}

// getIn tries again after a pause of up to a second, as a Java client does.
func (s *stampede) getIn() {
	ready := sync.OnceFunc(s.ready.Done)
	deadline := time.Now().Add(2 * harness.Patience)
	for err := s.try(ready, false); err != nil && !s.trial.Failed(); err = s.try(ready, false) {
		if time.Now().After(deadline) {
			s.trial.Error("a client has not got in: ", err)
		}
		s.retries.Add(1)
		time.Sleep(rand.N(time.Second))
	}
}

func (s *stampede) try(ready func(), stalls bool) error {
	defer ready()
	if s.config == nil { // Accepting is all the work that a plain client makes, so that must come at once.
		ready()
		<-s.start
	}
	s.computing.Lock()
	defer s.computing.Unlock()
	socket := &runnerSocket{stampede: s, ready: ready, stalls: stalls}
	var err error
	socket.idly(func() { socket.Conn, err = net.DialTimeout("tcp", s.address, connectPatience) })
	if err != nil {
		return err
	}
	_ = socket.Conn.(*net.TCPConn).SetLinger(0) // Thousands in TIME_WAIT would use up the machine's ports.
	var conn net.Conn = socket
	if s.config != nil {
		conn = tls.Client(socket, s.config)
	}
	welcome, err := raw.Over(s.trial, conn).Link().Handshake(forAnHour())
	if err == nil && welcome.Session == 0 {
		err = errors.New("the session was refused")
	}
	if err != nil && !stalls {
		socket.Close()
	}
	socket.done = true
	return err
}

// runnerSocket is the socket of a client in a stampede. Until it is done, its user holds stampede.computing.
type runnerSocket struct {
	net.Conn
	stampede     *stampede
	ready        func()
	stalls, done bool
}

// idly lets other clients compute during wait.
func (c *runnerSocket) idly(wait func()) {
	if !c.done {
		c.stampede.computing.Unlock()
		defer c.stampede.computing.Lock()
	}
	wait()
}

func (c *runnerSocket) Write(b []byte) (n int, err error) {
	c.idly(func() {
		c.ready()
		<-c.stampede.start
		n, err = c.Conn.Write(b)
	})
	return n, err
}

func (c *runnerSocket) Read(b []byte) (n int, err error) {
	if c.stalls {
		return 0, errors.New("the client has stalled")
	}
	c.idly(func() {
		_ = c.SetReadDeadline(time.Now().Add(connectPatience)) // A broken socket fails the read too.
		n, err = c.Conn.Read(b)
	})
	return n, err
}
