package main

import (
	"context"
	"testing"

	"github.com/troupe/troupe/examples/internal/session"
	"github.com/troupe/troupe/examples/internal/testbed"
	"github.com/troupe/troupe/internal/wire"
)

const node = "/test/leader"

type reign struct {
	name    string
	term    int64
	leading context.Context
}

func stand(t *testing.T, ensemble session.Config, name string, reigns chan<- reign) (stop func()) {
	return testbed.Go(t, func(ctx context.Context) error {
		return campaign(ctx, ensemble, node, name, func(leading context.Context, term int64) {
			reigns <- reign{name, term, leading}
			<-leading.Done()
		})
	})
}

// succeed returns the reign of name, which must come next, after the end of the one before.
func succeed(t *testing.T, reigns <-chan reign, before reign, name string) reign {
	t.Helper()
	next := testbed.Next(t, reigns)
	for next.name == before.name && next.term == before.term { // A busy machine can cost a connection.
		before, next = next, testbed.Next(t, reigns)
	}
	if next.name != name || next.term <= before.term || before.leading.Err() == nil {
		t.Fatalf("%s leads in term %d after %s in term %d (ended: %v); want %s, alone, in a later term",
			next.name, next.term, before.name, before.term, before.leading.Err(), name)
	}
	return next
}

func TestCutOffLeaderStepsDownFirstAndStandsAgain(t *testing.T) {
	t.Parallel()
	server, reigns := testbed.Start(t), make(chan reign, 16)
	link := testbed.NewLink(t, server)
	stand(t, link.Expiring(), "a", reigns)
	first := testbed.Next(t, reigns)
	stopB := stand(t, server, "b", reigns)
	link.Silence()
	second := succeed(t, reigns, first, "b")
	link.Heal()
	stopB()
	succeed(t, reigns, second, "a")
}

func TestTermOutlastsLostAnswerAndLostConnection(t *testing.T) {
	t.Parallel()
	server, reigns := testbed.Start(t), make(chan reign, 16)
	testbed.Must(t, testbed.Open(t, server).MakePath("/test"))
	link := testbed.NewLink(t, server)
	link.LoseAnswer(wire.OpCreate)
	stand(t, link.Config, "a", reigns)
	testbed.Next(t, link.Lost)
	first := testbed.Next(t, reigns)
	stand(t, server, "b", reigns)
	link.Heal()
	if again := testbed.Next(t, reigns); again.name != "a" || again.term != first.term {
		t.Fatalf("%s leads in term %d, want a still in term %d", again.name, again.term, first.term)
	}
}

func TestDeletingTheNodeEndsTheTerm(t *testing.T) {
	t.Parallel()
	server, reigns := testbed.Start(t), make(chan reign, 16)
	stand(t, server, "a", reigns)
	first := testbed.Next(t, reigns)
	testbed.Must(t, testbed.Open(t, server).Delete(node, session.AnyVersion))
	succeed(t, reigns, first, "a")
}
