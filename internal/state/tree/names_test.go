package tree_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

func TestAListIsTheSameHoweverOftenItIsRead(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	l := newLeader()
	parents := []string{"/a", "/b", "/b/c"}
	for _, parent := range parents {
		l.create(parent, "", wire.Persistent)
	}
	for round := range 40 {
		for range 1 + 2000/(1+round*round) {
			path := fmt.Sprint(parents[random.IntN(3)], "/", strings.Repeat("n", random.IntN(20)), random.IntN(300))
			if _, o := l.do(1, wire.OpDelete, wire.AppendInt(wire.AppendString(nil, path), wire.AnyVersion)); o.Code != wire.OK {
				l.create(path, hundredBytes, wire.Persistent)
			}
		}
		view := &l.View
		if round%3 == 0 {
			view = l.Freeze()
		}
		for _, parent := range parents {
			var n, child tree.Node
			var want []byte
			view.Get([]byte(parent), &n)
			for cursor := view.FirstChild(&n); view.NextChild(&cursor, &child); {
				want = wire.AppendString(want, child.Path[len(parent)+1:])
			}
			for range 5 {
				pieceBytes := 1 << random.IntN(16)
				got, rest := view.AppendChildren(nil, nil, &n, pieceBytes)
				for !rest.Ended() {
					got, _ = view.AppendListing(got, &rest, len(got)+pieceBytes)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("round %d: %s in pieces of %d is\n%q, want\n%q", round, parent, pieceBytes, got, want)
				}
			}
		}
	}
}
