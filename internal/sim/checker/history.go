package checker

import (
	"bytes"
	"maps"
	"reflect"
	"slices"

	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// entry is a proposal. Each follows the last one in its leader's log, so together they form a tree,
// in which every log and the committed history must be a path from the root.
type entry struct {
	zxid wire.Zxid
	// txn is nil for the root and for a restore.
	txn    wire.Txn
	parent *entry
	depth  int
	// voters must sync it, and members is the membership after it.
	voters  membership.Known
	members *membership.Config
	// syncedBy has a bit for each member that has ever had it on disk.
	syncedBy  uint64
	committed bool
	view      *tree.View
	changes   []tree.Change
	// changesEnd is the length of Checker.changes once it was committed.
	changesEnd int
}

// holds reports whether other is on the path to e.
func (e *entry) holds(other *entry) bool {
	for e.depth > other.depth {
		e = e.parent
	}
	return e == other
}

// tree returns the state after e, as a member that never failed would have it.
func (e *entry) tree() *tree.View {
	if e.view == nil {
		d := e.parent.tree().Edit()
		var outcome tree.Outcome
		if err := d.Apply(e.txn, &outcome); err != nil {
			Fail(EqualTrees, "the leader made %v from another tree than its log gives: %v", e.zxid, err)
		}
		e.view, e.changes = d.Freeze(), outcome.Changes
	}
	return e.view
}

// leadership is an epoch whose leader has had the promise of a quorum.
type leadership struct {
	leader    wire.ServerID
	inherited *entry
	// members is what the leader knew. A pending config takes force with the epoch, as in Java, even if
	// its transaction has been lost.
	members membership.Known
}

// at returns the entry that a position stands for.
func (r *Checker) at(z wire.Zxid) *entry {
	if e := r.entries[z]; e != nil {
		return e
	}
	leadership, known := r.leaderships[z.Epoch()]
	if !known || z.Counter() != 0 {
		Fail(OneHistory, "no leader has proposed %v", z)
	}
	return leadership.inherited
}

// addEntry records the next zxid of a leader.
func (r *Checker) addEntry(id wire.ServerID, parent *entry, z wire.Zxid) *entry {
	if z.Counter() == 0 || z.Counter() > r.LastCounter {
		Fail(OneHistory, "member %d proposes %v, whose counter is not allowed", id, z)
	}
	// A standalone server keeps its epoch, and uses the zxids again that a crash has taken from it.
	if old := r.entries[z]; old != nil && (!r.Standalone || old.syncedBy != 0) {
		Fail(OneHistory, "member %d proposes %v, which is taken", id, z)
	}
	if !r.Standalone && r.leaderships[z.Epoch()].leader != id {
		Fail(OneLeader, "member %d proposes %v in an epoch that is not its own", id, z)
	}
	e := &entry{zxid: z, parent: parent, depth: parent.depth + 1, members: parent.members}
	if parent.zxid.Epoch() < z.Epoch() && !r.Standalone {
		e.members = new(r.leaderships[z.Epoch()].members.Newest())
	}
	e.voters = membership.Known{Active: *e.members}
	r.entries[z] = e
	return e
}

func (r *Checker) propose(id wire.ServerID, parent *entry, txn wire.Txn) {
	e := r.addEntry(id, parent, txn.Zxid())
	e.txn = txn
	if txn.Op() == wire.OpReconfig {
		next, err := membership.Parse(string(r.decode(txn)[0].Data))
		if err != nil {
			Fail(OneHistory, "the reconfig %v: %v", e.zxid, err)
		}
		e.members, e.voters.Pending = &next, &next
	}
}

func (r *Checker) decode(txn wire.Txn) []wire.Mutation {
	if err := txn.Decode(&r.body); err != nil {
		Fail(OneHistory, "%v", err)
	}
	return r.body.Mutations
}

// Serves says that a member admits clients in an epoch, starting from v.
func (r *Checker) Serves(id wire.ServerID, leading bool, epoch wire.Epoch, v *tree.View) {
	e, leadership := r.at(v.Zxid()), r.leaderships[epoch]
	switch {
	case leading && !r.Standalone && leadership.leader != id:
		Fail(OneLeader, "member %d serves as the leader of epoch %d, which is not its own", id, epoch)
	// A leader that was held up may learn of its quorum when a later one has long taken over.
	case leading && epoch >= r.established && !e.holds(r.head):
		Fail(NothingLost, "member %d leads epoch %d from %v, without the committed %v", id, epoch, v.Zxid(), r.head.zxid)
	case leadership.inherited != nil && !e.holds(leadership.inherited):
		Fail(NothingLost, "member %d serves epoch %d from %v, though it began at %v", id, epoch, v.Zxid(), leadership.inherited.zxid)
	}
	r.Shows(id, v)
}

// ServesReadOnly says that a member without a quorum admits clients, and shows them v.
func (r *Checker) ServesReadOnly(id wire.ServerID, v *tree.View) {
	e := r.at(v.Zxid())
	if !e.committed {
		r.commit(id, e)
	}
	compare(id, v, e.tree())
}

// Shows says that a member takes v for committed.
func (r *Checker) Shows(id wire.ServerID, v *tree.View) {
	// A member shows what it has inherited just before it says that it serves.
	r.established = max(r.established, r.logs[id].newest().epochs.Current)
	e := r.at(v.Zxid())
	if !e.committed {
		r.commit(id, e)
	}
	compare(id, v, e.tree())
}

// Advances says that a member takes its clients from one view to the next, and tells them of these changes.
func (r *Checker) Advances(id wire.ServerID, from, to *tree.View, changes []tree.Change) {
	r.Shows(id, to)
	first, e := r.at(from.Zxid()), r.at(to.Zxid())
	same := func(a, b tree.Change) bool {
		return a.Zxid == b.Zxid && a.Type == b.Type && bytes.Equal(a.Path, b.Path)
	}
	for ; e.depth > first.depth; e = e.parent {
		if e.isRestore() {
			Fail(AllEvents, "member %d keeps its clients across the restore at %v", id, e.zxid)
		}
		earlier := max(0, len(changes)-len(e.changes))
		if !slices.EqualFunc(changes[earlier:], e.changes, same) {
			Fail(AllEvents, "member %d steps from %v to %v without the events of %v in their place", id, from.Zxid(), to.Zxid(), e.zxid)
		}
		changes = changes[:earlier]
	}
	if e != first || len(changes) > 0 {
		Fail(AllEvents, "member %d steps from %v to %v, and goes back or repeats events", id, from.Zxid(), to.Zxid())
	}
}

func (r *Checker) commit(id wire.ServerID, last *entry) {
	if !last.holds(r.head) {
		Fail(OneHistory, "member %d commits %v, which does not follow the committed %v", id, last.zxid, r.head.zxid)
	}
	synced := func(id wire.ServerID) bool { return last.syncedBy&(1<<id) != 0 }
	voters := last.voters
	if last.zxid.Epoch() < r.established && !r.Standalone {
		voters = r.leaderships[r.established].members
	}
	if !voters.IsQuorum(synced) {
		all := voters.Active.Voters()
		Fail(QuorumSynced, "member %d commits %v, which of the voters %v only %v have synced", id, last.zxid,
			all, slices.DeleteFunc(slices.Clone(all), func(id wire.ServerID) bool { return !synced(id) }))
	}
	var fresh []*entry
	for e := last; e != r.head; e = e.parent {
		fresh = append(fresh, e)
	}
	for _, e := range slices.Backward(fresh) {
		e.committed = true
		r.head = e
		r.recordChanges(e)
		r.applied(e)
	}
}

func (r *Checker) recordChanges(e *entry) {
	e.tree()
	for _, change := range e.changes {
		r.changes = append(r.changes, eventFor(change))
	}
	e.changesEnd = len(r.changes)
}

// compare adds to the digest the sessions, which that leaves out.
func compare(id wire.ServerID, got, want *tree.View) {
	same := got.Digest() == want.Digest() && got.NodeCount() == want.NodeCount() && got.SessionCount() == want.SessionCount()
	for session := range want.Sessions() {
		same = same && got.HasSession(session)
	}
	if !same {
		Fail(EqualTrees, "member %d at %v has digest %d, %d nodes and sessions %v, not %d, %d and %v", id, got.Zxid(),
			got.Digest(), got.NodeCount(), maps.Collect(got.Sessions()), want.Digest(), want.NodeCount(), maps.Collect(want.Sessions()))
	}
}

// CompareInFull checks v node by node, which does not rely on the digest. Null data differs from empty data.
func (r *Checker) CompareInFull(id wire.ServerID, v *tree.View) {
	var got tree.Node
	want := r.at(v.Zxid()).tree()
	compare(id, v, want)
	for n := range want.Nodes() {
		// Each member fills in the config by itself.
		if string(n.Path) != tree.ConfigPath && (!v.Get(n.Path, &got) || got.Meta != n.Meta || !reflect.DeepEqual(got.Data, n.Data)) {
			Fail(EqualTrees, "member %d at %v has %q as %+v, not %+v", id, v.Zxid(), n.Path, got.Meta, n.Meta)
		}
	}
}
