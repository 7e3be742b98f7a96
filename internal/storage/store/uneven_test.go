package store_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
)

// A snapshot is loaded by other code than a write runs. The digest and a scan do not show whether its nodes can be looked up.
func TestATreeOfUnevenNodesTakesItsLogAfterARestart(t *testing.T) {
	o, random := options(simdisk.New(1)), rand.New(rand.NewPCG(1, 1))
	s, state := open(t, o)
	draft := state.View.Edit()
	want := map[string][]byte{}
	write := func(op wire.Op, path string, data, rest []byte) {
		body := append(wire.AppendBuffer(wire.AppendString(nil, path), data), rest...)
		request := tree.Request{TxnHeader: wire.TxnHeader{Session: 1, Zxid: draft.Zxid() + 1}, Op: op, Body: body}
		var batch wire.Batch
		batch.Add(draft.Prepare(nil, &request, &tree.Rules{MaxTxnBytes: 1 << 20}, nil))
		check(t, s.Append(batch, batch.Last))
		want[path] = data
	}
	var paths []string
	add := func(path string, dataBytes int) {
		paths = append(paths, path)
		write(wire.OpCreate, path, make([]byte, dataBytes), wire.AppendInt([]byte(wire.OpenACLs), wire.Persistent))
	}
	for service := range 500 {
		parent := fmt.Sprintf("/service-%03d", service)
		add(parent, 0)
		for i := range random.IntN(21) {
			add(fmt.Sprintf("%s/flag-%02d", parent, i), 0)
		}
		for i := range random.IntN(21) {
			add(fmt.Sprintf("%s/instance-%02d", parent, i), 400+random.IntN(120))
		}
	}
	check(t, s.Sync())
	s.Snapshot(draft.Freeze())
	for _, path := range paths {
		write(wire.OpSetData, path, []byte(path), wire.AppendInt(nil, wire.AnyVersion))
	}
	check(t, s.Close())

	_, state = open(t, o)
	for _, path := range paths {
		var n tree.Node
		if found := state.View.Get([]byte(path), &n); !found || !bytes.Equal(n.Data, want[path]) {
			t.Fatalf("%s is found: %t, with %.20q", path, found, n.Data)
		}
	}
}
