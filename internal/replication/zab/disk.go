package zab

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// This file notices that a member's own disk has hung, so that the ensemble can go on without it.

// ErrDiskHung is the cause with which such a member leaves its role.
var ErrDiskHung = errors.New("this member's disk hangs")

// leastDiskPatience is longer than the slow fsyncs that a sound disk has now and then.
const leastDiskPatience = 1500 * time.Millisecond

// slowerThanQuorum is how many times as long as the last commit a leader's disk may take. Where all disks are slow, another
// leader would be no better.
const slowerThanQuorum = 5

// diskPatience is how long a disk may finish no write. An operator who lets the leader pause for longer means its disk too.
func (s *Settings) diskPatience() time.Duration {
	return max(cmp.Or(s.LeaderTimeout, s.SyncLimit/2), leastDiskPatience)
}

// diskWatch measures how long the journal has had work and finished none.
type diskWatch struct {
	// stall is that time, and othersAhead the part of it in which the other members could have done without us.
	stall, othersAhead time.Duration
	countedTo          time.Duration
	// awaited is the oldest write that was not durable at the last look, or 0.
	awaited WriteSeq
	// falseStarts counts the leaderships in a row that we have given up for the disk before they were established.
	falseStarts int
}

// look counts no long gap between two calls, which means that the whole process was paused. It reports whether the stall has
// just reached the patience.
func (w *diskWatch) look(now, patience time.Duration, r *Replica, areOthersAhead bool) (hasJustHung bool) {
	passed := min(now-w.countedTo, patience/4)
	w.countedTo = now
	if r.durable == r.issued || w.awaited != r.durable+1 {
		w.stall, w.othersAhead, w.awaited = 0, 0, 0
		if r.durable < r.issued {
			w.awaited = r.durable + 1
		}
		return false
	}
	w.stall += passed
	if areOthersAhead {
		w.othersAhead += passed
	}
	return w.stall >= patience && w.stall-passed < patience
}

// noteProgress is for a write that is long, and under way.
func (w *diskWatch) noteProgress() { w.stall, w.othersAhead = 0, 0 }

// DiskHangs reports whether the disk has finished no write for a long time.
func (r *Replica) DiskHangs() bool {
	return r.disk.awaited == r.durable+1 && r.disk.stall >= r.settings.diskPatience()
}

func (r *Replica) diskHung() error {
	return fmt.Errorf("%w: it has finished no write for %v", ErrDiskHung, r.disk.stall.Round(100*time.Millisecond))
}

func (r *Replica) lookAtDisk(host Host, now Now, areOthersAhead bool) {
	hasJustHung := r.disk.look(now.Elapsed, r.settings.diskPatience(), r, areOthersAhead)
	if hasJustHung {
		host.Warn(r.diskHung())
	}
}

// blameDisk puts the disk in place of a timeout that it has caused.
func (r *Replica) blameDisk(timeout error) error {
	if r.DiskHangs() {
		return fmt.Errorf("%w, so %w", r.diskHung(), timeout)
	}
	return timeout
}

// watchDisk gives up the lead if the others can go on without our disk. They commit without it meanwhile, but only until
// maxUnsyncedBytes have built up.
func (l *Leader) watchDisk(now Now) {
	patience := l.settings.diskPatience()
	l.lookAtDisk(l.host, now, l.areOthersAhead())
	switch {
	case l.phase < established && l.disk.othersAhead >= patience<<l.disk.falseStarts:
		// The others' disks may be just as slow, so we wait twice as long the next time.
		l.disk.falseStarts++
		l.host.Warn(fmt.Errorf("giving up the lead, because %w", l.diskHung())) // The end of a role is logged after its last fsync.
		l.end(l.diskHung())
	case l.phase != established:
	case l.disk.othersAhead < max(patience, slowerThanQuorum*l.batches.lastCommitTook):
		l.disk.falseStarts = 0
	case l.transfer == nil && len(l.candidates(Anyone)) > 0:
		l.host.Warn(fmt.Errorf("handing over the lead, because %w", l.diskHung()))
		l.beginTransfer(now, Anyone, noLink)
	}
}

// areOthersAhead reports whether the other members are a quorum by themselves, with disks that are ahead of ours as far as we know.
func (l *Leader) areOthersAhead() bool {
	if l.phase < established {
		// Storing a backup takes long for a reason.
		return l.restore == nil && !l.restored && l.members.IsQuorum(l.voters(false, (*learner).isIntroduced))
	}
	return l.members.IsQuorum(l.voters(false, func(f *learner) bool { return f.stage == caughtUp && f.acked > l.synced }))
}

// watchDisk lets a follower serve for as long as it can take the leader's writes.
func (f *Follower) watchDisk(now Now) {
	f.lookAtDisk(f.host, now, false)
	if f.Congested() && f.DiskHangs() {
		f.end(f.diskHung())
	}
}
