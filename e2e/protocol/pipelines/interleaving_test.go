package pipelines_test

import (
	"fmt"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

func TestEventsAndRepliesLeaveInZxidOrder(t *testing.T) {
	e := harness.StartThree(t, harness.Options{})
	for name, m := range map[string]*harness.Member{"leader": e.Leader(), "follower": e.Followers()[0]} {
		t.Run(name, func(t *testing.T) {
			const rounds, otherWrites = 200, 300
			base := "/" + name
			c, other := connect(t, m), connect(t, e.Leader())
			c.Call(raw.Create(base, "", raw.Plain))
			c.Call(raw.AddWatch(base, raw.RecursiveWatch))
			write := raw.SetData(base, "", raw.AnyVersion)
			var requests []raw.Request
			for i := range rounds {
				requests = append(requests,
					write, write,
					raw.Look(raw.OpGetData, base),
					raw.Multi(raw.OpMulti, write, raw.Create(fmt.Sprint(base, "/", i), "", raw.Ephemeral)),
					raw.Delete(base+"/missing", raw.AnyVersion),
					raw.OnPath(raw.OpSync, "/"),
					write,
					raw.Ping())
			}
			c.SendAhead(requests...)
			other.CallEach(otherWrites, raw.Always(write))
			c.SendAhead(raw.Bare(raw.OpCloseSession))
			// A round has five changes, and its ephemeral is deleted at the close.
			if got, want := readInZxidOrder(t, c), 6*rounds+otherWrites; got != want {
				t.Errorf("%d events came before the reply to closeSession, want %d", got, want)
			}
		})
	}
}

// readInZxidOrder reads up to the reply to closeSession, and counts the events. An event must come
// before exactly those replies whose zxid is at least its own.
func readInZxidOrder(t *testing.T, c *raw.Conn) (events int) {
	t.Helper()
	var lastEvent, lastReply raw.Zxid
	for {
		f := c.NextFrame()
		if f.Zxid < max(lastEvent, lastReply) || f.Event != nil && f.Zxid == lastReply {
			t.Fatalf("zxid %#x (an event: %t) came after the event of %#x and the reply of %#x", f.Zxid, f.Event != nil, lastEvent, lastReply)
		}
		switch {
		case f.Event != nil:
			lastEvent = f.Zxid
			events++
		case f.Op == raw.OpCloseSession:
			return events
		default:
			lastReply = f.Zxid
		}
	}
}
