package frontend

import (
	"testing"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/internal/envtest"
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/wire"
)

// renews reports whether the next tick renews a session.
func (f *testFrontend) renews() bool {
	envtest.Take[lease.Renewal](f.role)
	f.tick(1)
	return len(envtest.Take[lease.Renewal](f.role)[0].Touches) > 0
}

func TestSignsOfLifeOfAClientWhoseRequestsAreNotTaken(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	c := f.connect()
	if !f.renews() {
		t.Error("a new session is not renewed for the time that opening it took")
	}
	c.SetFull(true)
	c.Progress()
	if f.renews() {
		t.Error("a client that only reads, and sends no ping, is renewed")
	}
	c.ask(wire.OpPing, nil)
	if !f.renews() || f.renews() {
		t.Error("a ping should renew the session once")
	}
	c.Progress()
	if !f.renews() {
		t.Error("a client that reads while its input waits is not renewed")
	}
	c.requireFrames()
}

func TestAClientThatTheMemberKeepsWaitingIsRenewedOnlyIfItsPingsCannotBeHeard(t *testing.T) {
	const modestBytes = 1000
	f := newTestFrontend(t, 1, func(l *env.Limits) { l.SessionRequests, l.ModestBytes = 1, modestBytes })
	c := f.connect()
	c.write(0)
	c.write(0)
	f.tick(1)
	if f.renews() {
		t.Error("it is renewed, though a ping would have been heard")
	}
	c.write(2 * modestBytes)
	f.tick(3)
	if !f.renews() {
		t.Error("it is not renewed while its input is blocked")
	}
	f.succeed(f.requireSubmitted(c)...)
	f.succeed(f.requireSubmitted(c)...)
	f.tick(1)
	if f.renews() {
		t.Error("it is still renewed once all its input has been taken")
	}
}
