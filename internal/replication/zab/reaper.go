package zab

import (
	"time"

	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// sweptPerTick nodes take the leader a few milliseconds.
const sweptPerTick = 10_000

// reaper finds empty containers and expired TTL nodes. Like ZooKeeper's ContainerManager it finishes one pass before it begins
// the next, so each node gets its turn however many become due.
type reaper struct {
	Reaping
	sweep                  tree.Sweep
	nextSweep, lastEarning time.Duration
	// credit is the number of deletions that MaxPerMinute allows now.
	credit float64
}

func newReaper(settings Reaping, now time.Duration) reaper {
	return reaper{Reaping: settings, nextSweep: now + settings.Interval, lastEarning: now}
}

// due returns the paths to delete at this tick.
func (r *reaper) due(now Now, v *tree.View) [][]byte {
	r.earn(now.Elapsed)
	if r.sweep.HasEnded() && now.Elapsed >= r.nextSweep {
		r.sweep = v.BeginSweep()
		r.nextSweep = now.Elapsed + r.Interval
	}
	due := r.sweep.Advance(v, tree.SweepStep{
		Now: now.Wall, MaxNeverUsed: wire.Millis(r.MaxNeverUsed.Milliseconds()),
		MostVisits: sweptPerTick, MostDue: int(min(r.credit, sweptPerTick)),
	})
	r.credit -= float64(len(due))
	return due
}

// earn saves up for one interval, or for a second if that is longer, since ticks may be further apart than intervals.
func (r *reaper) earn(now time.Duration) {
	rate := float64(r.MaxPerMinute)
	most := max(1, rate*max(r.Interval, time.Second).Minutes())
	r.credit = min(most, r.credit+rate*(now-r.lastEarning).Minutes())
	r.lastEarning = now
}

func (l *Leader) reap(now Now) {
	for _, path := range l.reaper.due(now, &l.head.draft.View) {
		l.propose(now, lease.NoMember, 0, &Request{Op: wire.OpDeleteContainer, Body: path})
	}
}
