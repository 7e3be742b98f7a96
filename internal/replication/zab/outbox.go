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
	large wire.Insertions
	// scratch is reused for the data of each packet.
	scratch []byte
}

func (o *outbox) add(p *wire.Packet) { o.queued = p.Append(o.queued) }

func (o *outbox) addRequest(session wire.SessionID, cxid wire.Xid, op wire.Op, body []byte, caller wire.RawIdentities) {
	o.scratch = wire.AppendInt(wire.AppendInt(wire.AppendLong(o.scratch[:0], session), cxid), op)
	b := wire.AppendPacketHead(o.queued, wire.PacketRequest, wire.NoZxid, len(o.scratch)+len(body))
	o.queued = wire.AppendPacketTail(o.large.Append(append(b, o.scratch...), body), caller)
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
	if o.large.Count() == 0 {
		host.Send(LeaderLink, packets(queued))
	} else {
		host.Send(LeaderLink, pieces(o.large.Pieces(nil, queued)))
	}
	o.queued, o.large = o.queued[:0], wire.Insertions{}
}

// pieces is a message that is encoded already, in several arrays.
type pieces [][]byte

func (m pieces) Size() int {
	size := messageOverheadBytes
	for _, piece := range m {
		size += len(piece)
	}
	return size
}

func (m pieces) Encode(w *bufio.Writer) error {
	for _, piece := range m {
		_, _ = w.Write(piece)
	}
	return nil
}
