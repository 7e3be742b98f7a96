// Package session holds what all the examples need on top of go-zookeeper/zk: a session that stays
// dead once it expires, retries, and a few steps that are safe to repeat. It is not offered to other
// programs: copy it along with an example.
package session

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// Config says how to reach an ensemble.
type Config struct {
	Servers []string
	Timeout time.Duration
}

// Session is exactly one ZooKeeper session. A bare zk.Conn replaces an expired session by itself,
// and its user would carry on as if it still owned its ephemeral nodes.
type Session struct {
	*zk.Conn
	life context.Context
	end  context.CancelCauseFunc

	mu         sync.Mutex
	connection context.Context
	disconnect context.CancelFunc
}

// Once calls use with a new session, and closes it when use has returned.
func (c Config) Once(ctx context.Context, use func(*Session) error) error {
	s := new(Session)
	s.life, s.end = context.WithCancelCause(ctx)
	defer s.end(zk.ErrClosing)
	s.connection, s.disconnect = context.WithCancel(s.life)
	s.disconnect()

	var err error
	s.Conn, _, err = zk.Connect(c.Servers, c.Timeout,
		zk.WithDialer(s.dial), zk.WithEventCallback(s.observe), zk.WithLogInfo(false))
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s)
}

// Renewing is Once, but starts over with a new session whenever use fails because one has expired.
func (c Config) Renewing(ctx context.Context, use func(*Session) error) error {
	for {
		if err := c.Once(ctx, use); !errors.Is(err, zk.ErrSessionExpired) {
			return err
		}
	}
}

func (s *Session) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	return dialer.DialContext(s.life, network, address) // Fails after expiry, so no second session opens.
}

func (s *Session) observe(event zk.Event) {
	if event.Type != zk.EventSession {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch event.State {
	case zk.StateHasSession:
		s.connection, s.disconnect = context.WithCancel(s.life)
	case zk.StateDisconnected:
		s.disconnect()
	case zk.StateExpired:
		s.end(zk.ErrSessionExpired)
	}
}

// Connection returns a context that ends with the present connection. A client hears of expiry only
// after the fact, but it drops a silent connection after two thirds of the timeout. So whoever acts
// on the strength of an ephemeral node must stop when this context ends.
func (s *Session) Connection() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connection
}

// Retry calls step until a server has answered it or the session is over. A write whose answer was
// lost may have been applied, so step must be safe to repeat.
func (s *Session) Retry(step func() error) error {
	for s.life.Err() == nil {
		if err := step(); !unanswered(err) {
			return err
		}
	}
	return context.Cause(s.life)
}

func unanswered(err error) bool {
	var network *net.OpError
	return errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) ||
		errors.Is(err, zk.ErrSessionMoved) || errors.As(err, &network)
}

// Await returns when the watch fires, or with an error when the session is over. A watch outlasts a
// lost connection: the client sets it again, and it fires if its node changed meanwhile.
func (s *Session) Await(watch <-chan zk.Event) error {
	select {
	case event := <-watch:
		return event.Err
	case <-s.life.Done():
		return context.Cause(s.life)
	}
}
