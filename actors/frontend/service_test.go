package frontend

import (
	"errors"
	"testing"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

func TestAWriteIsSentAgainOnlyOnce(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	c := f.connect()
	c.write(0)
	f.requireSubmitted(c)

	f.elect(zab.Service{Resend: true})
	f.requireSubmitted(c)
	if c.Closing() {
		t.Fatalf("the first election has closed the connection: %v", c.Cause)
	}

	f.elect(zab.Service{Resend: true})
	f.requireSubmitted()
	if !errors.Is(c.Cause, errInDoubt) {
		t.Errorf("after the second election the connection is closed by: %v", c.Cause)
	}
}

func TestAWriteInDoubtIsNotSentAgainButASyncIs(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	writer, syncer := f.connect(), f.connect()
	writer.write(0)
	syncer.ask(wire.OpSync, wire.AppendString(nil, "/"))
	f.requireSubmitted(writer, syncer)

	f.elect(zab.Service{Resend: false})
	f.requireSubmitted(syncer)
	if !errors.Is(writer.Cause, errInDoubt) || syncer.Closing() {
		t.Errorf("the writer is closed by: %v, and the other by: %v", writer.Cause, syncer.Cause)
	}
}

func TestOnlyAMemberThatIsUpToDateCallsAPasswordWrong(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	cutOff := f.askForSession(0, 7)
	f.elect(zab.Service{Resend: true})
	if !errors.Is(cutOff.Cause, errNotServing) {
		t.Errorf("after an election it is closed by: %v", cutOff.Cause)
	}
	refused := f.askForSession(0, 7)
	f.succeed(f.submitted()...)
	if !errors.Is(refused.Cause, errExpired) {
		t.Errorf("after a sync it is closed by: %v", refused.Cause)
	}
}
