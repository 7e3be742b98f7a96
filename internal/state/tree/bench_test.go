package tree_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// txnsPerBatch is about the size of a loaded leader's batch. Each batch copies the pages that it changes.
const txnsPerBatch = 128

func benchmarkTree(b *testing.B, data string) (l *leader, paths [][]byte) {
	l = newLeader()
	for i := range 1000 {
		paths = append(paths, fmt.Appendf(nil, "/key%04d", i))
		l.create(string(paths[i]), data, wire.Persistent)
	}
	b.ReportAllocs()
	return l, paths
}

var hundredBytes = strings.Repeat("x", 100)

func BenchmarkGet(b *testing.B) {
	l, paths := benchmarkTree(b, hundredBytes)
	view := l.Freeze()
	var n tree.Node
	for i := 0; b.Loop(); i++ {
		view.Get(paths[i*13%1000], &n)
	}
}

func (l *leader) prepare(txn []byte, op wire.Op, body []byte) []byte {
	r := tree.Request{TxnHeader: wire.TxnHeader{Zxid: l.Zxid() + 1, Time: 1 << 40}, Op: op, Body: body}
	txn = l.Prepare(txn, &r, &l.rules, nil)
	if r.Zxid%txnsPerBatch == 0 {
		l.Freeze()
	}
	return txn
}

func BenchmarkPrepareSetData(b *testing.B) {
	l, paths := benchmarkTree(b, hundredBytes)
	var bodies [][]byte
	for _, path := range paths {
		bodies = append(bodies, setBody(string(path), []byte(hundredBytes)))
	}
	var txn []byte
	for i := 0; b.Loop(); i++ {
		txn = l.prepare(txn[:0], wire.OpSetData, bodies[i*7%1000])
	}
}

func createBodies(parents [][]byte, count int) (bodies [][]byte) {
	for i := range count {
		path := fmt.Sprintf("%s/entry-%010d", parents[i%len(parents)], i)
		bodies = append(bodies, createBody(path, []byte(hundredBytes), []byte(wire.OpenACLs), wire.Persistent))
	}
	return bodies
}

func BenchmarkPrepareCreate(b *testing.B) {
	l, parents := benchmarkTree(b, "")
	bodies := createBodies(parents, b.N)
	var txn []byte
	b.ResetTimer()
	for _, body := range bodies {
		txn = l.prepare(txn[:0], wire.OpCreate, body)
	}
}

// BenchmarkReplayCreate is recovery, which makes no view on the way.
func BenchmarkReplayCreate(b *testing.B) {
	l, parents := benchmarkTree(b, "")
	draft := l.Freeze().Edit()
	txns := createBodies(parents, b.N)
	for i, body := range txns {
		txns[i] = l.prepare(nil, wire.OpCreate, body)
	}
	b.ResetTimer()
	for _, txn := range txns {
		if err := draft.Apply(txn, nil); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkAppendChildren(b *testing.B) {
	l, parents := benchmarkTree(b, "")
	for _, body := range createBodies(parents[:1], 100) {
		l.prepare(nil, wire.OpCreate, body)
	}
	view := l.Freeze()
	var n tree.Node
	var names []byte
	view.Get(parents[0], &n)
	for b.Loop() {
		names, _ = view.AppendChildren(names[:0], nil, &n, math.MaxInt)
	}
}

// scatteredMultis returns a tree of 50,000 long paths, and multis that each create two nodes, set one and delete two.
func scatteredMultis(count int) (l *leader, bodies [][]byte) {
	const parents, children, lag = 500, 100, 1000
	l = newLeader()
	l.rules.EnforceQuota = false
	parent := func(i int) string { return fmt.Sprintf("/%s%d", strings.Repeat("p", 90), i%parents) }
	key := func(i int) string { return fmt.Sprintf("%s/k%d", parent(i/children), i) }
	made := func(i int) string { return fmt.Sprintf("%s/b%d", parent(int(uint32(i)*0x9e3779b9>>8)), i) }
	for i := range parents * children {
		if i%children == 0 {
			l.create(parent(i/children), "", wire.Persistent)
		}
		l.create(key(i), hundredBytes, wire.Persistent)
	}
	for i := range count {
		var body []byte
		for j := 2 * i; j < 2*i+2; j++ {
			body = append(wire.AppendMultiPart(body, wire.OpCreate), createBody(made(j), []byte(hundredBytes), []byte(wire.OpenACLs), wire.Persistent)...)
			if j >= lag {
				body = wire.AppendInt(wire.AppendString(wire.AppendMultiPart(body, wire.OpDelete), made(j-lag)), wire.AnyVersion)
			}
		}
		body = append(wire.AppendMultiPart(body, wire.OpSetData), setBody(key(i*7919%(parents*children)), []byte(hundredBytes))...)
		bodies = append(bodies, wire.AppendMultiEnd(body))
	}
	return l, bodies
}

func BenchmarkPrepareMulti(b *testing.B) {
	l, bodies := scatteredMultis(b.N)
	var txn []byte
	b.ReportAllocs()
	b.ResetTimer()
	for _, body := range bodies {
		txn = l.prepare(txn[:0], wire.OpMulti, body)
	}
}

func BenchmarkApplyMulti(b *testing.B) {
	l, txns := scatteredMultis(b.N)
	draft := l.Freeze().Edit()
	for i, body := range txns {
		txns[i] = l.prepare(nil, wire.OpMulti, body)
	}
	b.ReportAllocs()
	b.ResetTimer()
	for i, txn := range txns {
		if err := draft.Apply(txn, nil); err != nil {
			b.Fatal(err)
		}
		if i%txnsPerBatch == 0 {
			draft.Freeze()
		}
	}
}
