package sim

import (
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// This file has slow links and slow installs, and the runs in which one transfer takes several times initLimit or
// syncLimit while nothing else is wrong. Such a transfer must succeed at the first attempt.

// transfer is what takes long in such a run.
type transfer string

const (
	longSnapshot      transfer = "a snapshot under writes"
	longDiff          transfer = "a DIFF under writes"
	longInstall       transfer = "storing a snapshot"
	longFirstQuorum   transfer = "a snapshot for the first quorum"
	longLastFollower  transfer = "a snapshot for the last follower"
	longPacket        transfer = "one packet"
	transferLinkSpeed          = 6000
)

// catchUpState is the part of a member that this file is about.
type catchUpState struct {
	catchUpBytes, logPieceBytes int
	// Its links deliver linkBytesPerSecond until slowLinkUntil.
	slowLinkUntil      time.Duration
	linkBytesPerSecond int
	installTime        time.Duration
	// isAwaited says that its next catch-up is the long transfer, and mustStay that its role must not end.
	isAwaited, mustStay bool
	gotSnapshot         bool
	// uncommittedBytes is what it has logged since it last gave a commit point.
	uncommittedBytes int
}

// drawTransfer turns some storms into runs of one long transfer.
func (s *shape) drawTransfer(a *agenda) {
	if s.voters < 3 || s.gentle || s.reconfigEnabled || len(s.firstMembers.Hierarchy.Groups) > 0 || !a.oneIn(8) {
		return
	}
	s.transfer = pick(a, longSnapshot, longSnapshot, longDiff, longInstall, longFirstQuorum, longLastFollower, longPacket)
	s.tick, s.initLimit, s.syncLimit, s.leaderTimeout = 250*time.Millisecond, time.Second, time.Second, 600*time.Millisecond
	s.calmAt, s.lastCounter, s.ambushes = time.Hour, wire.LastCounter, 0
	s.flowControl = a.drawFlowControl(true)
	if s.transfer != longPacket {
		s.linkBytes, s.tightLinks = 512, true
	}
}

func (m *member) drawCatchUp() {
	m.catchUpBytes, m.logPieceBytes = pick(&m.agenda, 0, 300, 2000, roomy), pick(&m.agenda, 1, 500, 1000)
	switch {
	case m.gentle:
		m.catchUpBytes = roomy
	case m.transfer == longDiff:
		m.catchUpBytes, m.recentBytes, m.snapCount = 2000, 500, 200
	case m.transfer != "":
		m.catchUpBytes, m.recentBytes, m.snapCount = 2000, 500, 15 // So purges come during the transfer.
	}
}

// slowLink is the fault of a storm.
func (p *process) slowLink(until time.Duration) bool {
	p.slowLinkUntil, p.linkBytesPerSecond = until, pick(&p.agenda, 1000, 4000, 20000)
	return true
}

// throttle waits until a slow link has more, and returns how much of b it fills. It reports false if the run is over.
func (l *link) throttle(b []byte) (part []byte, isRunning bool) {
	const readsPerSecond = 40
	p := l.process
	for p.now < min(l.nextReadAt, p.slowLinkUntil) && !l.closed {
		if !l.suspend(struct{}{}) {
			return nil, false
		}
	}
	if p.now >= p.slowLinkUntil {
		return b, true
	}
	return b[:min(len(b), p.linkBytesPerSecond/readsPerSecond)], true
}

// charge delays the next read by the time that a slow link has taken for this one.
func (l *link) charge(bytes int) {
	if p := l.process; p.now < p.slowLinkUntil {
		l.nextReadAt = p.now + time.Duration(bytes)*time.Second/time.Duration(p.linkBytesPerSecond)
		p.at(l.nextReadAt, l.wakeReader)
	}
}

// OnInstallProgress stretches an Install over installTime, in which the journal takes no other message.
func (s storage) OnInstallProgress(progress func(writtenBytes int64)) {
	s.Store.OnInstallProgress(func(writtenBytes int64) {
		p := s.member.process
		progress(writtenBytes)
		if p.installTime == 0 {
			return
		}
		for delay := p.tick; delay < p.installTime; delay += p.tick {
			p.later(delay, func() { progress(writtenBytes) })
		}
		journal := p.handling.to
		journal.blocked = true
		p.later(p.installTime, journal.unblock)
	})
}

// Load has the checker look at the tree at once, since the next SNAP mostly replaces it before it is shown.
func (s storage) Load(z wire.Zxid) (*tree.View, error) {
	view, err := s.Store.Load(z)
	if err == nil {
		s.member.events["trees loaded again after a SNAP was broken off"]++
		s.member.checker.CompareInFull(s.member.id, view)
	}
	return view, err
}

func (o observer) CatchingUp(progress zab.CatchUp) {
	if o.isAwaited {
		o.mustStay = true
		o.gotSnapshot = o.gotSnapshot || progress.Step == zab.ReceivingSnapshot
	}
}

// checkBacklog fails if a member holds a long catch-up in memory. It has applied all up to its commit point.
func (p *process) checkBacklog(write zab.Write) {
	appended, isAppend := write.(zab.Append)
	if !isAppend || !p.isAwaited {
		return
	}
	if appended.Committed != nil {
		p.uncommittedBytes = 0
	}
	p.uncommittedBytes += len(appended.Batch.Bytes)
	if p.uncommittedBytes > 3*p.catchUpBytes {
		checker.Fail(checker.CatchUp, "member %d holds %d bytes of its catch-up unapplied", p.id, p.uncommittedBytes)
	}
}

// transferSlowly is the whole of such a run.
func (w *world) transferSlowly() {
	w.await(checker.Progress, 10*time.Second, "whole ensemble", w.isWhole)
	w.faults["long: "+string(w.transfer)]++
	if w.transfer == longPacket {
		w.sendLongPacket()
	} else {
		w.rejoinSlowly()
	}
	for _, m := range w.members {
		m.isAwaited, m.mustStay, m.slowLinkUntil, m.installTime = false, false, 0, 0
	}
	w.calmAt = w.now
}

func (w *world) sendLongPacket() {
	for _, m := range w.members {
		m.mustStay, m.slowLinkUntil, m.linkBytesPerSecond = true, w.calmAt, 2*transferLinkSpeed
	}
	w.writeAll(1, wire.OpSetData, 5*transferLinkSpeed)
	w.runUntil(w.now + 8*time.Second) // A request, a proposal and an INFORM may each take 2.5 s.
}

func (w *world) rejoinSlowly() {
	const away, nodes, nodeBytes = 6 * time.Second, 20, 1000
	target := w.leader()
	for target == w.leader() || !w.firstMembers.IsVoter(target.id) && (w.transfer == longFirstQuorum || w.transfer == longLastFollower) {
		target = pick(&w.agenda, w.members...)
	}
	if w.transfer == longDiff {
		w.writeAll(nodes/2, wire.OpCreate, nodeBytes) // A snapshot would carry these too.
		w.runUntil(w.now + w.tick)
	}
	backAt := w.now + away
	w.say("FAULT %s, for %d", w.transfer, target.id)
	target.process.crash(false, away)
	w.writeAll(nodes, wire.OpCreate, nodeBytes)
	if w.transfer != longDiff {
		w.writeAll(nodes/2, wire.OpSetData, nodeBytes) // Now the log is longer than the tree.
	}
	target.isAwaited, target.slowLinkUntil, target.linkBytesPerSecond = true, w.calmAt, transferLinkSpeed
	w.runUntil(backAt)
	switch w.transfer {
	case longInstall:
		target.installTime = 3 * w.initLimit
	case longFirstQuorum:
		w.leaveBareQuorum(target)
	case longLastFollower:
		w.after(2*time.Second, func() { w.leaveBareQuorum(target) })
	}
	w.awaitUnderWrites(target)
	if target.gotSnapshot == (w.transfer == longDiff) {
		checker.Fail(checker.CatchUp, "member %d was not caught up in the cheaper way, in the case of %s", target.id, w.transfer)
	}
}

// leaveBareQuorum kills followers until the leader needs the target. They stay away for longer than its snapshot takes.
func (w *world) leaveBareQuorum(target *member) {
	leader := w.leader()
	others := slices.DeleteFunc(slices.Clone(w.members[:w.voters]), func(m *member) bool { return m == leader || m == target })
	for _, m := range others[:w.voters/2] {
		m.process.crash(false, 8*time.Second)
	}
}

// awaitUnderWrites writes at half the speed of the target's link, which adds up to more than a link's queue holds.
func (w *world) awaitUnderWrites(target *member) {
	const gap, dataBytes = 100 * time.Millisecond, 150
	deadline := w.now + 40*time.Second
	for servedFor := time.Duration(0); servedFor < w.syncLimit; w.runUntil(w.now + gap) {
		if w.now > deadline {
			checker.Fail(checker.CatchUp, "member %d has not caught up, in the case of %s", target.id, w.transfer)
		}
		if target.process.status.hasLeader() {
			servedFor += gap
		}
		if c := w.freeClient(); c != nil {
			c.send(c.paddedWrite(wire.OpSetData, dataBytes))
		}
	}
}

// freeClient returns one that waits for no answer, or nil.
func (w *world) freeClient() *client {
	for _, c := range w.clients {
		if c.ready() && !c.waitsForLeader() && !c.connection.process().dead && c.connection.process().status.hasLeader() {
			return c
		}
	}
	return nil
}

func (w *world) writeAll(count int, op wire.Op, dataBytes int) {
	for range count {
		for deadline := w.now + 5*time.Second; w.freeClient() == nil; w.runUntil(w.now + w.writeTime()) {
			if w.now > deadline {
				checker.Fail(checker.Progress, "no client can write")
			}
		}
		c := w.freeClient()
		c.send(c.paddedWrite(op, dataBytes))
	}
}

func (c *client) paddedWrite(op wire.Op, dataBytes int) *checker.Request {
	w := c.checker.NewWrite(c.connection.record)
	data := append(w.Mark(), make([]byte, dataBytes)...)
	if op == wire.OpCreate {
		return &checker.Request{Op: op, Body: appendCreate(nil, pathOf(w.Number()), data, wire.Persistent), Write: w}
	}
	return &checker.Request{Op: op, Body: appendSet(nil, data, wire.AnyVersion), Write: w}
}
