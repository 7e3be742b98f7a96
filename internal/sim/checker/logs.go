package checker

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/wire"
)

// position is what a member's writes amount to.
type position struct {
	end    *entry
	epochs wire.Epochs
}

// log is a member's position after its last durable write, and after each later one.
type log struct {
	positions []position
	durable   zab.WriteSeq
	members   membership.Known
	// forgotten is where the log ended before a damage, until the member has healed.
	forgotten *entry
	damaged   bool
	// heardLooking has a bit for each member that it has heard looking since its start.
	heardLooking uint64
	heardAlone   bool
}

func (l *log) newest() position { return l.positions[len(l.positions)-1] }

// LogEnd returns the last transaction that a member has handed to its journal.
func (r *Checker) LogEnd(id wire.ServerID) wire.Zxid { return r.logs[id].newest().end.zxid }

// Damaged says that synced data of a member has been spoiled.
func (r *Checker) Damaged(id wire.ServerID) { r.logs[id].damaged = true }

// DeclaredNew says that the operator takes responsibility for what a member has forgotten, in an ensemble without transactions.
func (r *Checker) DeclaredNew(id wire.ServerID) {
	r.logs[id].forgotten = nil
	clear(r.leaderships)
	r.ForgetIdentity()
}

// HearsLooking says that a member has heard of another's looking for a leader, and whether that has its history alone.
func (r *Checker) HearsLooking(id, from wire.ServerID, alone bool) {
	l := r.logs[id]
	l.heardLooking, l.heardAlone = l.heardLooking|1<<from, l.heardAlone || alone
}

// mustAbstain reports whether a member has forgotten something, and has not heard every voter look for a leader since.
func (r *Checker) mustAbstain(id wire.ServerID) bool {
	l := r.logs[id]
	isSilent := func(voter wire.ServerID) bool {
		return voter != id && l.members.HasSay(voter) && l.heardLooking&(1<<voter) == 0
	}
	return l.forgotten != nil && !l.heardAlone && slices.ContainsFunc(l.members.Active.Voters(), isSilent)
}

// Votes says that a member looks for a leader with a vote for the given history.
func (r *Checker) Votes(id wire.ServerID, z wire.Zxid) {
	if z > 0 && r.mustAbstain(id) {
		Fail(Healing, "member %d votes for %v, though it has not healed", id, z)
	}
}

// Recovered says what a member has found on its disk at a start.
func (r *Checker) Recovered(id wire.ServerID, members membership.Known, state store.State) {
	epochs, v := state.Epochs, state.View
	found := position{r.at(state.Base), epochs}
	for _, b := range state.Log {
		found.end = r.extend(id, found.end, b)
	}
	l := r.logs[id]
	switch {
	case l == nil:
		l = &log{}
		r.logs[id] = l
	case l.damaged && (state.Healing || state.IsBlank()):
		if had := l.positions[0]; had.epochs.Current > 0 || had.end.depth > 0 {
			l.forgotten = cmp.Or(l.forgotten, had.end)
		}
	case l.forgotten != nil:
		Fail(Healing, "member %d restarts without its mark, which it has not cleared", id)
	case !slices.Contains(l.positions, found):
		Fail(Recovery, "member %d restarts at %v with epochs %v, but had synced %v with epochs %v",
			id, found.end.zxid, epochs, l.positions[0].end.zxid, l.positions[0].epochs)
	}
	if !found.end.holds(r.at(v.Zxid())) {
		Fail(Recovery, "member %d restarts with a tree at %v, which is not in its log", id, v.Zxid())
	}
	r.CompareInFull(id, v)
	l.positions, l.durable, l.members = []position{found}, 0, members
	l.heardLooking, l.heardAlone = 0, false
	r.Synced(id, 0)
}

// Writes says that a member has handed w to its journal.
func (r *Checker) Writes(id wire.ServerID, leading bool, w zab.Write) {
	l := r.logs[id]
	p := l.newest()
	// Setting the mark is how an empty leader gives up.
	if _, givesUp := w.(zab.SetMark); leading && !givesUp && r.mustAbstain(id) {
		Fail(Healing, "member %d leads, though it has not healed", id)
	}
	switch w := w.(type) {
	case zab.Append:
		if leading {
			parent := p.end
			for txn := range w.Batch.All() {
				r.propose(id, parent, txn)
				parent = r.entries[txn.Zxid()]
			}
		}
		p.end = r.extend(id, p.end, w.Batch)
		if w.Committed != nil {
			r.Shows(id, w.Committed) // No TRUNC reaches below a commit point.
		}
	case zab.SetEpochs:
		r.setEpochs(id, leading, p, w.Epochs)
		p.epochs = w.Epochs
	case zab.Truncate:
		if !p.end.holds(r.at(w.Keep)) {
			Fail(WholeLog, "member %d truncates to %v, which is not in its log", id, w.Keep)
		}
		p.end = r.at(w.Keep)
	case zab.SaveMembership:
		l.members = w.Known
	case zab.ClearMark:
		for e := l.forgotten; e != nil && !p.end.holds(e); e = e.parent {
			if e.committed {
				Fail(Healing, "member %d clears its mark at %v, without %v, which it had acknowledged", id, p.end.zxid, e.zxid)
			}
		}
		l.forgotten = nil
	case zab.Install:
		if leading {
			r.proposeRestore(id, p.end, w.View)
		}
		p.end = r.at(w.View.Zxid())
		compare(id, w.View, p.end.tree())
	}
	l.positions = append(l.positions, p)
}

func (r *Checker) extend(id wire.ServerID, end *entry, b wire.Batch) *entry {
	for txn := range b.All() {
		e := r.at(txn.Zxid())
		if !bytes.Equal(e.txn, txn) {
			Fail(OneHistory, "member %d has another transaction at %v than its leader", id, e.zxid)
		}
		if e.parent != end {
			Fail(WholeLog, "member %d logs %v after %v, but it follows %v", id, e.zxid, end.zxid, e.parent.zxid)
		}
		end = e
	}
	return end
}

func (r *Checker) setEpochs(id wire.ServerID, leading bool, before position, next wire.Epochs) {
	old, taken := r.leaderships[next.Current]
	switch {
	case next.Accepted < before.epochs.Accepted || next.Current < before.epochs.Current:
		Fail(OneLeader, "member %d goes back from epochs %v to %v", id, before.epochs, next)
	case r.mustAbstain(id) && next.Accepted > r.established:
		Fail(Healing, "member %d has not healed, and accepts epoch %d before the others have established it", id, next.Accepted)
	case next.Current == before.epochs.Current:
	case leading && taken && !r.Standalone:
		Fail(OneLeader, "members %d and %d both lead epoch %d", old.leader, id, next.Current)
	case leading:
		r.leaderships[next.Current] = leadership{id, before.end, r.logs[id].members}
	case !taken:
		Fail(OneLeader, "member %d enters epoch %d, which has no leader", id, next.Current)
	case !before.end.holds(old.inherited):
		// After a crash it would win the election with that epoch, and truncate the others.
		Fail(WholeLog, "member %d enters epoch %d at %v, without its history up to %v", id, next.Current, before.end.zxid, old.inherited.zxid)
	}
}

// Synced says how many of the writes since a member's start are on its disk.
func (r *Checker) Synced(id wire.ServerID, writes zab.WriteSeq) {
	l := r.logs[id]
	l.positions, l.durable = l.positions[writes-l.durable:], writes
	for e := l.positions[0].end; e != nil && e.syncedBy&(1<<id) == 0; e = e.parent {
		e.syncedBy |= 1 << id
	}
}
