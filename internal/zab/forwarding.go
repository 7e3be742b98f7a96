package zab

import (
	"bytes"
	"maps"
	"slices"

	"github.com/troupe/troupe/internal/wire"
)

// forwarding is what a follower has asked of the leader for its clients. The leader answers each
// kind in order, and names no connection.
type forwarding struct {
	writes            []forwardedWrite
	syncs, resumes    []asker
	outgoing, scratch []byte
	touched           map[wire.SessionID]wire.Millis
}

// asker is a client of ours, or if link is set an observer that we feed.
type asker struct {
	conn ConnID
	link LinkID
}

type forwardedWrite struct {
	conn      ConnID
	session   wire.SessionID
	cxid      wire.Xid
	cutBefore bool
}

const cxidCounterBits = 23

// nextCxid returns a number by which to recognise a request in its transaction. A client's xid would
// not do: it may start again on each connection. Ours are negative and name the member, so they
// differ from what a session's earlier connections, to Java or to us, still have under way.
func (r *Replica) nextCxid() wire.Xid {
	r.forwarded++
	return wire.Xid(1<<31 | uint32(r.settings.Self)<<cxidCounterBits | r.forwarded&(1<<cxidCounterBits-1))
}

// Submit implements Role.
func (f *Follower) Submit(now Now, requests []Request) {
	for i := 0; i < len(requests) && f.phase == following; i++ {
		switch r := &requests[i]; {
		case !f.locals.take(now.Elapsed, r):
			if upgrade := f.locals.upgrade(r); upgrade != nil {
				f.forward(upgrade)
			}
			f.forward(r)
		case r.Op == wire.OpCloseSession:
			// Its answer must come after those of the session's writes, as a sync's does.
			f.forward(&Request{Conn: r.Conn, Session: r.Session, Op: wire.OpSync, Body: wire.AppendString(nil, "/")})
		default:
			f.stepper.result(r.Conn, wire.OK, nil)
		}
	}
}

func (f *Follower) forward(r *Request) {
	p := wire.Packet{Type: wire.PacketRequest, Zxid: wire.NoZxid, Caller: r.Caller}
	data := wire.AppendLong(f.scratch[:0], r.Session)
	switch r.Op {
	case OpResume:
		p.Type, p.Caller, f.resumes = wire.PacketRevalidate, nil, append(f.resumes, asker{conn: r.Conn})
	case wire.OpSync:
		data, f.syncs = wire.AppendInt(wire.AppendInt(data, 0), r.Op), append(f.syncs, asker{conn: r.Conn})
	default:
		cxid := f.nextCxid()
		data = wire.AppendInt(wire.AppendInt(data, cxid), r.Op)
		f.writes = append(f.writes, forwardedWrite{r.Conn, r.Session, cxid, r.CutBefore})
	}
	data = append(data, r.Body...)
	f.scratch, p.Data = data, data
	f.outgoing = p.Append(f.outgoing)
}

// Flush implements Role.
func (f *Follower) Flush(Now) {
	if f.phase != following {
		return
	}
	if len(f.outgoing) > 0 {
		f.host.Send(LeaderLink, packets(bytes.Clone(f.outgoing)))
		f.outgoing = f.outgoing[:0]
	}
	if f.publish(); f.phase == following {
		f.catchUpObservers()
	}
}

// claim returns the forwarded write that txn came from, if it is one of ours.
func (f *Follower) claim(txn wire.Txn) (write forwardedWrite, ours bool) {
	if len(f.writes) == 0 {
		return write, false
	}
	i := int(txn.Cxid()-f.writes[0].cxid) & (1<<cxidCounterBits - 1)
	if i >= len(f.writes) || f.writes[i].cxid != txn.Cxid() || f.writes[i].session != txn.Session() {
		return write, false
	}
	for _, skipped := range f.writes[:i] {
		f.stepper.result(skipped.conn, Lost, nil)
	}
	write, f.writes = f.writes[i], f.writes[i+1:]
	return write, true
}

// onAnswer takes a SYNC or a REVALIDATE.
func (f *Follower) onAnswer(p *wire.Packet) error {
	queue, code := &f.syncs, wire.OK
	if p.Type == wire.PacketRevalidate {
		d := wire.NewDecoder(p.Data)
		if d.Long(); !d.Bool() {
			code = wire.SessionExpired
		}
		if queue = &f.resumes; d.Err() != nil {
			return d.Err()
		}
	}
	if len(*queue) == 0 {
		return errOutOfTurn
	}
	// The answer vouches for the commits before it.
	if err := f.apply(nil); err != nil {
		return err
	}
	if to := (*queue)[0]; to.link == noLink {
		f.stepper.result(to.conn, code, nil)
	} else if f.observers.on(to.link) != nil {
		f.host.Send(to.link, packets(p.Append(nil)))
	}
	*queue = (*queue)[1:]
	return nil
}

// Touch implements Role.
func (f *Follower) Touch(now Now, touches []Touch) {
	if f.touched == nil {
		f.touched = map[wire.SessionID]wire.Millis{}
	}
	for _, touch := range touches {
		if f.locals.has(touch.Session) {
			f.locals.renew(now.Elapsed, touch)
		} else {
			f.touched[touch.Session] = touch.Timeout
		}
	}
}

// onPing reports the sessions heard from since the last ping. This alone keeps them alive.
func (f *Follower) onPing(ping *wire.Packet) {
	const sessionsPerPacket = 4096 // 48 KB, far below any jute.maxbuffer in use.
	var replies packets
	for sessions, first := slices.Sorted(maps.Keys(f.touched)), true; first || len(sessions) > 0; first = false {
		count := min(len(sessions), sessionsPerPacket)
		data := []byte{} // Java cannot take null here.
		for _, session := range sessions[:count] {
			data = wire.AppendInt(wire.AppendLong(data, session), int32(f.touched[session]))
		}
		replies = wire.Packet{Type: wire.PacketPing, Zxid: ping.Zxid, Data: data, Caller: ping.Caller}.Append(replies)
		sessions = sessions[count:]
	}
	if clear(f.touched); f.phase < awaitingUpToDate {
		f.heldPing = replies // Java takes nothing between ACKEPOCH and the ACK of NEWLEADER.
		return
	}
	f.host.Send(LeaderLink, replies)
}
