package frontend

import (
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func (f *testFrontend) connectAsClickHouse() *testClient {
	f.loops[0].setOffer(true)
	c := f.connect()
	c.ask(wire.OpGetData, wire.AppendBool(wire.AppendString(nil, "/keeper/feature_flags"), false))
	c.requireFrames(1)
	return c
}

// longMultiRead returns a frame beyond jute.maxbuffer.
func (c *testClient) longMultiRead() []byte {
	part := wire.AppendBuffer(wire.AppendMultiPart(nil, wire.OpGetData), make([]byte, 2<<20))
	return c.frame(wire.OpMultiRead, wire.AppendMultiEnd(wire.AppendBool(part, false)))
}

func TestALongMultiReadKeepsOnlyItsLikeWaiting(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	slow, next := f.connectAsClickHouse(), f.connectAsClickHouse()
	frame := slow.longMultiRead()
	slow.Arrive(frame[:500])
	next.Arrive(frame[:500])
	requireReading(t, []*testClient{slow, next}, 1)
	others, _ := uploaders(f, 3)
	requireReading(t, others, 2)

	slow.Arrive(frame[500:])
	slow.requireFrames(2)
	if next.IsPaused {
		t.Error("the next long multiRead is not read")
	}
}

func TestALongMultiReadIsReadWhileItsSessionMustWait(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	c := f.connectAsClickHouse()
	c.SetFull(true)
	frame := c.longMultiRead()
	c.Arrive(frame[:100_000])
	if want := len(frame) - 4; c.AllowedBytes != want || c.IsPaused {
		t.Errorf("it may send %d bytes of %d, and its pause is %t", c.AllowedBytes, want, c.IsPaused)
	}
}

func TestTheRoleIsToldHowManyNodesARequestMayRemove(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	c := f.connectAsClickHouse()
	c.ask(wire.OpRemoveRecursive, wire.AppendInt(wire.AppendString(nil, "/a"), 70))
	if request := f.requireSubmitted(c)[0]; request.NodesToRemove != 70 {
		t.Errorf("it is told of %d", request.NodesToRemove)
	}
}
