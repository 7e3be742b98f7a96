package zab

import (
	"bufio"
	"bytes"

	"github.com/troupe/troupe/internal/wire"
)

// outbox collects a follower's packets for the leader, so that a flush sends them as one message.
type outbox struct {
	queued []byte
	// large has the bodies that belong into queued, and are not copied.
	large []largeBody
	// scratch is reused for the data of each packet.
	scratch []byte
}

type largeBody struct {
	at    int
	bytes []byte
}

func (o *outbox) add(p *wire.Packet) { o.queued = p.Append(o.queued) }

func (o *outbox) addRequest(session wire.SessionID, cxid wire.Xid, op wire.Op, body []byte, caller wire.RawIdentities) {
	o.scratch = wire.AppendInt(wire.AppendInt(wire.AppendLong(o.scratch[:0], session), cxid), op)
	b := wire.AppendPacketHead(o.queued, wire.PacketRequest, wire.NoZxid, len(o.scratch)+len(body))
	b = append(b, o.scratch...)
	if len(body) >= wire.LargeBytes {
		o.large = append(o.large, largeBody{len(b), body})
	} else {
		b = append(b, body...)
	}
	o.queued = wire.AppendPacketTail(b, caller)
}

// addRevalidate takes the timeout encoded, as in the body of an OpResume.
func (o *outbox) addRevalidate(session wire.SessionID, timeout []byte) {
	o.scratch = append(wire.AppendLong(o.scratch[:0], session), timeout...)
	o.add(&wire.Packet{Type: wire.PacketRevalidate, Zxid: wire.NoZxid, Data: o.scratch})
}

func (o *outbox) flush(host Host) {
	if len(o.queued) == 0 {
		return
	}
	queued := bytes.Clone(o.queued)
	if len(o.large) == 0 {
		host.Send(LeaderLink, packets(queued))
	} else {
		host.Send(LeaderLink, largeRequests{queued, o.large})
	}
	o.queued, o.large = o.queued[:0], nil
}

// largeRequests is packets, but for the large bodies among them.
type largeRequests struct {
	rest   []byte
	bodies []largeBody
}

func (m largeRequests) Size() int {
	size := messageOverheadBytes + len(m.rest)
	for _, body := range m.bodies {
		size += len(body.bytes)
	}
	return size
}

func (m largeRequests) Encode(w *bufio.Writer) error {
	from := 0
	for _, body := range m.bodies {
		_, _ = w.Write(m.rest[from:body.at])
		_, _ = w.Write(body.bytes)
		from = body.at
	}
	_, err := w.Write(m.rest[from:])
	return err
}
