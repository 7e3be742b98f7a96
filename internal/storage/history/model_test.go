package history_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/history"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// state is the live tree after one transaction.
type state struct {
	txn  wire.Txn
	view *tree.View
	// events are those that watches would get, such as "created /a".
	events []string
}

// member drives a store through the life of an ensemble's member, and remembers the true history.
type member struct {
	t       *testing.T
	random  *rand.Rand
	disk    *simdisk.Disk
	options store.Options
	store   *store.Store
	// scheduled is the store's work that has a delay.
	scheduled []func()
	// states is the leader's history. The first is the empty tree.
	states []state
	// committed indexes states.
	committed int
	epoch     wire.Epoch
	now       wire.Millis
	// missed has the zxids that were never in this member's log, or that it has lost.
	missed map[wire.Zxid]bool
	// recorded has some zxids that the log has durably recorded as committed.
	recorded map[wire.Zxid]bool
}

const dataDir = "/data"

func newMember(t *testing.T, seed uint64, configure func(*store.Options)) *member {
	m := &member{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), disk: simdisk.New(seed),
		states: []state{{view: tree.New()}}, epoch: 1, now: 1_700_000_000_000, missed: map[wire.Zxid]bool{}, recorded: map[wire.Zxid]bool{},
	}
	m.options = store.Options{
		DataDir: dataDir, LogDir: dataDir, SegmentBytes: 2048, Heal: true,
		Go: func(work func()) { work() }, After: func(_ time.Duration, work func()) { m.scheduled = append(m.scheduled, work) },
		Now: func() time.Time { return time.UnixMilli(int64(m.now)) },
	}
	configure(&m.options)
	m.open()
	check(t, m.store.SaveRecord(identity.Record{Ensemble: identity.Ensemble{Label: identity.Label{ID: 7}}}))
	return m
}

// open starts the store, and returns where its log ends.
func (m *member) open() wire.Zxid {
	m.options.FS = m.disk
	m.scheduled = nil
	var found store.State
	var err error
	m.store, found, err = store.Open(m.options)
	check(m.t, err)
	if len(found.Log) == 0 {
		return found.View.Zxid()
	}
	return found.Log[len(found.Log)-1].Last
}

func (m *member) head() state { return m.states[len(m.states)-1] }

func (m *member) index(z wire.Zxid) int {
	return slices.IndexFunc(m.states, func(s state) bool { return s.view.Zxid() == z })
}

var paths = []string{"/a", "/a/b", "/a/b/c", "/a/bb", "/a/d", "/ab", "/e"}

func (m *member) write() (wire.Op, []byte) {
	body := wire.AppendString(nil, paths[m.random.IntN(len(paths))])
	data := [][]byte{nil, {}, fmt.Append(nil, m.now), []byte("/a/b TRPC")}[m.random.IntN(4)]
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll - wire.Perms(m.random.IntN(3)), Identity: wire.Anyone()}})
	switch m.random.IntN(8) {
	case 0, 1, 2:
		return wire.OpCreate2, wire.AppendInt(append(wire.AppendBuffer(body, data), acl...), m.random.IntN(3)/2)
	case 3:
		return wire.OpCreateContainer, wire.AppendInt(append(wire.AppendBuffer(body, data), acl...), 4)
	case 4:
		return wire.OpSetData, wire.AppendInt(wire.AppendBuffer(body, data), wire.AnyVersion)
	case 5:
		return wire.OpDelete, wire.AppendInt(body, wire.AnyVersion)
	}
	if m.random.IntN(2) == 0 {
		return wire.OpSetData, wire.AppendInt(wire.AppendBuffer(body, data), wire.AnyVersion)
	}
	return wire.OpSetACL, wire.AppendInt(append(body, acl...), wire.AnyVersion)
}

func (m *member) request() (r tree.Request) {
	r.Session = wire.SessionID(1 + m.random.IntN(3))
	switch n := m.random.IntN(20); {
	case !m.head().view.HasSession(r.Session):
		r.Op, r.Body = wire.OpCreateSession, wire.AppendInt(nil, 1000)
	case n == 0:
		r.Op = wire.OpCloseSession
	case n == 1:
		sweep := m.head().view.BeginSweep()
		if due := sweep.Advance(m.head().view, tree.SweepStep{Now: m.now, MaxNeverUsed: 1, MostVisits: 1000, MostDue: 1}); len(due) > 0 {
			return tree.Request{Op: wire.OpDeleteContainer, Body: due[0]}
		}
		r.Op, r.Body = m.write()
	case n < 6:
		r.Op = wire.OpMulti
		for range 1 + m.random.IntN(3) {
			if op, body := m.write(); op != wire.OpSetACL {
				r.Body = append(wire.AppendMultiPart(r.Body, op), body...)
			}
		}
		r.Body = wire.AppendMultiEnd(r.Body)
	default:
		r.Op, r.Body = m.write()
	}
	return r
}

// propose has the leader make one more transaction.
func (m *member) propose() wire.Txn {
	m.now += wire.Millis(m.random.IntN(3)) * 500
	r := m.request()
	r.Zxid, r.Time = max(m.head().view.Zxid(), m.epoch.Start())+1, m.now
	draft := m.head().view.Edit()
	var outcome tree.Outcome
	txn := wire.Txn(draft.Prepare(nil, &r, &tree.Rules{SkipACL: true, MaxTxnBytes: 1 << 20}, &outcome))
	if txn.Op() == wire.OpCloseSession && m.random.IntN(2) == 0 {
		txn = txn[:wire.TxnHeaderBytes] // As ZooKeeper 3.4 logs it.
	}
	if txn.Op() == wire.OpMulti && len(outcome.Changes) == 0 {
		// ZooKeeper logs the parts that came before the one that failed.
		undone := wire.Mutation{Op: wire.OpSetData, Path: []byte("/a"), Data: []byte("undone")}
		failed := wire.Mutation{Op: wire.OpError, Code: wire.NoNode}
		txn = failed.AppendPart(undone.AppendPart(wire.AppendInt(r.Append(nil, wire.OpMulti), 2)))
	}
	next := state{txn: txn, view: draft.Freeze()}
	for _, change := range outcome.Changes {
		if kind, has := map[wire.EventType]history.Kind{wire.NodeCreated: history.Created, wire.NodeDataChanged: history.DataSet, wire.NodeDeleted: history.Deleted}[change.Type]; has {
			next.events = append(next.events, fmt.Sprint(kind, " ", string(change.Path)))
		}
	}
	if txn.Op() == wire.OpSetACL {
		d := wire.NewDecoder(r.Body)
		next.events = []string{fmt.Sprint(history.ACLSet, " ", d.Text())}
	}
	m.states = append(m.states, next)
	return txn
}

func (m *member) append() {
	var batch wire.Batch
	for range 1 + m.random.IntN(4) {
		batch.Add(m.propose())
	}
	m.committed = max(m.committed, len(m.states)-1-m.random.IntN(9))
	check(m.t, m.store.Append(batch, m.states[m.committed].view.Zxid()))
	if z := m.states[m.committed].view.Zxid(); z != 0 && !m.missed[z] && m.random.IntN(3) == 0 {
		check(m.t, m.store.Sync())
		m.recorded[z] = true
	}
}

// truncate is a new leader that lacks some of what is not committed.
func (m *member) truncate() {
	m.states = m.states[:m.committed+1+m.random.IntN(len(m.states)-m.committed)]
	m.epoch++
	check(m.t, m.store.Truncate(m.head().view.Zxid()))
}

// takeSnap is a catch-up by SNAP, from a leader that lacks what was not committed.
func (m *member) takeSnap() {
	m.states = m.states[:m.committed+1]
	m.epoch++
	if m.random.IntN(3) == 0 {
		m.takeSnapThatIsUndone()
	}
	for range 1 + m.random.IntN(5) {
		m.missed[m.propose().Zxid()] = true
	}
	m.committed = len(m.states) - 1
	check(m.t, m.store.Install(m.head().view))
}

func (m *member) takeSnapThatIsUndone() {
	m.propose()
	check(m.t, m.store.Install(m.head().view))
	m.states = m.states[:m.committed+1]
	m.epoch++
}

func (m *member) snapshot() {
	check(m.t, m.store.Sync())
	m.store.Snapshot(m.states[m.committed].view)
}

// restart ends the process in one of three ways. The member then gets by DIFF what it has lost.
func (m *member) restart() {
	switch m.random.IntN(3) {
	case 0:
		check(m.t, m.store.Close())
	case 1:
		m.disk = m.disk.Kill()
	default:
		m.disk = m.disk.PowerCut()
	}
	var lost wire.Batch
	for _, s := range m.states[m.index(m.open())+1:] {
		lost.Add(s.txn)
	}
	if !lost.Empty() {
		check(m.t, m.store.Append(lost, 0))
	}
}

// heal is a start that sets the files aside.
func (m *member) heal() {
	check(m.t, m.store.Close())
	marker, err := m.disk.Create(dataDir + "/troupe/damaged")
	check(m.t, err)
	check(m.t, marker.Close())
	m.open()
	m.takeSnap()
}

func (m *member) step() {
	switch n := m.random.IntN(100); {
	case n < 55:
		m.append()
	case n < 58:
		m.tick()
	case n < 75:
		check(m.t, m.store.Sync())
	case n < 82:
		m.truncate()
	case n < 92:
		m.snapshot()
	case n < 96:
		m.restart()
	case n < 99:
		m.takeSnap()
	default:
		m.heal()
	}
}

// openHistory reads the files as those of a running member, or else of a stopped one.
func (m *member) openHistory(isRunning bool) *history.History {
	m.t.Helper()
	source := history.Source{FS: m.disk, DataDir: dataDir}
	if isRunning {
		check(m.t, m.store.Sync())
		source.Pin = history.Pin{End: m.store.SyncedEnd(), UpToDate: true, Committed: m.states[m.committed].view.Zxid()}
	}
	h, err := history.Open(m.t.Context(), source)
	check(m.t, err)
	return h
}

func describeTree(v *tree.View) string {
	var text strings.Builder
	fmt.Fprintln(&text, v.Zxid(), v.Digest())
	for id, timeout := range v.Sessions() {
		fmt.Fprintln(&text, id, timeout)
	}
	for n := range v.Nodes() {
		fmt.Fprintf(&text, "%s %v %v\n", n.Path, n.Stat(), nodeOf(v, string(n.Path)))
	}
	return text.String()
}

func nodeOf(v *tree.View, path string) string {
	var n tree.Node
	if !v.Get([]byte(path), &n) {
		return describeNode(history.Node{})
	}
	return describeNode(history.Node{Data: bytes.Clone(n.Data), ACL: v.ACL(n.ACL).Raw(), Version: n.Version, Aversion: n.Aversion})
}

func describeNode(n history.Node) string {
	return fmt.Sprintf("%q null=%t %x %d %d", n.Data, n.Data == nil, n.ACL, n.Version, n.Aversion)
}
