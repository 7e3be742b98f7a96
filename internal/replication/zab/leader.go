package zab

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// leaderPhase is how far a leader has got. Each phase before established waits for a quorum's packets or for a durable
// write, named beside it.
type leaderPhase int

const (
	gathering       leaderPhase = iota // FOLLOWERINFO, to choose the epoch
	storingAccepted                    // acceptedEpoch
	discovering                        // ACKEPOCH
	storingCurrent                     // currentEpoch
	synchronising                      // the ACK of NEWLEADER
	established
	retiring // a reconfig or a transfer has ended our leadership, and the learners are being told
	deposed
)

// Leader is the core of a member that has won an election.
type Leader struct {
	*Replica
	host  Host
	phase leaderPhase
	// awaited is the write that ends a storing phase.
	awaited  WriteSeq
	epoch    wire.Epoch
	learners learners
	// retirement is the error that the role ends with, once it is retiring.
	retirement error
	// deadline is when the phase times out. Until established, aloneSince is when a quorum was last connected.
	phaseBegan, deadline, aloneSince time.Duration
	nextPing, nextQuotaWarning       time.Duration
	// nextStartNotice is when the learners are next told that the start goes on. voterProgressAt is when a voter was
	// last at work on the way to the oldest batch.
	nextStartNotice, voterProgressAt time.Duration

	// head has every proposal applied, so that a request is checked against the ones before it.
	head                *commitBuilder
	proposed, committed wire.Zxid
	batches             batchQueue
	leases              lease.Table
	reaper              reaper
	heartbeats          heartbeats
	roundTrip           roundTrip
	transfer            *pendingTransfer
	stale               staleSessions
	java34              java34Members
	exchange            exchange
	lastHeard           lastHeard
	// rules are those of the settings, within what all members can read.
	rules tree.Rules
	// restored says that the history to be established is a tree from a backup.
	restored bool
	// loggedObstacle is why Keeper's extensions are not offered, as the log last had it.
	loggedObstacle string
}

// NewLeader starts to lead.
func NewLeader(r *Replica, host Host, now Now) *Leader {
	r.beginRole()
	r.needsSnapshot = false
	l := &Leader{Replica: r, host: host, aloneSince: now.Elapsed, java34: newJava34Members(r.election.Java34)}
	l.exchange = exchange{replica: r, host: host, core: l}
	l.lastHeard = lastHeard{}
	l.fitRules()
	if r.healing && !r.isLastResort() || r.record.WrongTree {
		l.end(errors.New("we are healing, and cannot lead"))
		return l
	}
	// The uncommitted tail of our log is part of the new epoch's history. Apply it now, and publish it once a quorum
	// has it.
	l.head = newCommitBuilder(r.view)
	for _, b := range r.history.between(nil, r.view.Zxid(), r.history.last()) {
		for txn := range b.All() {
			err := r.replay(txn, l.head, false)
			// A member that is a quorum by itself has nobody to get a better tree from, so it goes on with its own.
			canHeal := r.members.CanHeal(r.settings.Self)
			if err == nil || isDigestMismatchOnly(err) || !canHeal && errors.Is(err, tree.ErrCannotApply) {
				continue
			}
			if canHeal {
				r.distrustTree(host)
			}
			l.end(err)
			return l
		}
	}
	l.head.cut()
	l.enter(now, gathering)
	// A standalone server stays in its epoch, as Java does, unless it restores a backup or runs short of zxids.
	if position := r.position(); r.settings.Standalone && r.restore == nil && !r.zxidsExhausted && position.Counter() < r.settings.rolloverCounter() {
		l.epoch = position.Epoch()
		l.phase = storingCurrent
		l.chooseEnsemble()
		l.awaited = r.issued
	}
	r.zxidsExhausted = false
	l.progress(now)
	return l
}

func (l *Leader) enter(now Now, phase leaderPhase) {
	l.phase = phase
	l.phaseBegan = now.Elapsed
	l.deadline = now.Elapsed + l.settings.InitLimit
}

func (l *Leader) end(cause error) {
	if l.phase != deposed {
		l.phase = deposed
		l.host.End(cause)
	}
}

// voters returns a predicate for IsQuorum. It holds for the followers that pass, and for ourselves if self is set.
func (l *Leader) voters(self bool, passes func(*learner) bool) func(wire.ServerID) bool {
	return func(id wire.ServerID) bool {
		if id == l.settings.Self {
			return self
		}
		return slices.ContainsFunc(l.learners, func(f *learner) bool { return f.stage > linked && f.id == id && !f.observer && passes(f) })
	}
}

func (l *Leader) quorumAt(stage learnerStage) bool {
	return l.members.IsQuorum(l.voters(true, func(f *learner) bool { return f.stage >= stage }))
}

// progress takes the leader, and then each learner, as far as they can go.
func (l *Leader) progress(now Now) {
	if l.phase == gathering && l.mayEndPhase(now, (*learner).isIntroduced) {
		l.epoch = max(l.epochs.Accepted, l.refusedEpoch, l.history.last().Epoch(), l.membershipEpoch()) + 1
		for _, f := range l.learners {
			l.epoch = max(l.epoch, f.accepted+1)
		}
		l.epoch += l.leapIfForgotten()
		if first := l.members.Newest(); first.Version == 0 && first.CanBeShared() {
			// A version makes this config win over the one that a joining server starts with.
			first.Version = l.epoch.Start()
			l.setMembers(l.host, l.members.Proposing(first))
		}
		l.awaited = l.setEpochs(l.host, wire.Epochs{Accepted: l.epoch, Current: l.epochs.Current})
		l.enter(now, storingAccepted)
	}
	if l.phase == storingAccepted && l.durable >= l.awaited {
		l.enter(now, discovering)
	}
	if l.phase == discovering && l.mayEndPhase(now, (*learner).hasPromised) {
		l.chooseEnsemble()
		l.installRestore(now)
		l.awaited = l.setEpochs(l.host, wire.Epochs{Accepted: l.epoch, Current: l.epoch})
		l.enter(now, storingCurrent)
	}
	if l.phase == storingCurrent && l.durable >= l.awaited {
		l.enter(now, synchronising)
	}
	if l.phase == synchronising && l.quorumAt(caughtUp) {
		l.establish(now)
	}
	for _, f := range l.learners {
		switch {
		case l.phase > established, f.isDropped:
		case f.stage == introduced && l.phase >= discovering:
			l.inform(f)
		case f.stage == waiting && l.phase >= synchronising:
			if err := l.checkLearner(f); err != nil {
				l.drop(f, err)
			} else {
				l.catchUp(now, f)
			}
		}
	}
}

// mayEndPhase reports whether the learners that pass are enough to end a phase of discovery.
func (l *Leader) mayEndPhase(now Now, passes func(*learner) bool) bool {
	return l.coversHistory(passes) && !l.awaitsTroupe(now, passes)
}

func (l *Leader) inform(f *learner) {
	if f.accepted > l.epoch {
		// The learner can never accept our epoch. Step down, and choose one above its own the next time.
		l.refusedEpoch = f.accepted
		l.end(fmt.Errorf("member %d has accepted epoch %d, above ours", f.id, f.accepted))
		return
	}
	ours := introduction{logsResumes, l.leaderClaim()}
	if l.phase == established {
		ours.flags |= isEstablished
	}
	f.inform(l.host, l.epoch, ours)
}

func (l *Leader) establish(now Now) {
	l.enter(now, established)
	l.endHealing(l.host)
	if l.members.Pending != nil {
		l.activate(now, errMembershipChanged)
	}
	l.publish(l.host, l.head)
	l.advance(l.withConfig(l.head.draft, now))
	l.head = newCommitBuilder(l.view)
	l.proposed = max(l.history.last(), l.epoch.Start())
	l.committed = l.proposed
	l.leases = newLeaseTable(l.view, max(now.Elapsed, l.graceUnder(l.epoch)), l.settings.Tick)
	l.reaper = newReaper(l.settings.Reaping, now.Elapsed)
	l.beginPasswordChange()
	if l.phase == established {
		l.serve(l.host, now, servedEpoch{epoch: l.epoch, resumesLogged: true}, true)
	}
	for _, f := range l.learners {
		if f.stage == caughtUp {
			l.sendUpToDate(now, f)
		}
	}
}

func (l *Leader) sendUpToDate(now Now, f *learner) {
	f.deadline = now.Elapsed + l.settings.SyncLimit
	l.sendAllRules(l.host, now, f.link, f.flags)
	l.host.Send(f.link, packet(wire.PacketUpToDate, wire.NoZxid, nil))
	if f.isTroupe {
		l.host.Send(f.link, KeepAlive{})
	}
	l.heartbeats.scheduleIfUnconfirmed()
}

// Accept implements Replicator.
func (l *Leader) Accept(now Now, link LinkID) {
	l.learners = append(l.learners, &learner{link: link, deadline: now.Elapsed + l.settings.InitLimit})
}

// LinkLost implements Replicator.
func (l *Leader) LinkLost(_ Now, link LinkID, cause error) {
	if f := l.learners.on(link); f != nil {
		l.drop(f, cause)
	}
}

func (l *Leader) drop(f *learner, cause error) {
	if f.isDropped {
		return // An earlier packet of the same Receive has dropped it already.
	}
	f.isDropped = true
	l.learners = l.learners.without(f)
	if _, listed := l.members.Newest().Members.Find(f.id); !listed && f.isIntroduced() {
		l.noteRelease(f.id, false) // It can never lead.
	}
	cause = f.explainDrop(cause)
	l.host.Drop(f.link, cause)
	if l.phase == established && !l.hasQuorumConnected() {
		l.end(fmt.Errorf("lost the quorum with %w", cause))
	} else if l.phase == retiring {
		l.endIfAllHungUp()
	}
}

// hasQuorumConnected also counts followers that are still joining, as one may be when the last leader stops. It leaves
// out those whose catch-up is on hold: they wait for a commit, so they cannot help to make one.
func (l *Leader) hasQuorumConnected() bool {
	return l.members.IsQuorum(l.voters(true, func(f *learner) bool { return f.stage != waiting }))
}

// Receive implements Replicator.
func (l *Leader) Receive(now Now, from LinkID, packets []byte) {
	f := l.learners.on(from)
	if f == nil {
		return
	}
	l.lastHeard.note(now, f)
	var p wire.Packet
	for d := wire.NewDecoder(packets); len(d.Rest()) > 0 && l.phase != deposed && !f.isDropped; {
		d.Packet(&p)
		if err := cmp.Or(d.Err(), l.handle(now, f, &p)); err != nil {
			l.drop(f, fmt.Errorf("%v: %w", p.Type, err))
			return
		}
	}
	if f.stage == caughtUp {
		f.deadline = max(f.deadline, now.Elapsed+l.settings.SyncLimit)
	}
	l.commit(now)
}

func (l *Leader) handle(now Now, f *learner, p *wire.Packet) error {
	switch {
	case l.phase == retiring && f.stage == caughtUp:
		return nil
	case f.stage == linked && (p.Type == wire.PacketFollowerInfo || p.Type == wire.PacketObserverInfo):
		return l.onIntroduction(now, f, p)
	case f.stage == informed && p.Type == wire.PacketAckEpoch:
		return l.onAckEpoch(now, f, p)
	case f.stage < fed:
		return errOutOfTurn
	case p.Type == wire.PacketAck:
		return l.onAck(now, f, p.Zxid)
	case p.Type == wire.PacketProgress:
		l.noteProgress(now, f, p.Zxid)
		return nil
	case p.Type == wire.PacketPing:
		l.onHeartbeatAck(f, heartbeat(p.Zxid))
		return eachTouch(p.Data, func(touch lease.Touch) {
			l.leases.Renew(now.Elapsed, touch.Session)
			l.noteHeard(touch.Session)
		})
	case p.Type == wire.PacketObservers:
		var err error
		f.observers, err = readObservers(p.Data)
		l.advancePasswordChange(now)
		return err
	case p.Type == wire.PacketClientRules:
		return l.onRules(now, f.link, p)
	case p.Type == wire.PacketSlow:
		l.learners.passOnSlow(l.host, packets(p.Append(nil)), f.link)
		return takeSlow(l.host, now, p)
	case p.Type == wire.PacketQuestion, p.Type == wire.PacketAnswer:
		return l.exchange.receive(now, f.link, p)
	case p.Type == wire.PacketHandOver:
		d := wire.NewDecoder(p.Data)
		if to := wire.ServerID(d.Long()); d.Err() == nil {
			l.beginTransfer(now, to, f.link)
		}
		return d.Err()
	case p.Type != wire.PacketRequest && p.Type != wire.PacketRevalidate:
		return nil // Unknown types are ignored, as in Java, which leaves room for extensions.
	case f.stage < caughtUp || l.phase != established:
		return errOutOfTurn
	case p.Type == wire.PacketRequest:
		return l.onRequest(now, f, p)
	default:
		return l.onRevalidate(now, f, p)
	}
}

func (l *Leader) onIntroduction(now Now, f *learner, p *wire.Packet) error {
	if err := f.introduce(p, l.Replica); err != nil {
		return err
	}
	if f.id == l.settings.Self {
		return errors.New("it has our own id; check its myid")
	}
	if err := errors.Join(l.checkLearner(f), l.checkLastResort(f)); err != nil {
		return err
	}
	_, listed := l.members.Newest().Members.Find(f.id)
	if listed && f.hasHistory && l.Standing().Blank {
		l.beginHealing(l.host)
		l.end(fmt.Errorf("member %d has a history, and we have none", f.id))
		return nil
	}
	if !listed {
		l.host.Note(fmt.Sprintf("server %d is not a member, and follows without a vote", f.id))
	}
	for _, old := range l.learners {
		if old != f && old.stage > linked && old.id == f.id {
			l.drop(old, errors.New("it connected again"))
		}
	}
	l.noteRelease(f.id, f.dialect == wire.Java34Dialect)
	l.progress(now)
	return nil
}

func (l *Leader) onAckEpoch(now Now, f *learner, p *wire.Packet) error {
	if err := f.readAckEpoch(p); err != nil {
		return err
	}
	// This check, not the election, is what keeps committed transactions safe.
	ahead := f.current > l.epochs.Current || f.current == l.epochs.Current && f.last > l.position()
	// The active config is enough here: a learner with a commit under a newer config was refused for its config
	// version.
	if l.phase == discovering && ahead && l.members.Active.IsVoter(f.id) {
		err := fmt.Errorf("it is ahead of us, at %v in epoch %d", f.last, f.current)
		if l.healing || slices.ContainsFunc(l.learners, l.mayHaveLostHistory) {
			l.end(fmt.Errorf("member %d: %w", f.id, err)) // Without its promise we are unlikely to get enough.
		}
		return err
	}
	if f.last.Epoch() == l.epoch && f.last > l.position() {
		return fmt.Errorf("it is at %v, which we have never proposed, so its history is another ensemble's", f.last)
	}
	f.promised = f.current != -1
	l.progress(now)
	l.advancePasswordChange(now)
	return nil
}

func (l *Leader) onAck(now Now, f *learner, z wire.Zxid) error {
	switch {
	case z > l.position():
		return fmt.Errorf("%v was never proposed", z)
	case z != l.epoch.Start():
		// Followers acknowledge in order, so an ACK covers all earlier zxids.
		l.timeAck(now, f.id, f.acked, z)
		f.acked = max(f.acked, z)
	case f.stage == fed && f.feed.newLeader == nil:
		f.feed.isStored = true
		l.extendDeadline(now, f)
		l.feed(now, f)
		l.progress(now)
		l.advancePasswordChange(now)
	case f.stage == catchingUp:
		f.stage = caughtUp
		if l.phase == established {
			l.sendUpToDate(now, f)
		}
		l.progress(now)
		l.advancePasswordChange(now)
	}
	return nil
}

// Durable implements Replicator.
func (l *Leader) Durable(now Now, writes WriteSeq) {
	synced := l.synced
	l.MarkDurable(writes)
	l.timeSync(now, synced)
	if l.phase < established {
		l.progress(now)
	}
	l.commit(now)
}

// Tick implements Role.
func (l *Leader) Tick(now Now) {
	l.watchDisk(now)
	if l.phase == deposed {
		return
	}
	for _, f := range l.learners {
		if f.isOverdue(now) {
			l.drop(f, l.giveUpOn(l.host, f))
		} else {
			l.feed(now, f) // It may have waited for our own disk.
		}
	}
	switch {
	case l.phase < established:
		l.checkStart(now)
		l.progress(now) // The wait for troupe members may be over.
	case l.phase > established:
		if now.Elapsed > l.deadline {
			l.end(l.retirement)
		}
	case !l.hasQuorumConnected():
		l.end(errors.New("lost the quorum"))
	case !l.settings.Standalone && l.isStalled(now):
		l.end(l.blameDisk(fmt.Errorf("no quorum has synced %v within syncLimit", l.batches.oldest().last)))
	default:
		l.ping(now)
		l.expire(now)
		l.exchange.tick(now)
		l.reap(now)
		l.warnOfQuota(now)
		l.advancePasswordChange(now)
	}
}

func (l *Leader) checkStart(now Now) {
	if l.phase > discovering && l.quorumAt(introduced) || l.coversHistory((*learner).isIntroduced) {
		l.aloneSince = now.Elapsed
	}
	if now.Elapsed > l.aloneSince+l.joinPatience() {
		l.lonelyStarts++
		l.end(l.whyNoQuorum())
	} else if now.Elapsed > l.deadline && !l.settings.Standalone {
		l.end(l.blameDisk(errors.New("no quorum has caught up, or come any closer, within initLimit")))
	}
}

// joinPatience is how long a new leader waits for a quorum to connect. Members that voted for it do so at once, and waiting the
// whole initLimit would only block the next election. But a handshake can be slow, so the wait doubles with each failure in a row.
func (l *Leader) joinPatience() time.Duration {
	const least, most, maxDoublings = time.Second, 2 * time.Second, 8
	first := min(max(l.settings.Tick, least), most)
	return min(first<<min(l.lonelyStarts, maxDoublings), max(first, l.settings.InitLimit))
}

func (l *Leader) ping(now Now) {
	if now.Elapsed < l.nextPing {
		return
	}
	l.nextPing = now.Elapsed + l.settings.Tick/2
	l.sendHeartbeat(now, true)
}
