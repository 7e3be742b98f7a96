package zab

import (
	"maps"

	"github.com/troupe/troupe/internal/monitor/histogram"
	"github.com/troupe/troupe/internal/wire"
)

// This file measures how long catch-ups and transactions take, for ZooKeeper's metrics. Nothing is decided by it.

// Timings has the durations of catch-ups in microseconds, and the ages of transactions in milliseconds. An age runs from
// the leader's time stamp to our wall clock. The transactions of a catch-up are left out.
type Timings struct {
	FollowerSync, ObserverSync histogram.Histogram
	// The ages when a follower got the proposal, a voter had it on disk, a learner got the commit, and it was applied.
	Proposed, Synced, Committed, Applied histogram.Histogram
	// Acked has the ages at which each voter's ACKs reached this leader, for every ackSampleInterval-th zxid.
	Acked map[wire.ServerID]histogram.Histogram
}

// ackSampleInterval is the default of Java's ackLoggingFrequency.
const ackSampleInterval = 1000

func (t *Timings) clone() Timings {
	copied := *t
	copied.Acked = maps.Clone(t.Acked)
	return copied
}

func (t *Timings) reset() {
	histogram.ResetRecent(&t.FollowerSync, &t.ObserverSync, &t.Proposed, &t.Synced, &t.Committed, &t.Applied)
	for id, ages := range t.Acked {
		histogram.ResetRecent(&ages)
		t.Acked[id] = ages
	}
}

// stampRun is a stretch of transactions that have the same time stamp. Under load there are hundreds in each.
type stampRun struct {
	first, last wire.Zxid
	stamp       wire.Millis
}

// stamps has the time stamps of the transactions that this role has logged, as far back as the history in memory. So each transaction
// is looked at once, and not at each of its steps.
type stamps []stampRun

func (s *stamps) add(b wire.Batch) {
	runs := *s
	for txn := range b.All() {
		z, newest := txn.Zxid(), len(runs)-1
		switch {
		case newest >= 0 && z <= runs[newest].last: // It is being logged again.
		case newest >= 0 && z == runs[newest].last+1 && txn.Time() == runs[newest].stamp:
			runs[newest].last = z
		default:
			runs = append(runs, stampRun{first: z, last: z, stamp: txn.Time()})
		}
	}
	*s = runs
}

// above returns the runs that end above z.
func (s stamps) above(z wire.Zxid) stamps {
	return s[firstAbove(s, z, func(run *stampRun) wire.Zxid { return run.last }):]
}

// timeRange adds the ages of the transactions above after, and returns their number. As in Java, it leaves out the ages of
// those from a leader whose clock is ahead of ours.
func (r *Replica) timeRange(to *histogram.Histogram, now Now, after, through wire.Zxid) (count int64) {
	for _, run := range r.stamps.above(after) {
		inRange := int64(min(run.last, through) - max(run.first-1, after))
		if inRange <= 0 {
			break
		}
		if run.stamp <= now.Wall {
			to.AddTimes(int64(now.Wall-run.stamp), inRange)
		}
		count += inRange
	}
	return count
}

// timedThrough is how far a role has timed each step of its transactions.
type timedThrough struct{ proposed, synced, committed, applied wire.Zxid }

// timeCatchUp is for the moment at which the follower begins to serve.
func (f *Follower) timeCatchUp(now Now) {
	series := &f.stats.counts.Timings.FollowerSync
	if f.observer {
		series = &f.stats.counts.Timings.ObserverSync
	}
	series.Add((now.Elapsed - f.syncBegan).Microseconds())
	last := f.history.last()
	f.timed = timedThrough{proposed: last, synced: last, committed: f.committed, applied: f.committed}
}

// timeSteps times the transactions that have taken a step since the last call.
func (f *Follower) timeSteps(now Now) {
	if f.phase != following {
		return
	}
	counts := &f.stats.counts
	step := func(to *histogram.Histogram, timed *wire.Zxid, reached wire.Zxid) int64 {
		count := f.timeRange(to, now, *timed, reached)
		*timed = max(*timed, reached)
		return count
	}
	if !f.observer {
		counts.ProposalsReceived += step(&counts.Timings.Proposed, &f.timed.proposed, f.history.last())
		step(&counts.Timings.Synced, &f.timed.synced, f.synced)
	}
	counts.CommitsReceived += step(&counts.Timings.Committed, &f.timed.committed, f.committed)
	step(&counts.Timings.Applied, &f.timed.applied, f.view.Zxid())
}

// timeSync is for the transactions that have reached the leader's own disk since it had synced that far.
func (l *Leader) timeSync(now Now, before wire.Zxid) {
	if l.phase == established && !l.settings.Standalone {
		l.timeRange(&l.stats.counts.Timings.Synced, now, max(before, l.epoch.Start()), l.synced)
		l.timeAck(now, l.settings.Self, before, l.synced)
	}
}

// timeAck is for a voter that has acknowledged the transactions above before. Like Java, it passes over those that a
// quorum of others has committed already.
func (l *Leader) timeAck(now Now, voter wire.ServerID, before, acked wire.Zxid) {
	sample := acked - acked%ackSampleInterval
	passed := max(before, l.committed, l.epoch.Start())
	if l.phase != established || sample <= passed {
		return
	}
	timings := &l.stats.counts.Timings
	if timings.Acked == nil {
		timings.Acked = map[wire.ServerID]histogram.Histogram{}
	}
	ages := timings.Acked[voter]
	for ; sample > passed; sample -= ackSampleInterval {
		l.timeRange(&ages, now, sample-1, sample)
	}
	timings.Acked[voter] = ages
}
