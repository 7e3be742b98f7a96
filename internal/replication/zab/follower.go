package zab

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/wire"
)

type followerPhase int

const (
	joining          followerPhase = iota // waits for LEADERINFO
	promising                             // stores acceptedEpoch
	awaitingHistory                       // waits for DIFF, TRUNC or SNAP
	awaitingSnapshot                      // waits for what follows SNAP
	receivingHistory                      // waits for NEWLEADER
	storingHistory                        // stores it, and then currentEpoch
	awaitingUpToDate
	following
	ended
)

// Follower is the core of a follower or an observer, from the moment that it has connected to its leader.
type Follower struct {
	*Replica
	host  Host
	phase followerPhase
	// awaited is the write that must be durable before we acknowledge anything more.
	awaited  WriteSeq
	epoch    wire.Epoch
	leader   wire.ServerID
	observer bool
	// isTroupe, flags and claim are from the leader's LEADERINFO.
	isTroupe      bool
	flags         introFlags
	claim         historyClaim
	leaderDialect wire.Dialect
	// offered is the identity that the leader has sent. It stays zero under a Java leader.
	offered identity.Ensemble
	// gotConfig says that the leader has sent a config on this link.
	gotConfig bool
	// gotSnap says that the catch-up on this link was a SNAP.
	gotSnap bool
	// isSnapFuzzy says that the installed snapshot may show parts of later transactions.
	isSnapFuzzy bool
	// appliesEarly says that the catch-up is too long to wait for UPTODATE.
	appliesEarly bool
	catchUp      catchUpMeter
	heardAt      time.Duration
	// syncBegan is when the leader introduced itself.
	syncBegan time.Duration
	timed     timedThrough
	// hasProgressed says that the leader is to be told at the next Tick that we are at work.
	hasProgressed bool
	// ackEpoch waits for the disk, and heldPing for the ACK of NEWLEADER.
	ackEpoch Message
	heldPing Message
	snapSync *snapSync
	// arrived collects the proposals of one Receive, to log them as one batch.
	arrived arrivals
	// committed is the leader's last COMMIT, which is tentative until UPTODATE. acked is our last ACK.
	committed, acked wire.Zxid
	builder          *commitBuilder
	// due is scratch space for apply.
	due        []wire.Batch
	mismatches int

	outbox         outbox
	syncs, resumes requesterQueue
	heldResumes    heldResumes
	losingConns    map[ConnID]bool // see losesWrite
	renewals       renewalRelay
	watchdog       watchdog
	graceTimer     graceTimer
	master         observerMaster
	exchange       exchange
}

// NewFollower starts to follow, on a LeaderLink that has just connected.
func NewFollower(r *Replica, host Host, leader wire.ServerID, now Now) *Follower {
	r.beginRole()
	f := &Follower{Replica: r, host: host, leader: leader, heardAt: now.Elapsed, renewals: newRenewalRelay()}
	f.exchange = exchange{replica: r, host: host, core: f}
	kind := wire.PacketFollowerInfo
	f.observer = r.Observes()
	if f.observer {
		kind = wire.PacketObserverInfo
	}
	var version wire.Zxid // No leader refuses version 0.
	if r.comparesVersions(leader, f.observer) {
		version = r.members.Active.Version
	}
	info := wire.AppendLong(wire.AppendInt(wire.AppendLong(nil, r.settings.Self), protocolVersion), version)
	ours := introduction{claim: historyClaim{r.label(), r.history.last()}}
	if f.observer || !r.settings.ObserverMasters {
		ours.flags |= feedsNobody
	}
	if r.healing {
		ours.flags |= isHealing
	}
	if f.isLastResort() {
		ours.flags |= isLastResort
	}
	host.Send(LeaderLink, packet(kind, r.epochs.Accepted.Start(), ours.append(info)))
	return f
}

func (r *Replica) isLastResort() bool { return r.healing && r.election.LastResort }

// viaMaster reports whether another follower may stand between us and the leader.
func (f *Follower) viaMaster() bool { return f.observer && f.settings.ObserverMasters }

func (f *Follower) end(cause error) {
	if f.phase != ended {
		f.phase = ended
		f.host.End(cause)
	}
}

// askForSnapshot returns the error that makes us reconnect for a SNAP, because our state cannot be continued.
func (f *Follower) askForSnapshot(reason error) error {
	f.needsSnapshot = true
	return fmt.Errorf("%w: %w", reason, ErrNeedSnapshot)
}

// LinkLost implements Replicator.
func (f *Follower) LinkLost(_ Now, link LinkID, cause error) {
	if link == LeaderLink {
		f.end(fmt.Errorf("lost the link to the leader: %w", cause))
	} else if o := f.master.observers.on(link); o != nil {
		f.master.drop(f.host, o, cause)
	}
}

// Tick implements Role.
func (f *Follower) Tick(now Now) {
	f.watchDisk(now)
	limit := f.settings.InitLimit
	name := "initLimit"
	if f.phase == following {
		limit = f.settings.SyncLimit
		name = "syncLimit"
		f.stats.counts.ExpiredSessions += f.locals.expire(now.Elapsed, f.builder)
		f.tickObservers(now)
		f.exchange.tick(now)
		f.grantGrace(now)
		f.watchLeader(now)
	}
	f.showCatchUp(now)
	f.reportProgress()
	if now.Elapsed > f.heardAt+limit {
		f.end(errors.New("the leader has been silent for " + name))
	}
}

// Receive implements Replicator.
func (f *Follower) Receive(now Now, from LinkID, packets []byte) {
	if from != LeaderLink {
		if o := f.master.observers.on(from); o != nil {
			f.receiveFromObserver(now, o, packets)
		}
		return
	}
	f.heardAt = now.Elapsed
	appended := f.appended()
	committed := f.committed
	var p wire.Packet
	for d := wire.NewDecoder(packets); len(d.Rest()) > 0 && f.phase != ended; {
		fromHere := d.Rest()
		d.Packet(&p)
		f.prepareArrival(p.Type, fromHere, len(packets))
		if err := cmp.Or(d.Err(), f.handle(now, &p)); err != nil {
			f.end(fmt.Errorf("the leader's %v: %w", p.Type, err))
		}
	}
	if f.phase == ended {
		return
	}
	f.logArrived()
	f.timeSteps(now)
	if f.appended() > appended || f.committed > committed {
		f.noteLeaderAlive()
		// A follower's ACKs show its progress.
		if f.phase != following || f.observer {
			f.noteReceiving()
		}
	}
	if err := f.applyBacklog(); err != nil {
		f.end(err)
	}
}

func (f *Follower) handle(now Now, p *wire.Packet) error {
	switch {
	case f.phase == joining && p.Type == wire.PacketLeaderInfo:
		f.syncBegan = now.Elapsed
		return f.onLeaderInfo(p)
	case f.phase >= awaitingHistory && p.Type == wire.PacketEnsemble:
		return f.onEnsemble(p.Data)
	case f.phase >= awaitingHistory && p.Type == wire.PacketProgress:
		f.onProgress(p)
		return nil
	case f.phase == awaitingHistory:
		return f.onPlan(p)
	case f.phase < receivingHistory:
		return errOutOfTurn
	}
	switch p.Type {
	case wire.PacketProposal:
		return f.onProposal(p)
	case wire.PacketCommit:
		return f.onCommit(p.Zxid)
	case wire.PacketInform:
		if err := f.onProposal(p); err != nil {
			return err
		}
		return f.onCommit(p.Zxid)
	case wire.PacketCommitAndActivate, wire.PacketInformAndActivate:
		d := wire.NewDecoder(p.Data)
		designated := wire.ServerID(d.Long())
		p.Data = d.Rest()
		if d.Err() != nil {
			return d.Err()
		}
		if p.Type == wire.PacketInformAndActivate {
			if err := f.onProposal(p); err != nil {
				return err
			}
		}
		return f.onActivate(p.Zxid, designated)
	case wire.PacketNewLeader:
		return f.onNewLeader(now, p)
	case wire.PacketUpToDate:
		return f.onUpToDate(now)
	case wire.PacketPing:
		f.onPing(p)
	case wire.PacketSync:
		return f.onSyncReply(p)
	case wire.PacketRevalidate:
		return f.onRevalidateReply(p)
	case wire.PacketHandOver:
		return f.onHandOver(p)
	case wire.PacketClientRules:
		return f.onRules(now, LeaderLink, p)
	case wire.PacketSlow:
		f.passOnSlow(packets(p.Append(nil)), LeaderLink)
		return takeSlow(f.host, now, p)
	case wire.PacketQuestion, wire.PacketAnswer:
		return f.exchange.receive(now, LeaderLink, p)
	case wire.PacketReason:
		return f.onReason(p)
	case wire.PacketKeepAlive:
		f.noteLeaderAlive()
	case wire.PacketDecline:
		f.host.Decline(errors.New(string(p.Data)))
	}
	return nil // Unknown types are ignored, as in Java, which leaves room for extensions.
}

func (f *Follower) onLeaderInfo(p *wire.Packet) error {
	d := wire.NewDecoder(p.Data)
	d.Int()
	f.epoch = p.Zxid.Epoch()
	f.phase = promising
	var said introduction
	said, f.isTroupe = readIntroduction(d.Rest())
	f.flags = said.flags
	f.claim = said.claim
	f.leaderDialect = f.dialectOfLeader()
	if err := f.checkLeader(); err != nil {
		return err
	}
	f.healIfBlank()
	current, last := f.Position()
	if f.record.WrongTree {
		last = wire.NoZxid // With no position, the leader must send a SNAP.
	}
	mayPromise := !f.healing || f.isLastResort()
	switch {
	case !mayPromise && f.epoch != f.election.Epoch:
		return ErrHealingMustWait
	case f.epoch < f.epochs.Accepted:
		return fmt.Errorf("its epoch is %d, and we have accepted %d", f.epoch, f.epochs.Accepted)
	case f.epoch > f.epochs.Accepted:
		f.awaited = f.setEpochs(f.host, wire.Epochs{Accepted: f.epoch, Current: f.epochs.Current})
		if !mayPromise {
			current = -1
		}
	default:
		// We have accepted this epoch before. Epoch -1 keeps the ACKEPOCH from counting towards the leader's quorum,
		// and only for that reason is it safe to hide our last zxid.
		current = -1
		if f.needsSnapshot || f.distrustsDiffs() {
			last = wire.NoZxid
		}
	}
	f.ackEpoch = packet(wire.PacketAckEpoch, last, wire.AppendInt(nil, int32(current)))
	f.acknowledge()
	return nil
}

// onPlan takes the DIFF, TRUNC or SNAP that begins the catch-up.
func (f *Follower) onPlan(p *wire.Packet) error {
	switch {
	case p.Type == wire.PacketSnap:
		if err := f.checkSnap(); err != nil {
			return err
		}
		f.phase = awaitingSnapshot
		f.snapSync = &snapSync{last: p.Zxid}
		f.closeClients(f.host)
		f.releaseTree()
		f.catchUp.begin(ReceivingSnapshot)
		size := wire.NewDecoder(p.Data)
		f.catchUp.SnapshotBytes = size.Long()
		return nil
	case p.Type != wire.PacketDiff && p.Type != wire.PacketTrunc:
		return errOutOfTurn
	case f.needsSnapshot || f.record.WrongTree:
		return f.askForSnapshot(errors.New("our tree cannot be built on"))
	case f.distrustsDiffs(), p.Type == wire.PacketTrunc && f.leaderDialect == wire.Java34Dialect:
		return f.askForSnapshot(errors.New("the leader is ZooKeeper 3.4, which may leave transactions out"))
	case p.Type == wire.PacketTrunc:
		if err := f.checkKeepsCommitted(p.Zxid); err != nil {
			return err
		}
		if p.Zxid < f.view.Zxid() || f.history.floor(p.Zxid) != p.Zxid {
			return f.askForSnapshot(fmt.Errorf("we cannot go back to %v", p.Zxid))
		}
		f.history.truncate(p.Zxid)
		f.write(f.host, Truncate{p.Zxid}, 0)
	}
	f.takeEnsemble()
	// Do not adopt the DIFF's zxid: its transactions have not arrived yet. Our own history is now a prefix of the
	// leader's.
	f.phase = receivingHistory
	f.catchUp.begin(ReceivingLog)
	f.committed = f.history.last()
	// What earlier attempts have brought is still unapplied, and counts towards the same bound.
	for _, b := range f.history.between(nil, f.view.Zxid(), f.history.last()) {
		f.catchUp.loggedBytes += int64(len(b.Bytes))
	}
	return nil
}

// appended returns the last zxid that we hold, logged or about to be.
func (f *Follower) appended() wire.Zxid {
	if f.arrived.Empty() {
		return f.history.last()
	}
	return f.arrived.Last
}

func (f *Follower) onProposal(p *wire.Packet) error {
	txn := wire.Txn(p.Data)
	if len(txn) < wire.TxnHeaderBytes || txn.Zxid() != p.Zxid || p.Zxid.Epoch() > f.epoch {
		return wire.ErrMalformed
	}
	if err := f.noteReconfig(txn); err != nil {
		return err
	}
	if f.snapSync != nil {
		return f.snapSync.propose(txn)
	}
	return f.appendProposal(txn)
}

func (f *Follower) appendProposal(txn wire.Txn) error {
	switch last := f.appended(); {
	case txn.Zxid() <= last: // Java may repeat itself while we join.
		return f.completeSnap(txn)
	case txn.Zxid().Follows(last):
		f.arrived.Add(txn)
	default:
		return f.askForSnapshot(fmt.Errorf("%v does not follow %v", txn.Zxid(), last))
	}
	return nil
}

func (f *Follower) logArrived() {
	if f.arrived.Empty() {
		return
	}
	batch := f.arrived.take()
	f.catchUp.loggedBytes += int64(len(batch.Bytes))
	f.append(f.host, batch, f.commitPoint())
}

func (f *Follower) onCommit(z wire.Zxid) error {
	if f.snapSync != nil {
		return f.snapSync.commit(z)
	}
	if z > f.appended() {
		return f.askForSnapshot(fmt.Errorf("%v was not proposed to us", z))
	}
	f.committed = max(f.committed, z)
	return nil
}

func (f *Follower) onNewLeader(now Now, p *wire.Packet) error {
	if f.phase != receivingHistory || p.Zxid != f.epoch.Start() {
		return errOutOfTurn
	}
	if err := f.noteConfig(p.Data); err != nil {
		return err
	}
	if len(p.Data) == 0 {
		f.leaderDialect = wire.Java34Dialect // Every later release sends its membership. We may not have heard this one vote.
	}
	if f.snapSync != nil {
		if err := f.install(now); err != nil {
			return err
		}
	}
	// History first, currentEpoch second, ACK last. A member that had the epoch without the history
	// could win the next election and truncate the others.
	f.logArrived()
	f.awaited = f.setEpochs(f.host, wire.Epochs{Accepted: f.epoch, Current: f.epoch})
	f.phase = storingHistory
	f.sendAllRules(f.host, now, LeaderLink, f.flags)
	f.acked = max(f.committed, f.epoch.Start())
	return nil
}

// Durable implements Replicator.
func (f *Follower) Durable(now Now, writes WriteSeq) {
	f.noteDiskProgress(now)
	f.MarkDurable(writes)
	f.acknowledge()
	f.timeSteps(now)
}

// acknowledge sends the ACKEPOCH or the ACKs that were waiting for the disk. The leader may act on them at once, so
// what they acknowledge must survive a power cut.
func (f *Follower) acknowledge() {
	if f.durable < f.awaited {
		return
	}
	switch f.phase {
	case promising:
		f.phase = awaitingHistory
		f.host.Send(LeaderLink, f.ackEpoch)
	case storingHistory:
		f.phase = awaitingUpToDate
		f.catchUp.begin(ReceivingLog)
		f.host.Send(LeaderLink, packet(wire.PacketAck, f.epoch.Start(), nil))
		if f.heldPing != nil {
			f.host.Send(LeaderLink, f.heldPing)
		}
	}
	if f.phase == following && !f.observer && f.synced > f.acked {
		f.host.Send(LeaderLink, rangeFor(f.flags, wire.PacketAck, f.acked, f.synced))
		f.acked = f.synced
	}
}

func (f *Follower) onUpToDate(now Now) error {
	if f.phase != awaitingUpToDate {
		return errOutOfTurn
	}
	if !f.activateCommitted() {
		return errMembershipChanged
	}
	f.builder = newCommitBuilder(f.view)
	if err := f.apply(nil); err != nil {
		return err
	}
	f.publish(f.host, f.builder)
	f.advance(f.withConfig(f.builder.draft, now))
	f.replaceFuzzySnap(now)
	f.phase = following
	f.timeCatchUp(now)
	f.catchUp.begin(NotCatchingUp)
	f.hasProgressed = false
	if f.appliesEarly && f.isTroupe {
		f.acked = max(f.acked, min(f.committed, f.synced)-1) // To a troupe leader, one ACK stands for all before it.
	}
	f.builder = newCommitBuilder(f.view)
	f.host.Send(LeaderLink, packet(wire.PacketAck, f.epoch.Start(), nil))
	// Behind an observer master, writes are not sent again. The leader cannot tell the master's observers apart, so it
	// would not refuse a write whose client has just moved. And a Java master may still be applying what it got from
	// the last leader.
	f.serve(f.host, now, servedEpoch{epoch: f.epoch, resumesLogged: f.flags&logsResumes != 0}, !f.viaMaster())
	f.graceTimer = graceTimer{until: f.graceUnder(f.epoch)}
	if f.healing {
		f.forward(syncRequest(NoConn, noSession))
	}
	f.acknowledge()
	return nil
}

// apply brings the draft up to the commit point. If that applies a reconfig, designated is the leader under the new
// config.
func (f *Follower) apply(designated *wire.ServerID) error {
	f.logArrived()
	f.due = f.history.between(f.due[:0], f.builder.draft.Zxid(), f.committed)
	defer clear(f.due)
	for _, b := range f.due {
		f.master.inform(f.host, b, designated)
		for txn := range b.All() {
			if b.IsShareable {
				f.builder.draft.MayKeep(txn)
			}
			err := f.replay(txn, f.builder, f.phase == following && f.served.resumesLogged)
			err = f.excuseIfInSnap(txn, err)
			f.stats.noteApplied(f.builder.draft, err)
			if err != nil {
				if err := f.onMismatch(txn, err); err != nil {
					return err
				}
			}
			if txn.Op() == wire.OpCloseSession {
				f.master.forgetSession(txn.Session())
			}
		}
	}
	return nil
}

// onMismatch handles a transaction that failed or gave another digest than on the leader. It returns nil if we may go
// on, since a Java leader's digest can be wrong while the trees agree.
func (f *Follower) onMismatch(txn wire.Txn, err error) error {
	mayBeJavaDigest := !f.isTroupe || txn.Zxid().Epoch() < f.epoch && f.record.Passwords == identity.JavaPasswords
	switch {
	case !mayBeJavaDigest || !isDigestMismatchOnly(err):
		f.distrustTree(f.host)
		return f.askForSnapshot(err)
	case !f.isTroupe && f.phase != following && !f.gotSnap:
		// Java keeps its log across a SNAP, and a DIFF from there may hold transactions that were never committed.
		return f.askForSnapshot(err)
	}
	// After one mismatch every transaction has one, so warn only at powers of two.
	f.mismatches++
	if f.mismatches&(f.mismatches-1) == 0 {
		f.host.Warn(fmt.Errorf("mismatch number %d under a Java leader: %w", f.mismatches, err))
	}
	return nil
}

func (f *Follower) applyAndPublish() {
	if err := f.apply(nil); err != nil {
		f.end(err)
	} else {
		f.publish(f.host, f.builder)
	}
}
