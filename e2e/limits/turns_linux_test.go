package limits_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// The size is the number of ephemerals. They have one parent, and each has a watch.
func TestLongAnswersHoldUpNobody(t *testing.T) {
	t.Parallel()
	limit{quick: 20_000, full: 300_000, baseBytes: 128 * mib, bytesEach: 1500, cpuEach: 500 * time.Microsecond}.try(t, func(r *trial) {
		m, rounds := r.oneMember(asShipped()), byMode(2, 20)
		c := connect(r, m)
		c.Call(raw.Create("/p", "", raw.Plain))
		c.CallEach(r.size, func(i int) raw.Request { return raw.Create(child(i), "", raw.Ephemeral) })
		c.CallEach(r.size, func(i int) raw.Request { return raw.LookAndWatch(raw.OpExists, child(i)) })
		r.measure(m)
		for _, answer := range []struct {
			name  string
			count func() int
		}{
			{"getChildren", func() int { return len(c.Call(raw.Look(raw.OpGetChildren, "/p")).Names) }},
			{"getEphemerals", func() int { return len(c.Call(raw.OnPath(raw.OpGetEphemerals, "/")).Names) }},
			{"wchp", func() int { return strings.Count(m.Word("wchp"), "/p/") }},
			{"dump", func() int { return strings.Count(m.Word("dump"), "/p/") }},
		} {
			for range rounds {
				if count := answer.count(); count != r.size {
					r.Fatalf("%s lists %d nodes", answer.name, count)
				}
			}
			r.readsWerePrompt(answer.name)
		}
	})
}

func TestASmallWriteOvertakesPipelinesOfLargeOnes(t *testing.T) {
	tryFairShares(t, func(r *trial) *harness.Member { return r.oneMember(asShipped()) })
}

func TestASmallWriteOvertakesPipelinesOfLargeOnesOnAFollower(t *testing.T) {
	tryFairShares(t, func(r *trial) *harness.Member { return r.threeMembers(asShipped()).Followers()[0] })
}

// tryFairShares counts the large writes that commit between the sending of a small one and its commit.
// The size is the number of small writes.
func tryFairShares(t *testing.T, start func(*trial) *harness.Member) {
	t.Parallel()
	const pipelines, inFlight, few = 8, 4, 6
	limit{quick: 9, full: 100, baseBytes: 280 * mib, cpuEach: time.Second}.try(t, func(r *trial) {
		m := r.measure(start(r))
		lone, large := connect(r, m), raw.SetData("/big", megabyte(), raw.AnyVersion)
		lone.Call(raw.Create("/big", "", raw.Plain))
		lone.Call(raw.Create("/small", "", raw.Plain))
		var writers []*writer
		for _, c := range connectMany(r, m, loopback, pipelines, time.Hour) {
			writers = append(writers, r.startWriter(c, large, inFlight, untilStopped))
		}
		harness.Eventually(r, func() error {
			if slices.ContainsFunc(writers, func(w *writer) bool { return w.answered.Load() == 0 }) {
				return errors.New("a pipeline has had no reply")
			}
			return nil
		})
		sent, committed := make([]raw.Zxid, r.size), make([]raw.Zxid, r.size)
		for i := range r.size {
			sent[i] = lone.Call(raw.Look(raw.OpExists, "/small")).Zxid
			committed[i] = lone.Call(touch("/small")).Stat.Mzxid
		}
		for _, w := range writers {
			w.stopping.Store(true)
		}
		var zxids []raw.Zxid
		for _, w := range writers {
			zxids = append(zxids, w.wait()...)
		}
		slices.Sort(zxids)
		ahead := make([]int, r.size)
		for i := range ahead {
			first, _ := slices.BinarySearch(zxids, sent[i]+1)
			end, _ := slices.BinarySearch(zxids, committed[i])
			ahead[i] = end - first
		}
		// The highest counts include what committed while the test's own process waited for a core.
		median := percentile(ahead, 50)
		r.Logf("a small write waited for %d large ones at the median, and for %d at most", median, slices.Max(ahead))
		if median > few {
			r.Errorf("small writes waited for this many large ones: %v; want a median of at most %d", ahead, few)
		}
		r.readsWerePrompt("the writes")
	})
}
