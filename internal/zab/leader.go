package zab

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

// leaderPhase is how far a leader has got. Each phase ends with a quorum or with a durable write.
type leaderPhase int

const (
	gathering       leaderPhase = iota // FOLLOWERINFO, to choose the epoch
	storingAccepted                    // acceptedEpoch
	discovering                        // ACKEPOCH
	storingCurrent                     // currentEpoch
	synchronising                      // the ACK of NEWLEADER
	established
	deposed
)

// learnerStage is how far one follower has got.
type learnerStage int

const (
	linked     learnerStage = iota // nothing heard yet
	introduced                     // sent FOLLOWERINFO
	informed                       // was sent LEADERINFO
	waiting                        // sent ACKEPOCH, and waits for its catch-up
	catchingUp                     // was sent NEWLEADER, and gets every proposal from there on
	caughtUp                       // acknowledged NEWLEADER
)

type learner struct {
	link     LinkID
	id       wire.ServerID
	stage    learnerStage
	kin      bool
	accepted wire.Epoch
	// promised says that it accepted the epoch from us, not from a rival who chose the same number.
	promised bool
	last     wire.Zxid // as it reported in ACKEPOCH
	acked    wire.Zxid
	deadline time.Duration
}

// Leader is the core of a member that has won an election.
type Leader struct {
	*Replica
	host     Host
	phase    leaderPhase
	awaited  Ticket
	epoch    wire.Epoch
	learners []*learner
	// deadline ends the phase, and aloneSince is when a quorum was last connected, until established.
	deadline, aloneSince                 time.Duration
	nextPing, nextReap, nextQuotaWarning time.Duration
	broadcast
	leases leases
	locals locals
}

// NewLeader starts to lead.
func NewLeader(r *Replica, host Host, now Now) *Leader {
	r.checkDrained()
	r.needsSnapshot = false
	l := &Leader{Replica: r, host: host, aloneSince: now.Elapsed, locals: newLocals(r.settings)}
	// Everything in our log becomes history, but only once a quorum has it.
	inherited := r.view.Edit()
	for _, b := range r.history.between(nil, r.view.Zxid(), r.history.last()) {
		for txn := range b.All() {
			if err := applyInherited(inherited, txn); err != nil {
				l.end(err)
				return l
			}
		}
	}
	l.head = newStepper(inherited.Freeze())
	l.enter(now, gathering)
	if position := max(r.history.last(), r.epochs.Current.Start()); r.settings.Standalone && position.Counter() < wire.LastCounter {
		l.epoch, l.phase = position.Epoch(), synchronising
	}
	l.progress(now)
	return l
}

func (l *Leader) enter(now Now, phase leaderPhase) {
	l.phase, l.deadline = phase, now.Elapsed+l.settings.InitLimit
}

func (l *Leader) end(cause error) {
	if l.phase != deposed {
		l.phase = deposed
		l.host.End(cause)
	}
}

// quorum reports whether we and the learners that pass the test are a quorum.
func (l *Leader) quorum(self bool, test func(*learner) bool) bool {
	return l.settings.Ensemble.IsQuorum(func(id wire.ServerID) bool {
		if id == l.settings.Self {
			return self
		}
		return slices.ContainsFunc(l.learners, func(f *learner) bool { return f.stage > linked && f.id == id && test(f) })
	})
}

func (l *Leader) quorumAt(stage learnerStage) bool {
	return l.quorum(true, func(f *learner) bool { return f.stage >= stage })
}

// progress takes the leader, and then each learner, as far as they can go.
func (l *Leader) progress(now Now) {
	if l.phase == gathering && l.quorumAt(introduced) {
		l.epoch = max(l.epochs.Accepted, l.history.last().Epoch()) + 1
		for _, f := range l.learners {
			l.epoch = max(l.epoch, f.accepted+1)
		}
		l.awaited = l.setEpochs(l.host, wire.Epochs{Accepted: l.epoch, Current: l.epochs.Current})
		l.enter(now, storingAccepted)
	}
	if l.phase == storingAccepted && l.durable >= l.awaited {
		l.enter(now, discovering)
	}
	if l.phase == discovering && l.quorum(true, func(f *learner) bool { return f.promised }) {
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
		case l.phase == deposed:
		case f.stage == introduced && l.phase >= discovering:
			l.inform(f)
		case f.stage == waiting && l.phase >= synchronising:
			l.catchUp(f)
		}
	}
}

func (l *Leader) inform(f *learner) {
	if f.accepted > l.epoch {
		// It would refuse us for ever. The next epoch is higher.
		l.end(fmt.Errorf("member %d has accepted epoch %d, above ours", f.id, f.accepted))
		return
	}
	f.stage = informed
	l.host.Send(f.link, packet(wire.PacketLeaderInfo, l.epoch.Start(), append(wire.AppendInt(nil, protocolVersion), kinTag...)))
}

func (l *Leader) establish(now Now) {
	l.phase = established
	l.advance(l.head.frozen)
	l.proposed = max(l.history.last(), l.epoch.Start())
	l.committed = l.proposed
	l.leases = newLeases(l.view, now.Elapsed, l.settings.Tick)
	l.nextReap = now.Elapsed + l.settings.Reaping.Interval
	l.host.Serve(l.view, l.epoch)
	for _, f := range l.learners {
		if f.stage == caughtUp {
			l.sendUpToDate(now, f)
		}
	}
}

func (l *Leader) sendUpToDate(now Now, f *learner) {
	f.deadline = now.Elapsed + l.settings.SyncLimit
	l.host.Send(f.link, packet(wire.PacketUpToDate, wire.NoZxid, nil))
}

// Accept takes a new connection to the quorum port.
func (l *Leader) Accept(now Now, link LinkID) {
	l.learners = append(l.learners, &learner{link: link, deadline: now.Elapsed + l.settings.InitLimit})
}

func (l *Leader) learnerOn(link LinkID) *learner {
	if i := slices.IndexFunc(l.learners, func(f *learner) bool { return f.link == link }); i >= 0 {
		return l.learners[i]
	}
	return nil
}

// LinkLost implements Replicator.
func (l *Leader) LinkLost(_ Now, link LinkID, cause error) {
	if f := l.learnerOn(link); f != nil {
		l.drop(f, cause)
	}
}

func (l *Leader) drop(f *learner, cause error) {
	// A copy, since callers may be ranging over the learners.
	l.learners = slices.DeleteFunc(slices.Clone(l.learners), func(other *learner) bool { return other == f })
	if f.stage > linked {
		cause = fmt.Errorf("member %d: %w", f.id, cause)
	}
	l.host.Drop(f.link, cause)
	if l.phase == established && !l.quorumAt(caughtUp) {
		l.end(fmt.Errorf("lost the quorum with %w", cause))
	}
}

// Receive implements Replicator.
func (l *Leader) Receive(now Now, from LinkID, packets []byte) {
	f := l.learnerOn(from)
	if f == nil {
		return
	}
	var p wire.Packet
	for d := wire.NewDecoder(packets); len(d.Rest()) > 0 && l.phase != deposed; {
		d.Packet(&p)
		if err := errors.Join(d.Err(), l.handle(now, f, &p)); err != nil {
			l.drop(f, fmt.Errorf("%v: %w", p.Type, err))
			return
		}
	}
	if f.stage == caughtUp {
		f.deadline = max(f.deadline, now.Elapsed+l.settings.SyncLimit)
	}
	l.commit(now)
}

var errOutOfTurn = errors.New("out of turn")

func (l *Leader) handle(now Now, f *learner, p *wire.Packet) error {
	switch {
	case f.stage == linked && p.Type == wire.PacketFollowerInfo:
		return l.onFollowerInfo(now, f, p)
	case f.stage == informed && p.Type == wire.PacketAckEpoch:
		return l.onAckEpoch(now, f, p)
	case f.stage >= catchingUp && p.Type == wire.PacketAck:
		return l.onAck(now, f, p.Zxid)
	case f.stage < catchingUp:
		return errOutOfTurn
	case p.Type == wire.PacketPing:
		return l.onPing(now, p)
	case p.Type != wire.PacketRequest && p.Type != wire.PacketRevalidate:
		return nil // Room for extensions, as in Java.
	case f.stage < caughtUp || l.phase != established:
		return errOutOfTurn
	case p.Type == wire.PacketRequest:
		return l.onRequest(now, f, p)
	default:
		return l.onRevalidate(now, f, p)
	}
}

func (l *Leader) onFollowerInfo(now Now, f *learner, p *wire.Packet) error {
	d := wire.NewDecoder(p.Data)
	id, _, configVersion := wire.ServerID(d.Long()), d.Int(), d.Long()
	switch _, member := l.settings.Ensemble.Find(id); {
	case d.Err() != nil:
		return d.Err()
	case !member || id == l.settings.Self:
		return fmt.Errorf("server %d is not one of the other members; compare its myid and zoo.cfg with ours", id)
	case configVersion > 0:
		return fmt.Errorf("server %d has membership version %x, which is newer than ours", id, configVersion)
	}
	for _, old := range l.learners {
		if old.stage > linked && old.id == id {
			l.drop(old, errors.New("it connected again"))
		}
	}
	f.id, f.stage, f.accepted, f.kin = id, introduced, p.Zxid.Epoch(), isKin(d.Rest())
	l.progress(now)
	return nil
}

func (l *Leader) onAckEpoch(now Now, f *learner, p *wire.Packet) error {
	d := wire.NewDecoder(p.Data)
	current := wire.Epoch(d.Int())
	if d.Err() != nil {
		return d.Err()
	}
	// This check, not the election, is what keeps committed transactions safe.
	ahead := current > l.epochs.Current || current == l.epochs.Current && p.Zxid > l.position()
	if l.phase == discovering && ahead {
		return fmt.Errorf("it is ahead of us, at %v in epoch %d", p.Zxid, current)
	}
	f.stage, f.last, f.promised = waiting, p.Zxid, current != -1
	l.progress(now)
	return nil
}

// position is our last zxid, or the start of our current epoch if nothing has happened in it.
// A member that holds only that start has nothing that we lack.
func (l *Leader) position() wire.Zxid { return max(l.history.last(), l.epochs.Current.Start()) }

func (l *Leader) onAck(now Now, f *learner, z wire.Zxid) error {
	switch {
	case z > l.position():
		return fmt.Errorf("%v was never proposed", z)
	case z != l.epoch.Start():
		// Followers acknowledge in order, so the highest stands for all.
		f.acked = max(f.acked, z)
	case f.stage == catchingUp:
		if f.stage = caughtUp; l.phase == established {
			l.sendUpToDate(now, f)
		}
		l.progress(now)
	}
	return nil
}

// Durable implements Replicator.
func (l *Leader) Durable(now Now, writes Ticket) {
	l.MarkDurable(writes)
	if l.phase < established {
		l.progress(now)
	}
	l.commit(now)
}

// Tick implements Role.
func (l *Leader) Tick(now Now) {
	for _, f := range l.learners {
		if now.Elapsed > f.deadline {
			l.drop(f, errors.New("it did not answer in time"))
		}
	}
	switch {
	case l.phase < established:
		l.checkStart(now)
	case l.phase == deposed:
	case len(l.rounds) > 0 && !l.settings.Standalone && now.Elapsed > l.rounds[0].sealedAt+l.settings.SyncLimit:
		l.end(fmt.Errorf("no quorum has synced %v within syncLimit", l.rounds[0].last))
	default:
		l.ping(now)
		l.expire(now)
		l.reap(now)
		l.warnOfQuota(now)
	}
}

func (l *Leader) checkStart(now Now) {
	if l.quorumAt(introduced) {
		l.aloneSince = now.Elapsed
	}
	// Those who voted for us dial at once. Waiting out initLimit for them would only block the next
	// election, which may need us.
	if now.Elapsed > l.aloneSince+max(l.settings.Tick, time.Second) {
		l.end(errors.New("no quorum has connected"))
	} else if now.Elapsed > l.deadline && !l.settings.Standalone {
		l.end(errors.New("no quorum has caught up within initLimit"))
	}
}

func (l *Leader) ping(now Now) {
	if now.Elapsed < l.nextPing {
		return
	}
	l.nextPing = now.Elapsed + l.settings.Tick/2
	for _, f := range l.learners {
		if f.stage == caughtUp {
			l.host.Send(f.link, packet(wire.PacketPing, l.position(), nil))
		}
	}
}
