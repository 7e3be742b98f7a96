package main

import (
	"context"
	"strconv"
	"testing"

	"github.com/troupe/troupe/examples/internal/session"
	"github.com/troupe/troupe/examples/internal/testbed"
	"github.com/troupe/troupe/internal/wire"
)

const dir = "/test/queue"

func producer(t *testing.T, ensemble session.Config) *session.Session {
	s := testbed.Open(t, ensemble)
	testbed.Must(t, s.MakePath(dir))
	return s
}

func startConsumer(t *testing.T, ensemble session.Config, handle func(item string)) {
	testbed.Go(t, func(ctx context.Context) error {
		return consume(ctx, ensemble, dir, func(item []byte) error {
			handle(string(item))
			return nil
		})
	})
}

func TestRivalConsumersHandleEachItemOnce(t *testing.T) {
	t.Parallel()
	const items = 40
	server, handled := testbed.Start(t), make(chan string, 3*items)
	for range 3 {
		startConsumer(t, server, func(item string) { handled <- item })
	}
	s := producer(t, server)
	for i := range items {
		testbed.Must(t, put(s, dir, []byte(strconv.Itoa(i))))
	}
	testbed.AwaitChildren(t, s, dir, 0)
	distinct, total := map[string]bool{}, len(handled)
	for range total {
		distinct[<-handled] = true
	}
	if total != items || len(distinct) != items {
		t.Fatalf("handled %d items, %d of them distinct; want %d", total, len(distinct), items)
	}
}

func TestLostAnswersNeitherRepeatNorDropNorReorder(t *testing.T) {
	t.Parallel()
	server, handled := testbed.Start(t), make(chan string, 8)
	in, out := testbed.NewLink(t, server), testbed.NewLink(t, server)
	s := producer(t, in.Config)
	in.LoseAnswer(wire.OpMulti)
	testbed.Must(t, put(s, dir, []byte("first")))
	testbed.Next(t, in.Lost)
	testbed.Must(t, put(s, dir, []byte("second")))

	out.LoseAnswer(wire.OpMulti) // The claim.
	startConsumer(t, out.Config, func(item string) {
		if item == "first" {
			out.LoseAnswer(wire.OpMulti) // The deletion.
		}
		handled <- item
	})
	testbed.Next(t, out.Lost)
	testbed.Next(t, out.Lost)
	testbed.Expect(t, handled, "first")
	testbed.Expect(t, handled, "second")
	testbed.AwaitChildren(t, s, dir, 0)
}

func TestItemOfAnExpiredConsumerGoesToAnother(t *testing.T) {
	t.Parallel()
	server, handled := testbed.Start(t), make(chan string, 8)
	link, s := testbed.NewLink(t, server), producer(t, server)
	testbed.Must(t, put(s, dir, []byte("job")))
	startConsumer(t, link.Expiring(), func(item string) {
		link.Silence()
		handled <- "a has " + item
	})
	testbed.Expect(t, handled, "a has job")
	startConsumer(t, server, func(item string) { handled <- "b has " + item })
	testbed.Expect(t, handled, "b has job")
	link.Heal()
	testbed.AwaitChildren(t, s, dir, 0)
}
