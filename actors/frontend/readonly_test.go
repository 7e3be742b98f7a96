package frontend

import (
	"testing"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

// The member may have missed the ensemble's secret, so it cannot know that the password is wrong.
func TestAReadOnlyMemberDoesNotTellAClientThatItsSessionHasExpired(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	f.commits.Announce(msg.Serve{Service: zab.Service{View: f.view}, Role: f.role, Mode: env.ModeReadOnly})
	f.env.Run()
	c := f.env.Loops[0].Open()
	hello := wire.AppendLong(wire.AppendInt(wire.AppendLong(wire.AppendInt(nil, 0), wire.Zxid(0)), 30_000), wire.SessionID(7))
	const takesReadOnly = true
	c.Arrive(wire.AppendBuffer(nil, wire.AppendBool(wire.AppendBuffer(hello, make([]byte, wire.PasswordBytes)), takesReadOnly)))
	if asked := f.submitted(); !c.Closing() || len(asked) > 0 {
		t.Errorf("the connection is closed: %t, and the role was asked %v", c.Closing(), asked)
	}
}
