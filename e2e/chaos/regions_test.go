package chaos

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/network"
	"github.com/troupe/troupe/e2e/testkit/rawclient"
)

func startApart(t testing.TB, roundTrip time.Duration) (*harness.Ensemble, *network.Network) {
	t.Helper()
	e := harness.New(t, harness.Options{Config: []string{"tickTime=2000", "leaderTimeout=60000"}}, harness.Troupe, harness.Troupe, harness.Troupe)
	links := network.New(t, e)
	for _, m := range e.Members {
		links.Slow(m, network.Slowness{Delay: roundTrip / 2})
	}
	e.StartAll()
	return e, links
}

func TestAcrossRegionsNoWriteWaitsForAnother(t *testing.T) {
	t.Parallel()
	const writes = 20
	e, links := startApart(t, 10*time.Millisecond)
	leader, follower := e.Leader(), e.Followers()[0]
	writer := rawclient.Open(t, leader.Address, rawclient.Lasting())
	writer.Must(rawclient.OnPath(rawclient.OpSync, "/")) // The leader has now timed a heartbeat.
	synced := func() int { return int(follower.Metric("troupe_fsync_transactions_sum")) }
	before := synced()
	links.Deafen(leader)
	for i := range writes {
		writer.Send(rawclient.SetData("/", "", rawclient.AnyVersion))
		harness.Eventually(t, func() error {
			if count := synced() - before; count <= i {
				return fmt.Errorf("with nothing committed, the follower has logged %d of %d writes", count, i+1)
			}
			return nil
		})
	}
}

// BenchmarkRegions has 20 clients of the leader write, one request at a time each. Alone is the time of a write that has the
// ensemble to itself: the round trip, the relays and an fsync.
func BenchmarkRegions(b *testing.B) {
	for _, roundTrip := range []time.Duration{2 * time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond, 400 * time.Millisecond} {
		b.Run(roundTrip.String(), func(b *testing.B) {
			e, _ := startApart(b, roundTrip)
			for b.Loop() {
				alone, together := timeWrites(b, e.Leader(), 1, roundTrip), timeWrites(b, e.Leader(), 20, roundTrip)
				b.ReportMetric(alone[len(alone)/2].Seconds()*1000, "alone-p50-ms")
				b.ReportMetric(alone[len(alone)*99/100].Seconds()*1000, "alone-p99-ms")
				b.ReportMetric(together[len(together)/2].Seconds()*1000, "p50-ms")
				b.ReportMetric(together[len(together)*99/100].Seconds()*1000, "p99-ms")
			}
		})
	}
}

// timeWrites spreads the writers over a round trip, so that they do not fall into step. It returns the times in order.
func timeWrites(b *testing.B, m *harness.Member, writers int, roundTrip time.Duration) []time.Duration {
	const length = 4 * time.Second
	times := make([][]time.Duration, writers)
	var running sync.WaitGroup
	for i := range times {
		running.Go(func() {
			c := rawclient.Open(b, m.Address, rawclient.Lasting())
			for end := time.Now().Add(length); time.Now().Before(end); {
				time.Sleep(roundTrip * time.Duration(i+1) / time.Duration(writers))
				began := time.Now()
				c.Must(rawclient.SetData("/", "", rawclient.AnyVersion))
				times[i] = append(times[i], time.Since(began))
			}
		})
	}
	running.Wait()
	return slices.Sorted(slices.Values(slices.Concat(times...)))
}
