package zab

import (
	"bytes"
	"slices"

	"github.com/troupe/troupe/internal/wire"
)

// arrivals is the batch that a follower makes of the proposals that it is receiving.
//
// A transaction takes less room in a batch than in its packet. So the batch can be built over the packets that have
// been read, and needs no memory of its own.
type arrivals struct {
	wire.Batch
	// readBytes is the length of the packets that it is built over, or 0.
	readBytes int
}

// prepareArrival comes before a packet is handled. fromHere is that packet and the rest of its read.
func (f *Follower) prepareArrival(kind wire.PacketType, fromHere []byte, readBytes int) {
	switch {
	case f.phase != following, kind == wire.PacketCommit:
	case kind != wire.PacketProposal && kind != wire.PacketInform:
		// Somebody may keep this packet's data, so no batch may grow over it.
		f.logArrived()
		f.arrived = arrivals{}
	case f.arrived.Empty() && len(fromHere) > wire.PacketLengthAt:
		// The first transaction then stands where it belongs.
		f.arrived = arrivals{wire.Batch{Bytes: fromHere[wire.PacketLengthAt:wire.PacketLengthAt]}, readBytes}
	}
}

// take copies a batch that would keep much more memory alive than the history counts.
func (a *arrivals) take() wire.Batch {
	batch := a.Batch
	batch.Bytes = slices.Clip(batch.Bytes)
	if 4*len(batch.Bytes) < 3*max(cap(a.Bytes), a.readBytes) {
		batch.Bytes = bytes.Clone(batch.Bytes)
	}
	batch.IsShareable = batch.First == batch.Last && len(batch.Bytes) >= wire.LargeBytes
	*a = arrivals{}
	return batch
}
