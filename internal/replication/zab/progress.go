package zab

import "github.com/troupe/troupe/internal/wire"

// This file makes timeouts count from the last progress. While a snapshot or a long packet is on a link, or a snapshot
// is being stored, no reply can come. So whoever sees the progress tells the other side, at most once in each Tick.

// Flow is what a link has carried since the last Tick, besides whole packets.
type Flow struct {
	// SentBytes is what the socket has taken.
	SentBytes int64
	// PartialBytes have arrived of a snapshot, or of a transaction or request that is not whole yet.
	PartialBytes int64
}

func (f *learner) reportsProgress() bool { return f.flags&reportsProgress != 0 }

// tellAlive answers part of a request, behind which the learner's request for a renewal ack may be waiting.
func (f *learner) tellAlive(host Host) {
	if f.reportsProgress() {
		host.Send(f.link, packet(wire.PacketProgress, wire.NoZxid, nil))
	}
}

// takesFeed reports whether the flow shows progress of a learner that cannot report any. A socket takes bytes for a
// dead learner too, but only until it is full or the feed ends.
func (f *learner) takesFeed(flow Flow) bool {
	return f.stage == fed && !f.reportsProgress() && flow.SentBytes > 0
}

func (r *Replica) extendDeadline(now Now, f *learner) {
	limit := r.settings.InitLimit
	if f.stage == caughtUp {
		limit = r.settings.SyncLimit
	}
	f.deadline = max(f.deadline, now.Elapsed+limit)
}

// giveUpOn is for a learner that is overdue, and is about to be dropped. It returns the cause.
func (r *Replica) giveUpOn(host Host, f *learner) error {
	switch {
	case f.isReading():
		r.distrustLog(host, f, errSlowLog)
		return errSlowLog
	case f.stage == waiting && r.holdsBack(f):
		return errStillHeldBack
	case f.stage == waiting && f.isBeyondOurLog:
		return errBeyondOurLog
	}
	return errSilent
}

// Flowed implements Replicator.
func (l *Leader) Flowed(now Now, link LinkID, flow Flow) {
	switch f := l.learners.on(link); {
	case f == nil:
	case f.takesFeed(flow):
		l.noteProgress(now, f, wire.NoZxid)
	case f.stage == caughtUp && flow.PartialBytes > 0:
		// Its ACKs are behind that request.
		l.noteProgress(now, f, f.acked)
		f.tellAlive(l.host)
	}
}

// noteProgress is for a learner that is at work on what we have sent it, and is known to have all up to received.
func (l *Leader) noteProgress(now Now, f *learner, received wire.Zxid) {
	l.extendDeadline(now, f)
	if f.observer || !l.members.Newest().IsVoter(f.id) && !l.members.Active.IsVoter(f.id) {
		return
	}
	if l.phase < established {
		l.extendStart(now)
	} else if oldest := l.batches.oldest(); oldest != nil && (f.stage < caughtUp || received < oldest.last) {
		l.voterProgressAt = now.Elapsed
	}
}

// Storing implements Replicator. A leader stores a snapshot only for a restore.
func (l *Leader) Storing(now Now, _ int64) {
	l.disk.noteProgress()
	if l.phase < established {
		l.extendStart(now)
	}
}

// extendStart gives the epoch another initLimit to be established, and keeps the learners that wait for that.
func (l *Leader) extendStart(now Now) {
	l.deadline = now.Elapsed + l.settings.InitLimit
	if now.Elapsed < l.nextStartNotice {
		return
	}
	l.nextStartNotice = now.Elapsed + l.settings.Tick/2
	for _, f := range l.learners {
		switch {
		case f.stage == caughtUp:
			f.deadline = l.deadline
			l.host.Send(f.link, packet(wire.PacketPing, wire.NoZxid, nil))
		case f.stage == waiting && f.reportsProgress():
			f.deadline = l.deadline
			f.tellAlive(l.host)
		}
	}
}

// isStalled reports whether the oldest batch has waited for syncLimit, and no voter has come closer to it in that time.
func (l *Leader) isStalled(now Now) bool {
	return l.batches.isOverdue(now.Elapsed, l.settings.SyncLimit) && now.Elapsed > l.voterProgressAt+l.settings.SyncLimit
}

// Flowed implements Replicator.
func (f *Follower) Flowed(now Now, link LinkID, flow Flow) {
	switch o := f.master.observers.on(link); {
	case link == LeaderLink && flow.PartialBytes > 0:
		f.heardAt = now.Elapsed
		f.noteLeaderAlive()
		f.noteReceiving()
		if f.phase == awaitingSnapshot {
			f.catchUp.DoneBytes += flow.PartialBytes
		}
	case o == nil:
	case o.takesFeed(flow):
		f.extendDeadline(now, o)
	case o.stage == caughtUp && flow.PartialBytes > 0:
		f.extendDeadline(now, o)
		o.tellAlive(f.host)
	}
}

// noteReceiving counts input as progress, unless the leader is waiting for our disk.
func (f *Follower) noteReceiving() {
	if f.phase != storingHistory {
		f.hasProgressed = true
	}
}

// Storing implements Replicator.
func (f *Follower) Storing(now Now, writtenBytes int64) {
	f.disk.noteProgress()
	f.catchUp.DoneBytes = writtenBytes
	f.noteDiskProgress(now)
}

// noteDiskProgress does not hold its silence against a leader that waits for our disk, or whose link we do not read.
func (f *Follower) noteDiskProgress(now Now) {
	if f.phase == storingHistory || f.phase < following && !f.WantsInput() {
		f.heardAt = now.Elapsed
		f.hasProgressed = true
	}
}

// reportProgress sends what the leader understands. Java takes nothing in a catch-up, and later an empty PING.
func (f *Follower) reportProgress() {
	switch {
	case !f.hasProgressed:
	case f.flags&reportsProgress != 0:
		f.host.Send(LeaderLink, packet(wire.PacketProgress, f.appended(), nil))
	case f.phase == following:
		f.host.Send(LeaderLink, packet(wire.PacketPing, wire.NoZxid, []byte{}))
	}
	f.hasProgressed = false
}

// onProgress takes the leader's word that it is alive. In a feed it has the length of the log that is left.
func (f *Follower) onProgress(p *wire.Packet) {
	f.noteLeaderAlive()
	d := wire.NewDecoder(p.Data)
	if left := d.Long(); d.Err() == nil {
		f.catchUp.LeftBytes = left
	}
}
