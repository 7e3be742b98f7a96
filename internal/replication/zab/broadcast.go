package zab

import "github.com/troupe/troupe/internal/wire"

// This file is Zab's broadcast phase on the leader: seal a batch, send and log it, count the ACKs, commit it.

// Flush implements Role.
func (l *Leader) Flush(now Now) {
	if l.phase == established {
		l.advanceTransfer(now)
	}
	if l.phase != established {
		return
	}
	l.roundTrip.confirmed(now.Elapsed, l.heartbeats.confirmed)
	isHeldBack := !l.mayOpenBatch(now)
	if !isHeldBack {
		l.seal(now)
	}
	if l.heartbeats.scheduled {
		l.sendHeartbeat(now, false)
	}
	l.commit(now)
	// A batch without transactions may have committed just now. No ACK will come to cause the next flush.
	if isHeldBack && l.mayOpenBatch(now) {
		l.Flush(now)
	}
}

// mayOpenBatch lets no request wait for an open batch while the quorum is far. A batch is then what has come since the last
// flush, and so grows only when the members are busy.
func (l *Leader) mayOpenBatch(now Now) bool {
	if l.roundTrip.isFar() {
		return l.batches.open.Len() < maxOpenFarBatches
	}
	return l.batches.mayOpen(now.Elapsed, l.settings.OverlapAfter)
}

// seal proposes the next batch, if it has anything in it.
//
// Nothing is proposed during a leadership transfer, so that the transferee can catch up. Nor is anything proposed
// behind an open reconfig: it would need the quorums of both configs, even after the old members have gone.
func (l *Leader) seal(now Now) {
	hasWork := !l.head.isEmpty() || l.batches.hasReplies()
	if hasWork && l.members.Pending == nil && l.transfer == nil {
		l.forceSeal(now)
	}
}

func (l *Leader) sealIfFull(now Now) {
	if l.batches.isFull() {
		l.seal(now)
	}
}

// forceSeal sends the next batch to the followers and to our own journal, which work on it side by side.
func (l *Leader) forceSeal(now Now) {
	b := proposalBatch{last: l.proposed, sealedAt: now.Elapsed, nextRequest: l.inFlight.next()}
	if l.batches.needsHeartbeat() {
		b.heartbeat = l.heartbeats.schedule()
	}
	b.txns = l.batches.takeTxns(l.position()+1, l.proposed)
	if !b.txns.Empty() {
		for _, f := range l.learners {
			if f.stage >= catchingUp && !f.observer {
				l.host.Send(f.link, proposals{batch: b.txns, dialect: f.dialect})
			}
		}
		l.append(l.host, b.txns, l.view)
	}
	b.commits = l.head.take()
	l.batches.push(b)
}

// isSyncedByQuorum reports whether a quorum has z on disk. A reconfig needs the quorums of both configs.
func (l *Leader) isSyncedByQuorum(z wire.Zxid) bool {
	// An ACK counts only from a follower that has stored our epoch as its currentEpoch.
	synced := l.voters(l.synced >= z, func(f *learner) bool { return f.stage == caughtUp && f.acked >= z })
	if z < l.members.Newest().Version {
		return z == l.committed || l.members.Active.IsQuorum(synced)
	}
	return z == l.committed || l.members.IsQuorum(synced)
}

// commit commits the open batches that a quorum has acknowledged, oldest first.
func (l *Leader) commit(now Now) {
	before := l.committed
	for l.mayCommit(l.batches.oldest()) {
		b := l.batches.pop(now.Elapsed)
		l.commitBatch(now, &b)
	}
	if l.committed != before {
		l.progress(now) // A learner's catch-up may have been waiting for this commit.
	}
}

func (l *Leader) mayCommit(b *proposalBatch) bool {
	// A transfer seals no more batches, and must not wait for the disk that it may be getting away from.
	if b == nil || l.phase != established || l.Congested() && l.transfer == nil {
		return false
	}
	return l.heartbeats.isConfirmed(b.heartbeat) && l.isSyncedByQuorum(b.last)
}

func (l *Leader) commitBatch(now Now, b *proposalBatch) {
	l.stats.noteCommit(now, b)
	l.timeRange(&l.stats.counts.Timings.Applied, now, l.committed, b.last)
	var designated *wire.ServerID
	if pending := l.members.Pending; pending != nil && pending.Version == b.last {
		designated = new(l.designate())
		l.activate(now, ReconfigLeaderChange{*designated})
	}
	for _, f := range l.learners {
		if f.stage >= catchingUp {
			l.announce(f, b, designated)
		}
	}
	l.inFlight.forget(b.nextRequest)
	l.committed = b.last
	if len(b.commits) > 0 {
		l.advance(b.commits[len(b.commits)-1].View)
		l.host.Publish(b.commits)
	}
}

// announce sends a learner the COMMITs or INFORMs of a batch, with its deferred replies in between.
// If the batch is a reconfig, designated is the leader under the new config.
func (l *Leader) announce(f *learner, b *proposalBatch, designated *wire.ServerID) {
	sent := l.committed
	unsent := b.txns
	commitThrough := func(z wire.Zxid) {
		switch {
		case z <= sent:
			return
		case f.observer:
			var due wire.Batch
			due, unsent = unsent.Split(z)
			l.host.Send(f.link, informs{due, designated, f.dialect})
		case designated != nil:
			l.host.Send(f.link, packet(wire.PacketCommitAndActivate, z, wire.AppendLong(nil, *designated)))
		default:
			l.host.Send(f.link, rangeFor(f.flags, wire.PacketCommit, sent, z))
		}
		sent = z
	}
	for _, reply := range b.replies {
		if reply.link == f.link {
			commitThrough(reply.after)
			l.host.Send(f.link, reply.message)
		}
	}
	commitThrough(b.last)
}
