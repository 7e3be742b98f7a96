package main

import (
	"context"
	"testing"

	"github.com/troupe/troupe/examples/internal/session"
	"github.com/troupe/troupe/examples/internal/testbed"
	"github.com/troupe/troupe/internal/wire"
)

const node = "/test/config"

func startSubscriber(t *testing.T, ensemble session.Config) <-chan string {
	values := make(chan string, 8)
	testbed.Go(t, func(ctx context.Context) error {
		return subscribe(ctx, ensemble, node, func(value []byte) { values <- string(value) })
	})
	return values
}

func TestSubscriberCatchesUpAfterLostConnection(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t)
	link, s := testbed.NewLink(t, server), testbed.Open(t, server)
	values := startSubscriber(t, link.Config)
	testbed.Must(t, publish(s, node, []byte("one")))
	testbed.Expect(t, values, "one")
	link.Silence()
	testbed.Must(t, publish(s, node, []byte("two")))
	link.Heal()
	testbed.Expect(t, values, "two")
}

func TestSubscriberCatchesUpAfterExpiry(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t)
	link, s := testbed.NewLink(t, server), testbed.Open(t, server)
	testbed.Must(t, publish(s, node, []byte("one")))
	values := startSubscriber(t, link.Expiring())
	testbed.Expect(t, values, "one")

	link.Silence()
	// The subscriber owns no node whose end would show the expiry. A session that falls silent after
	// it, with the same timeout, cannot expire before it.
	witnessLink := testbed.NewLink(t, server)
	testbed.Must(t, s.MakePath("/witness"))
	_, _, err := testbed.Open(t, witnessLink.Expiring()).Claim("/witness/alive", nil)
	testbed.Must(t, err)
	witnessLink.Silence()
	testbed.AwaitChildren(t, s, "/witness", 0)
	witnessLink.Heal()

	testbed.Must(t, publish(s, node, []byte("two")))
	link.Heal()
	testbed.Expect(t, values, "two")
	testbed.Must(t, publish(s, node, []byte("three")))
	testbed.Expect(t, values, "three")
}

func TestLostAnswerDoesNotWriteTwice(t *testing.T) {
	t.Parallel()
	link := testbed.NewLink(t, testbed.Start(t))
	s := testbed.Open(t, link.Config)
	testbed.Must(t, s.MakePath("/test"))
	for version, op := range []wire.Op{wire.OpCreate, wire.OpSetData} {
		link.LoseAnswer(op)
		testbed.Must(t, publish(s, node, []byte{byte(version)}))
		testbed.Next(t, link.Lost)
		value, stat, err := s.Get(node)
		testbed.Must(t, err)
		if int(value[0]) != version || int(stat.Version) != version {
			t.Fatalf("value %v at version %d, want both %d", value, stat.Version, version)
		}
	}
}
