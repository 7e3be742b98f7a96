package limits_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

func megabyte() string { return strings.Repeat("0123456789", 100_000) }

func TestUnreadRepliesWaitForTheirClient(t *testing.T) {
	t.Parallel()
	limit{quick: 500, full: 100_000, baseBytes: 64 * mib, cpuEach: 10 * time.Millisecond}.try(t, func(r *trial) {
		c, data := connect(r, r.standalone()), megabyte()
		c.Call(raw.Create("/big", data, raw.Plain))
		c.Stream(r.size, raw.Always(raw.Look(raw.OpGetData, "/big")))
		for range 10 {
			r.othersAreServed()
		}
		for i := range r.size {
			if c.NextReply().Text != data {
				r.Fatalf("reply %d has other data", i)
			}
		}
	})
}

func TestAHeavyWriterIsSlowedAndNotDropped(t *testing.T) {
	t.Parallel()
	limit{quick: 100_000, full: 1_000_000, baseBytes: 64 * mib, cpuEach: 30 * time.Microsecond}.try(t, func(r *trial) {
		m := r.standalone()
		c, onlooker := connect(r, m), connect(r, m)
		c.Call(raw.Create("/n", "", raw.Plain))
		c.Stream(r.size, raw.Always(raw.SetData("/n", strings.Repeat("x", 100), raw.AnyVersion)))
		// It reads nothing until the server has stopped taking its writes.
		for last := int32(-1); ; {
			r.othersAreServed()
			now := onlooker.Call(raw.Look(raw.OpGetData, "/n")).Stat.Version
			if now == last {
				break
			}
			last = now
		}
		for i := range r.size {
			if version := c.NextReply().Stat.Version; int(version) != i+1 {
				r.Fatalf("write %d made version %d", i+1, version)
			}
		}
	})
}

func TestAStalledFollowerCostsBoundedMemory(t *testing.T) {
	t.Parallel()
	limit{quick: 350, full: 3500, baseBytes: 512 * mib, cpuEach: 50 * time.Millisecond}.try(t, func(r *trial) {
		// Under the usual syncLimit, its silence would end the link before its queue did.
		e := r.threeMembers(patiently())
		leader, stalled := r.measure(e.Leader()), e.Followers()[0]
		c := connect(r, leader)
		c.Call(raw.Create("/n", "", raw.Plain))
		stalled.Process.Freeze()
		c.CallEach(r.size, raw.Always(raw.SetData("/n", megabyte(), raw.AnyVersion)))
		leader.Process.WaitLog("fallen too far behind")
		stalled.Process.Signal(syscall.SIGCONT)
		leader.Process.WaitLog("sending SNAP")
		stalled.WaitServing()
		if version := connect(r, stalled).Call(raw.Look(raw.OpGetData, "/n")).Stat.Version; int(version) != r.size {
			r.Errorf("the follower is back with version %d", version)
		}
	})
}

func TestUnreadEventsCostTheConnectionButNotTheSession(t *testing.T) {
	t.Parallel()
	limit{quick: 60, full: 3000, baseBytes: budgetRoom(), cpuEach: 50 * time.Millisecond}.try(t, func(r *trial) {
		m, path := r.standalone(budgetConfig()...), "/"+strings.Repeat("p", 500_000)
		deaf, writer := connect(r, m), connect(r, m)
		writer.Call(raw.Create(path, "", raw.Plain))
		deaf.Call(raw.AddWatch("/", raw.RecursiveWatch))
		writer.CallEach(r.size, raw.Always(raw.SetData(path, "", raw.AnyVersion)))
		m.Process.WaitLog(budgetUsedUp)
		expectClose(r, deaf)
		resume(r, m, deaf).Call(raw.Look(raw.OpGetData, "/"))
	})
}

// All events of one transaction are queued before the client can read any, so they must not count against it.
func TestOneShotWatchesMayAllFireAtOnce(t *testing.T) {
	t.Parallel()
	limit{quick: 4000, full: 4000, baseBytes: 128 * mib, bytesEach: 120_000, cpuEach: 2 * time.Millisecond}.try(t, func(r *trial) {
		m, padding := r.standalone(), strings.Repeat("p", 10_000)
		path := func(i int) string { return fmt.Sprintf("/%06d%s", i, padding) }
		owner, watcher := connect(r, m), connect(r, m)
		owner.CallEach(r.size, func(i int) raw.Request { return raw.Create(path(i), "", raw.Ephemeral) })
		watcher.CallEach(r.size, func(i int) raw.Request { return raw.LookAndWatch(raw.OpGetData, path(i)) })
		owner.Call(raw.Bare(raw.OpCloseSession))
		for i := range r.size {
			expectEvent(r, watcher, raw.Deleted, path(i))
		}
	})
}

func expectEvent(r *trial, c *raw.Conn, want raw.EventType, path string) raw.Zxid {
	event := c.NextEvent()
	if event.Type != want || event.Path != path {
		r.Fatalf("got event %d on %.40q, want %d on %.40q", event.Type, event.Path, want, path)
	}
	return event.Zxid
}
