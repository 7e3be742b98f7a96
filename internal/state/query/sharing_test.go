package query_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/troupe/troupe/internal/state/query"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

func TestSharedPiecesMakeTheSameRepliesAsCopies(t *testing.T) {
	d := tree.New().Edit()
	load := func(path string, data []byte) {
		if err := d.LoadNode([]byte(path), data, wire.RawACLs(wire.OpenACLs), tree.Meta{}); err != nil {
			t.Fatal(err)
		}
	}
	load("/long", bytes.Repeat([]byte("data"), 10_000))
	for i := range 3000 {
		load(fmt.Sprintf("/long/%050d", i), nil)
	}
	v, caller := d.Freeze(), &query.Caller{}
	whole := wire.AppendBool(wire.AppendString(nil, "/long"), false)
	var got, want []byte
	var shared wire.Insertions
	for round := range 6 {
		for _, op := range []wire.Op{wire.OpGetChildren, wire.OpGetData, wire.OpGetChildren2} {
			// Some replies do not fit, and some requests are cut short. Neither may leave a piece behind.
			mostBytes, body := 30_000+round%2<<20, whole[:len(whole)-round/5]
			var fits, wantFits bool
			got, _, fits = query.AnswerSharing(got, &shared, mostBytes, v, caller, 1, op, body)
			want, _, wantFits = query.AnswerWithin(want, mostBytes, v, caller, 1, op, body)
			if fits != wantFits || !bytes.Equal(bytes.Join(shared.Pieces(nil, got), nil), want) {
				t.Fatalf("round %d: the reply to op %d differs", round, op)
			}
		}
	}
	if shared.Bytes() < len(want)/2 {
		t.Errorf("only %d of %d bytes are shared", shared.Bytes(), len(want))
	}
}
