// Package testbed gives the examples' tests an embedded server and a network that fails on cue. It is
// not offered to other programs.
package testbed

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/examples/internal/session"
)

// patience bounds every wait. Only a failing test uses it up.
const patience = 30 * time.Second

// Start runs a server for the length of the test. Sessions opened with the result do not expire.
func Start(t *testing.T) session.Config {
	t.Helper()
	config := troupe.DefaultConfig()
	config.DataDir, config.ClientPort = t.TempDir(), 0
	config.TickTime, config.MaxSessionTimeout = 100*time.Millisecond, 2*patience
	server, err := troupe.Start(config, zerolog.Nop())
	Must(t, err)
	t.Cleanup(func() { Must(t, server.Close()) })
	Must(t, server.WaitReady(t.Context()))
	return session.Config{Servers: []string{server.Addr().String()}, Timeout: config.MaxSessionTimeout}
}

// Go runs a program until it returns, stop is called or the test ends. Stop waits for it.
func Go(t *testing.T, program func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := program(ctx); err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}

// Open returns a session that lasts as long as the test, or until patience runs out.
func Open(t *testing.T, ensemble session.Config) *session.Session {
	t.Helper()
	opened := make(chan *session.Session, 1)
	Go(t, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		return ensemble.Once(ctx, func(s *session.Session) error {
			opened <- s
			<-ctx.Done()
			return ctx.Err()
		})
	})
	s := Next(t, opened)
	Must(t, s.CatchUp())
	return s
}

// Next returns the next value from a channel.
func Next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("nothing happened for %v", patience)
	}
	return value
}

// Expect fails the test unless want is the next value from a channel.
func Expect[T comparable](t *testing.T, from <-chan T, want T) {
	t.Helper()
	if got := Next(t, from); got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// AwaitChildren waits until a node has that many children.
func AwaitChildren(t *testing.T, s *session.Session, dir string, count int) {
	t.Helper()
	for {
		children, _, changed, err := s.ChildrenW(dir)
		Must(t, err)
		if len(children) == count {
			return
		}
		if err := s.Await(changed); err != nil {
			t.Fatalf("%s holds %q, want %d children: %v", dir, children, count, err)
		}
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
