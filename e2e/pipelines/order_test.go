package pipelines_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/troupe/troupe/e2e/harness"
	"github.com/troupe/troupe/internal/wire"
)

func TestOrderUnderPipelining(t *testing.T) {
	e := harness.Start(t, longSessions(), harness.Troupe, harness.Troupe, harness.Troupe)
	connect(t, e.Leader()).call(create("/shared", nil))
	for i := range 6 {
		t.Run(fmt.Sprint("seed ", i), func(t *testing.T) {
			t.Parallel()
			checkOrder(connect(t, e.Members[i%3]), fmt.Sprint("/own-", i), rand.New(rand.NewPCG(uint64(i), 0)))
		})
	}
}

type kind int

const (
	setOwn kind = iota
	getOwn
	setShared
	watchShared
	syncing
	checkingWatch
	kinds
)

// checkOrder sends all its requests at once. Each read of the session's own node must show exactly
// the writes sent before it. On the node that all sessions write, an event must come after the reply
// that set its watch, and before any reply that shows a later version.
func checkOrder(c *client, own string, random *rand.Rand) {
	c.call(create(own, nil))
	requests := [kinds][]byte{
		setOwn: set(own, nil), getOwn: get(own, false), setShared: set("/shared", nil), watchShared: get("/shared", true),
		syncing: on(wire.OpSync, "/"), checkingWatch: wire.AppendInt(on(wire.OpCheckWatches, "/shared"), 2),
	}
	sent, firstXid := make([]kind, 20000), c.lastXid+1
	for i := range sent {
		sent[i] = kind(random.IntN(int(kinds)))
		c.queue(requests[sent[i]])
	}
	c.flush()
	var lastZxid wire.Zxid
	ownVersion, watching, watchedVersion, events := 0, false, 0, 0
	for i, k := range sent {
		r := c.next()
		for ; r.xid == wire.XidEvent; r = c.next() {
			if !watching {
				c.t.Fatalf("before reply %d: an event without a watch", i)
			}
			watching, events = false, events+1
		}
		wantCode := wire.OK
		if k == checkingWatch && !watching {
			wantCode = wire.NoWatcher
		}
		if r.xid != firstXid+wire.Xid(i) || r.code != wantCode || r.zxid < lastZxid {
			c.t.Fatalf("reply %d of kind %d has xid %d, code %d and zxid %v after %v", i, k, r.xid, r.code, r.zxid, lastZxid)
		}
		switch lastZxid = r.zxid; k {
		case setOwn, getOwn:
			if k == setOwn {
				ownVersion++
			}
			if r.version() != ownVersion {
				c.t.Fatalf("reply %d shows version %d after %d writes", i, r.version(), ownVersion)
			}
		case setShared, watchShared:
			if watching && r.version() != watchedVersion {
				c.t.Fatalf("reply %d shows version %d, with no event since version %d", i, r.version(), watchedVersion)
			}
			if k == watchShared {
				watching, watchedVersion = true, r.version()
			}
		}
	}
	if events < 100 {
		c.t.Errorf("only %d events came", events)
	}
}

func TestAnOldConnectionsWritesDoNotOvertakeTheNewOnes(t *testing.T) {
	e := harness.Start(t, longSessions(), harness.Troupe, harness.Troupe, harness.Troupe)
	c := connect(t, e.Members[0])
	c.call(create("/n", nil))
	for round := range 30 {
		for range 5000 {
			c.queue(set("/n", []byte("old")))
		}
		c.flush()
		c = c.resume(e.Members[round/2%3]) // By turns the same member and another.
		written := c.call(set("/n", []byte("new"))).version()
		c.call(on(wire.OpSync, "/"))
		if r := c.call(get("/n", false)); r.version() != written {
			t.Fatalf("round %d: version %d came after the new connection's %d", round, r.version(), written)
		}
	}
}

func TestAnAcknowledgedWriteIsSeenByEveryClientOfThatMember(t *testing.T) {
	m := harness.Start(t, longSessions(), harness.Troupe).Members[0]
	clients := []*client{connect(t, m), connect(t, m), connect(t, m)} // On more than one loop.
	clients[0].call(create("/n", nil))
	for round := range 3000 {
		written := clients[round%3].call(set("/n", nil)).version()
		if seen := clients[(round+1)%3].call(get("/n", false)).version(); seen != written {
			t.Fatalf("version %d was read after %d was acknowledged", seen, written)
		}
	}
}
