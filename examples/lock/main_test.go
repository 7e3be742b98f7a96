package main

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/examples/internal/session"
	"github.com/troupe/troupe/examples/internal/testbed"
	"github.com/troupe/troupe/internal/wire"
)

const dir = "/test/lock"

func TestHoldersTakeTurnsWithRisingTokens(t *testing.T) {
	t.Parallel()
	const clients, rounds = 4, 10
	server := testbed.Start(t)
	var holders atomic.Int32
	tokens := make(chan int64, clients*rounds)
	for range clients {
		s := testbed.Open(t, server)
		testbed.Go(t, func(context.Context) (err error) {
			for round := 0; round < rounds && err == nil; round++ {
				err = withLock(s, dir, func(_ context.Context, token int64) error {
					defer func() { tokens <- token }()
					defer holders.Add(-1)
					if holders.Add(1) != 1 {
						return errors.New("two holders at once")
					}
					return s.CatchUp() // Gives a rival time to intrude.
				})
			}
			return err
		})
	}
	var last int64
	for range clients * rounds {
		token := testbed.Next(t, tokens)
		if token <= last {
			t.Fatalf("token %d came after %d", token, last)
		}
		last = token
	}
	testbed.AwaitChildren(t, testbed.Open(t, server), dir, 0)
}

func TestLostAnswersLeaveNoTicketBehind(t *testing.T) {
	t.Parallel()
	link := testbed.NewLink(t, testbed.Start(t))
	s := testbed.Open(t, link.Config)
	testbed.Must(t, s.MakePath(dir))
	link.LoseAnswer(wire.OpCreate)
	testbed.Must(t, withLock(s, dir, func(context.Context, int64) error {
		testbed.Next(t, link.Lost)
		link.LoseAnswer(wire.OpDelete)
		return nil
	}))
	testbed.Next(t, link.Lost)
	testbed.AwaitChildren(t, s, dir, 0)
}

func TestCutOffHolderIsStoppedBeforeTheNextStarts(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t)
	link := testbed.NewLink(t, server)
	holding, outcome := make(chan context.Context, 1), make(chan error, 1)
	testbed.Go(t, func(ctx context.Context) error {
		outcome <- link.Expiring().Once(ctx, func(s *session.Session) error {
			return withLock(s, dir, func(held context.Context, _ int64) error {
				link.Silence()
				holding <- held
				<-held.Done()
				return nil
			})
		})
		return nil
	})
	first := testbed.Next(t, holding)
	testbed.Must(t, withLock(testbed.Open(t, server), dir, func(context.Context, int64) error {
		if first.Err() == nil {
			return errors.New("the first holder has not been told to stop")
		}
		return nil
	}))
	link.Heal()
	if err := testbed.Next(t, outcome); !errors.Is(err, zk.ErrSessionExpired) {
		t.Fatalf("the first holder ended with %v, want its session's expiry", err)
	}
}
