package zab

import (
	"errors"

	"github.com/troupe/troupe/internal/wire"
)

// This file keeps ClickHouse Keeper's writes from the members that do not know them. They are offered to clients only
// while there is no such member, but one may be on its way when the leader changes.

// cannotAnswer reports whether a learner has passed on one of Keeper's writes without knowing it, within a multi that it
// has not read. Its client would get a result for each part of the transaction.
func (f *learner) cannotAnswer(op wire.Op, body []byte) bool {
	return !f.flags.isCurrentRelease() && wire.HasKeeperWrite(op, body)
}

// mayForwardKeeperWrites reports whether the member behind our link knows them. If that is an observer master, its
// flags also show a Java leader. They do not show an earlier release, so the master checks for itself.
func (f *Follower) mayForwardKeeperWrites() bool {
	return f.flags.isCurrentRelease() && f.flags&logsResumes != 0
}

func (f *Follower) leaderCannotRead(op wire.Op, body []byte) bool {
	return !f.mayForwardKeeperWrites() && wire.HasKeeperWrite(op, body)
}

// errKeeperWriteUnreadable drops the observer's link, which makes it close the connections that have a write in flight.
var errKeeperWriteUnreadable = errors.New("it forwards one of ClickHouse Keeper's writes, which the leader cannot read")

// losesWrite reports whether r is a write that the leader cannot read, or follows one on its connection. The connection
// is going to be closed, and its later writes must not take effect without the earlier one.
func (f *Follower) losesWrite(r *Request) bool {
	switch {
	case f.mayForwardKeeperWrites(), r.Op == wire.OpSync, r.Op == wire.OpCloseSession:
		return false
	case f.leaderCannotRead(r.Op, r.Body):
		if f.losingConns == nil {
			f.losingConns = map[ConnID]bool{}
		}
		f.losingConns[r.Conn] = true
	}
	return f.losingConns[r.Conn]
}
