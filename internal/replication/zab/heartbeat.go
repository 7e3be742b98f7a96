package zab

import (
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/wire"
)

// heartbeat numbers a leader's PINGs, from 1. The number travels as the PING's zxid, which Java sends back unread.
// A quorum's replies prove that no later leader had been established when the PING was sent.
type heartbeat int64

// heartbeats is how a leader proves that it still leads, without waiting for any disk.
type heartbeats struct {
	// sent is the last heartbeat sent, and confirmed the last that a quorum has acknowledged.
	sent, confirmed heartbeat
	// scheduled says that the next flush must send one.
	scheduled bool
	owed      []owedAck
}

// owedAck is a renewal ack that is owed to the learner on link, or with noLink to one of our own lease trackers.
type owedAck struct {
	link LinkID
	ack  lease.RenewalAck
	// after is the heartbeat that a leader must have confirmed first.
	after heartbeat
}

// schedule asks for a PING and returns its number. A quorum's reply proves that we still led after this call.
func (h *heartbeats) schedule() heartbeat {
	h.scheduled = true
	return h.sent + 1
}

// scheduleIfUnconfirmed is for when a follower joins: the last heartbeat may have lacked only its reply.
func (h *heartbeats) scheduleIfUnconfirmed() {
	if h.confirmed < h.sent {
		h.schedule()
	}
}

// oweAck holds a renewal ack back until a quorum has acknowledged a heartbeat that is sent after this call.
func (h *heartbeats) oweAck(link LinkID, ack lease.RenewalAck) {
	after := h.schedule()
	h.owed = append(h.owed, owedAck{link, ack, after})
}

// next returns the number of the PING that is being sent.
func (h *heartbeats) next() heartbeat {
	h.sent++
	h.scheduled = false
	return h.sent
}

func (h *heartbeats) isConfirmed(n heartbeat) bool { return n <= h.confirmed }

// confirm records that a quorum has acknowledged n, and returns the renewal acks that were waiting for it.
func (h *heartbeats) confirm(n heartbeat) (due []owedAck) {
	h.confirmed = n
	count := 0
	for count < len(h.owed) && h.owed[count].after <= n {
		count++
	}
	due = h.owed[:count]
	h.owed = h.owed[count:]
	return due
}

// noSession in a REVALIDATE asks for a renewal ack: the reply shows that the leader has read all earlier
// PINGs on the link. A Java leader replies at once, as for any unknown session.
const noSession wire.SessionID = 0

func revalidated(session wire.SessionID, valid bool) Message {
	return packet(wire.PacketRevalidate, wire.NoZxid, wire.AppendBool(wire.AppendLong(nil, session), valid))
}

// sendAcks delivers renewal acks, except to learners that have gone.
func sendAcks(host Host, connected learners, due []owedAck) {
	for _, owed := range due {
		if owed.link == noLink {
			host.Confirm(owed.ack)
		} else if connected.on(owed.link) != nil {
			host.Send(owed.link, revalidated(noSession, false))
		}
	}
}

func (l *Leader) sendHeartbeat(now Now, alsoObservers bool) {
	n := l.heartbeats.next()
	ping := packet(wire.PacketPing, wire.Zxid(n), nil)
	for _, f := range l.learners {
		if f.stage == caughtUp && (alsoObservers || !f.observer) {
			l.host.Send(f.link, ping)
		}
	}
	l.roundTrip.sent(now.Elapsed, n)
	l.countHeartbeatAcks(n) // We may be a quorum by ourselves.
	l.roundTrip.confirmed(now.Elapsed, l.heartbeats.confirmed)
}

func (l *Leader) onHeartbeatAck(f *learner, n heartbeat) {
	if n > f.heartbeatAcked && n <= l.heartbeats.sent {
		f.heartbeatAcked = n
		l.countHeartbeatAcks(n)
	}
}

func (l *Leader) countHeartbeatAcks(n heartbeat) {
	// The pending config need not be asked, since any later leader needs a quorum of the active one.
	if l.heartbeats.isConfirmed(n) || !l.members.Active.IsQuorum(l.voters(true, func(f *learner) bool { return f.heartbeatAcked >= n })) {
		return
	}
	due := l.heartbeats.confirm(n)
	sendAcks(l.host, l.learners, due)
}
