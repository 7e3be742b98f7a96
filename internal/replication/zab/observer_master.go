package zab

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/wire"
)

// observerMaster is the part of a follower that feeds observers in place of the leader (observerMasterPort). It sends
// them only committed transactions, so there is no quorum to wait for.
type observerMaster struct {
	observers learners
	nextPing  time.Duration
	// via has the member on which each session was last resumed: an observer, or we ourselves. The leader sees us as
	// the owner of them all, so it cannot detect a move between them.
	via map[wire.SessionID]wire.ServerID
	// reported is what the leader knows of our observers.
	reported []fedObserver
}

// opMoved is forwarded in place of a write from a connection that its client has left. A troupe leader answers it with
// SessionMoved.
const opMoved wire.Op = -101

func (m *observerMaster) noteResume(session wire.SessionID, by wire.ServerID) {
	if m.via == nil {
		m.via = map[wire.SessionID]wire.ServerID{}
	}
	if _, known := m.via[session]; known || len(m.observers) > 0 {
		m.via[session] = by
	}
}

// isStaleWrite reports whether a request is a write through a member that its client has left, for us or one of our
// observers.
func (m *observerMaster) isStaleWrite(session wire.SessionID, op wire.Op, by wire.ServerID) bool {
	via, known := m.via[session]
	return known && via != by && op != wire.OpSync && op != wire.OpCloseSession
}

func (m *observerMaster) forgetSession(session wire.SessionID) { delete(m.via, session) }

func (m *observerMaster) drop(host Host, o *learner, cause error) {
	m.observers = m.observers.without(o)
	host.Drop(o.link, o.explainDrop(cause))
}

// inform sends committed transactions to the observers that have been sent their history.
func (m *observerMaster) inform(host Host, b wire.Batch, designated *wire.ServerID) {
	for _, o := range m.observers {
		if o.stage >= catchingUp {
			host.Send(o.link, informs{b, designated, o.dialect})
		}
	}
}

// relayReply passes the leader's reply on to an observer, unless that has gone.
func (m *observerMaster) relayReply(host Host, link LinkID, p *wire.Packet) {
	if m.observers.on(link) != nil {
		host.Send(link, packets(p.Append(nil)))
	}
}

// startPing reports whether the observers are to be pinged now, which is once in each interval.
func (m *observerMaster) startPing(now, interval time.Duration) bool {
	if now < m.nextPing {
		return false
	}
	m.nextPing = now + interval
	return true
}

// report tells the leader which observers we feed, if that has changed.
func (m *observerMaster) report(host Host) {
	var fed []fedObserver
	for _, o := range m.observers {
		if o.stage >= waiting {
			fed = append(fed, o.summary())
		}
	}
	if !slices.Equal(fed, m.reported) {
		m.reported = fed
		host.Send(LeaderLink, packet(wire.PacketObservers, wire.NoZxid, encodeObservers(fed)))
	}
}

// errStaleWriteUnderJava drops the observer's link, which makes it close the connections that have a write in flight.
var errStaleWriteUnderJava = errors.New("it forwards a write whose client has moved, and a Java leader would not refuse that")

// Accept takes a connection to the observer master port. The follower must be serving.
func (f *Follower) Accept(now Now, link LinkID) {
	f.master.observers = append(f.master.observers, &learner{link: link, observer: true, deadline: now.Elapsed + f.settings.InitLimit})
}

func (f *Follower) receiveFromObserver(now Now, o *learner, packets []byte) {
	var p wire.Packet
	for d := wire.NewDecoder(packets); len(d.Rest()) > 0; {
		d.Packet(&p)
		if err := errors.Join(d.Err(), f.handleObserver(now, o, &p)); err != nil {
			f.master.drop(f.host, o, fmt.Errorf("%v: %w", p.Type, err))
			return
		}
	}
	if o.stage == caughtUp {
		f.extendDeadline(now, o)
	}
}

func (f *Follower) handleObserver(now Now, o *learner, p *wire.Packet) error {
	switch {
	case o.stage == linked && p.Type == wire.PacketObserverInfo:
		if err := o.introduce(p, f.Replica); err != nil {
			return err
		}
		if err := f.checkLearner(o); err != nil {
			return err
		}
		o.inform(f.host, f.epoch, introduction{f.flags&logsResumes | isEstablished, f.leaderClaim()})
	case o.stage == informed && p.Type == wire.PacketAckEpoch:
		return errors.Join(o.readAckEpoch(p), f.checkLearner(o)) // The next Flush begins its catch-up.
	case o.stage == catchingUp && p.Type == wire.PacketAck && p.Zxid == f.epoch.Start():
		o.stage = caughtUp
		o.deadline = now.Elapsed + f.settings.SyncLimit
		f.sendAllRules(f.host, now, o.link, o.flags)
		f.host.Send(o.link, packet(wire.PacketUpToDate, wire.NoZxid, nil))
	case o.stage < fed:
		return errOutOfTurn
	case o.stage == fed && p.Type == wire.PacketAck && p.Zxid == f.epoch.Start() && o.feed.newLeader == nil:
		o.feed.isStored = true
		f.extendDeadline(now, o)
	case p.Type == wire.PacketProgress:
		f.extendDeadline(now, o)
	case p.Type == wire.PacketClientRules:
		return f.onRules(now, o.link, p)
	case o.stage == fed:
	case p.Type == wire.PacketPing:
		return eachTouch(p.Data, func(touch lease.Touch) { f.touch(now, touch) })
	case p.Type == wire.PacketRevalidate, p.Type == wire.PacketRequest:
		return f.relay(now, o, p)
	case p.Type == wire.PacketSlow:
		f.passOnSlow(packets(p.Append(nil)), o.link)
		return takeSlow(f.host, now, p)
	case p.Type == wire.PacketQuestion, p.Type == wire.PacketAnswer:
		return f.exchange.receive(now, o.link, p)
	case p.Type == wire.PacketHandOver:
		f.host.Send(o.link, packet(wire.PacketDecline, wire.NoZxid, []byte("this observer has no link to the leader; ask a member that votes")))
	}
	return nil
}

// relay forwards an observer's request to the leader. A write needs no reply: the observer recognises it in the INFORM.
func (f *Follower) relay(now Now, o *learner, p *wire.Packet) error {
	d := wire.NewDecoder(p.Data)
	session, cxid := wire.SessionID(d.Long()), d.Int()
	var op wire.Op
	if p.Type == wire.PacketRequest {
		op = wire.Op(d.Int())
	}
	switch {
	case d.Err() != nil:
		return d.Err() // The leader would drop our own link for it.
	case op == wire.OpSync:
		f.syncs.push(requester{link: o.link})
	case p.Type == wire.PacketRevalidate && session == noSession:
		f.renewals.oweAck(o.link, lease.RenewalAck{})
		return nil
	case p.Type == wire.PacketRevalidate:
		f.stats.counts.Revalidations++
		f.exchange.noteResume(now, session, o.id)
		f.resumes.push(requester{link: o.link, session: session})
		f.master.noteResume(session, o.id)
	case o.flags.isCurrentRelease() && f.leaderCannotRead(op, d.Rest()):
		return errKeeperWriteUnreadable
	case o.cannotAnswer(op, d.Rest()), f.refusalUnderJava(op, d.Rest(), p.Caller) != wire.OK:
		p.Data = wire.AppendInt(wire.AppendInt(wire.AppendLong(nil, session), cxid), wire.OpDelete)
		p.Data = append(p.Data, deleteRootBody()...)
	case !f.master.isStaleWrite(session, op, o.id):
	case !f.isTroupe:
		return errStaleWriteUnderJava
	default:
		p.Data = wire.AppendInt(wire.AppendInt(wire.AppendLong(nil, session), cxid), opMoved)
	}
	f.outbox.add(p)
	return nil
}

// catchUpObservers must not run between applying and publishing, since the observers have been informed of all that is
// in the draft. A new one starts from the view.
func (f *Follower) catchUpObservers(now Now) {
	for _, o := range f.master.observers {
		if o.stage == waiting && f.members.Pending == nil && !f.holdsBack(o) {
			f.sendHistory(f.host, now, o, f.epoch, f.view, max(f.view.Zxid(), f.epoch.Start()))
		}
		if o.stage == fed {
			f.feedObserver(now, o)
		}
	}
}

func (f *Follower) tickObservers(now Now) {
	ping := f.master.startPing(now.Elapsed, f.settings.Tick/2)
	for _, o := range slices.Clone(f.master.observers) {
		if o.isOverdue(now) {
			f.master.drop(f.host, o, f.giveUpOn(f.host, o))
		} else if ping && o.stage == caughtUp {
			f.host.Send(o.link, packet(wire.PacketPing, f.history.last(), nil))
		}
	}
}
