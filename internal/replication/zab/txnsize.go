package zab

import (
	"fmt"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// planWithinLimit is planFor, but with a SNAP if the learner lacks a transaction that is too long to send.
// The history can have one from a Java leader, or from a leader with a higher jute.maxbuffer.
func (r *Replica) planWithinLimit(host Host, f *learner, through wire.Zxid) (kind wire.PacketType, from wire.Zxid) {
	kind, from = r.planFor(f)
	if kind == wire.PacketSnap {
		return kind, from
	}
	limit := r.settings.Rules.MaxTxnBytes
	for _, b := range r.history.between(nil, max(from, r.history.base), through) {
		if _, tooLong := b.Shrink(limit); tooLong != nil {
			host.Warn(r.tooLongToSend(tooLong))
			return wire.PacketSnap, wire.NoZxid
		}
	}
	return kind, from
}

func (r *Replica) tooLongToSend(txn wire.Txn) error {
	return fmt.Errorf("transaction %v has %d bytes, and jute.maxbuffer allows %d; a member that lacks it gets a snapshot",
		txn.Zxid(), len(txn), r.settings.Rules.MaxTxnBytes)
}

// rejectIfOversized returns r, unless a Java leader would make a transaction of it that is too long for Java to read
// back. Then it returns a dummy write that fails with BadArguments, so that the reply keeps its place in the order.
func (f *Follower) rejectIfOversized(r *Request) *Request {
	leaderIsTroupe := f.flags&logsResumes != 0
	if leaderIsTroupe || tree.LongestTxnBytes(r.Op, r.Body, r.Caller) <= f.settings.Rules.MaxTxnBytes {
		return r
	}
	refused := *r
	refused.Op = wire.OpDelete
	refused.Body = deleteRootBody()
	return &refused
}
