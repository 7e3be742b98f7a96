package limits_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// createBelow creates parent and a child whose path has pathBytes, and returns that path.
func createBelow(c *raw.Conn, parent string, pathBytes int) string {
	node := parent + "/" + strings.Repeat("n", pathBytes-len(parent)-1)
	c.Call(raw.Create(parent, "", raw.Plain))
	c.Call(raw.Create(node, "", raw.Plain))
	return node
}

func TestACrowdOfWatchersGetsEveryEvent(t *testing.T) {
	t.Parallel()
	limit{quick: 200, full: 1000, baseBytes: 280 * mib, cpuEach: 100 * time.Millisecond}.try(t, func(r *trial) {
		e, writes := r.threeMembers(asShipped()), byMode(10_000, 200_000)
		c, follower := connect(r, e.Leader()), r.measure(e.Followers()[0])
		node := createBelow(c, "/w", 20)
		watchers := r.watchers(connectMany(r, follower, loopback, r.size, usualSession), "/w", node, fullSpeed)
		began := time.Now()
		r.startWriter(c, touch(node), 100, writes).wait()
		written := time.Since(began)
		watchers.expectAll(writes)
		r.Logf("%d writes took %.1f s, and their events %.1f s", writes, written.Seconds(), time.Since(began).Seconds())
		r.readsWerePrompt("the writes")
	})
}

// The size is the bytes of events that the holder is behind.
func TestALockHolderThatIsBehindKeepsItsLockWhileItLives(t *testing.T) {
	t.Parallel()
	const pathBytes = 1000
	limit{quick: 3_000_000, full: 12_000_000, baseBytes: 128 * mib, cpuEach: time.Microsecond}.try(t, func(r *trial) {
		m, writes := r.measure(r.oneMember(asShipped())), r.size/pathBytes
		c, contender := connect(r, m), connect(r, m)
		node, fewer := createBelow(c, "/w", pathBytes), createBelow(c, "/fewer", pathBytes)
		holders := connectMany(r, m, narrow, 3, shortestSession)
		alive := holders[0]
		alive.Call(raw.Create("/alive", "", raw.Ephemeral))
		reading := r.watchers(holders[:1], "/w", node, byMode[pace](100_000, 300_000))
		// These two fall silent. The events of the second all fit in the kernel's buffers.
		silent := map[string]*raw.Conn{"/w": holders[1], "/fewer": holders[2]}
		for watched, holder := range silent {
			holder.Call(raw.Create(watched+"-lock", "", raw.Ephemeral))
			holder.Call(raw.AddWatch(watched, raw.RecursiveWatch))
			contender.Call(raw.LookAndWatch(raw.OpExists, watched+"-lock"))
		}
		c.CallEach(3*narrowBufferBytes/pathBytes, raw.Always(touch(fewer)))
		c.CallEach(writes, raw.Always(touch(node)))
		for range silent {
			expectReset(r, silent[strings.TrimSuffix(contender.NextEvent().Path, "-lock")])
		}
		if !*inFull {
			reading.readAt(fullSpeed) // It has been behind for a session timeout by now.
		}
		reading.expectAll(writes)
		if owner := contender.Call(raw.Look(raw.OpExists, "/alive")).Stat.Owner; owner != alive.Session {
			r.Errorf("the lock belongs to %#x, want %#x", owner, alive.Session)
		}
		r.readsWerePrompt("the backlog")
	})
}

// expectReset requires that a holder whose lock is gone gets no more than what it has already received.
// If it woke up and events kept coming, it would believe that it still has the lock.
func expectReset(r *trial, holder *raw.Conn) {
	socket := holder.Link().Socket
	harness.Check(r, socket.SetReadDeadline(time.Now().Add(harness.Patience)))
	count, err := io.Copy(io.Discard, socket)
	if !errors.Is(err, syscall.ECONNRESET) || count > 2*narrowBufferBytes {
		r.Errorf("after its lock was gone, a holder read %d bytes and then got error %v; want only its own buffer, and a reset", count, err)
	}
}

func TestAWatcherGetsAllEventsOfOneTransaction(t *testing.T) {
	t.Parallel()
	// In a quick run, long paths take the events beyond the budget.
	pathBytes := byMode(4000, 60)
	limit{quick: 9000, full: 250_000, baseBytes: 128 * mib, bytesEach: 1000 + 10*pathBytes, cpuEach: 500 * time.Microsecond}.try(t, func(r *trial) {
		m := r.measure(r.oneMember(asShipped(budgetConfig()...)))
		owner, watcher := connect(r, m), connect(r, m)
		path := func(i int) string { return fmt.Sprintf("/p/%0*d", pathBytes-len("/p/"), i) }
		owner.Call(raw.Create("/p", "", raw.Plain))
		owner.CallEach(r.size, func(i int) raw.Request { return raw.Create(path(i), "", raw.Ephemeral) })
		watcher.Call(raw.AddWatch("/p", raw.RecursiveWatch))
		owner.Send(raw.Bare(raw.OpCloseSession))
		for i := range r.size {
			expectEvent(r, watcher, raw.Deleted, path(i))
		}
		expectDescendants(r, watcher, "/p", 0)
		r.readsWerePrompt("the session's life and close")
	})
}

// A member counts the writes of its own clients that it slows, so each writer has a member to itself.
func TestOnlyACrowdSlowsWritesAndOnlyBelowItsPath(t *testing.T) {
	t.Parallel()
	const pathBytes, speed = 200, 200_000
	limit{quick: 32, full: 320, baseBytes: 280 * mib, cpuEach: 100 * time.Millisecond}.try(t, func(r *trial) {
		e := r.threeMembers(asShipped())
		leader, crowded, third := e.Leader(), r.measure(e.Followers()[0]), e.Followers()[1]
		c, other := connect(r, leader), connect(r, third)
		node, otherNode := createBelow(c, "/w", pathBytes), createBelow(c, "/other", pathBytes)

		// From here on, the other writer has one watcher that is megabytes behind.
		const backlog = 10_000
		lone := r.watchers(connectMany(r, crowded, narrow, 1, usualSession), "/other", otherNode, speed/10)
		other.CallEach(backlog, raw.Always(touch(otherNode)))
		otherWrites := backlog

		watchers := r.watchers(connectMany(r, crowded, narrow, r.size, usualSession), "/w", node, speed)
		w := r.startWriter(c, touch(node), 100, untilStopped)
		for range 3 {
			before := leader.Metric(watchersBehind)
			harness.Eventually(r, func() error {
				other.CallEach(100, raw.Always(touch(otherNode)))
				otherWrites += 100
				r.othersAreServed()
				if leader.Metric(watchersBehind) == before {
					return fmt.Errorf("the writer below the crowd's path is not slowed, after %d writes", w.answered.Load())
				}
				return nil
			})
		}
		for _, m := range []*harness.Member{third, crowded} {
			if slowed := m.Metric(watchersBehind); slowed > 0 {
				r.Errorf("%v has slowed writes to other paths %v times", m, slowed)
			}
		}
		lone.readAt(fullSpeed)
		watchers.readAt(fullSpeed)
		watchers.expectAll(len(w.stop()))
		lone.expectAll(otherWrites)
		r.readsWerePrompt("the writes")
	})
}

func TestACrowdThatReadsNothingIsShed(t *testing.T) { tryHopelessCrowd(t, notAtAll, troupeLeads) }

func TestACrowdThatReadsFarTooSlowlyIsShed(t *testing.T) { tryHopelessCrowd(t, 50_000, troupeLeads) }

func troupeLeads(r *trial, options harness.Options) (leader, follower *harness.Member) {
	e := r.threeMembers(options)
	return e.Leader(), e.Followers()[0]
}

// tryHopelessCrowd has a client of the leader write twice the budget in events, for watchers on a follower.
func tryHopelessCrowd(t *testing.T, speed pace, start func(*trial, harness.Options) (leader, follower *harness.Member)) {
	t.Parallel()
	const pathBytes = 10_000
	limit{quick: 32, full: 1000, baseBytes: budgetRoom(), cpuEach: 100 * time.Millisecond}.try(t, func(r *trial) {
		leader, follower := start(r, asShipped(budgetConfig()...))
		r.measure(follower)
		c, writes := connect(r, leader), 2*budgetBytes()/pathBytes
		node := createBelow(c, "/w", pathBytes)
		conns := connectMany(r, follower, narrow, r.size, usualSession)
		watchers := r.watchers(conns, "/w", node, speed)
		began := time.Now()
		r.startWriter(c, touch(node), 100, writes).wait()
		r.Logf("%d writes took %.1f s", writes, time.Since(began).Seconds())
		watchers.expectClosed()
		follower.Process.WaitLog(budgetUsedUp)
		if shed := int(follower.Metric(shedMetric)); shed != r.size {
			r.Errorf("%d connections are counted as shed, want %d", shed, r.size)
		}
		for _, old := range conns {
			resume(r, follower, old)
		}
		r.readsWerePrompt("the writes")
	})
}
