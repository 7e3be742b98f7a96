package access

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/state/query"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// locateByListing finds a path as a client would, one level at a time.
func locateByListing(l *Lens, path string) (reached string, below bool) {
	if path == "" || path == "/" {
		return path, false
	}
	var n tree.Node
	l.View.Get(nil, &n)
	for _, name := range strings.Split(path, "/")[1:] {
		next := reached + "/" + name
		if path[0] != '/' || name == "" || !l.MayRead(&n) || !l.View.Get([]byte(next), &n) {
			break
		}
		reached = next
	}
	return cmp.Or(reached, "/"), reached != path
}

func TestLocateAgreesWithListingFromTheRoot(t *testing.T) {
	owner := wire.Identity{Scheme: "digest", ID: "owner:hash"}
	locked := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll, Identity: owner}})
	callers := []Caller{
		{},
		{Caller: query.Caller{Identities: []wire.Identity{owner}}},
		{Caller: query.Caller{SkipACL: true}},
		{Caller: query.Caller{SkipACL: true}, Barred: errors.New("barred")},
	}
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		draft := tree.Blank()
		paths := []string{""}
		for i := 0; i < len(paths) && i < 200; i++ {
			acl := wire.RawACLs(wire.OpenACLs)
			if random.IntN(8) == 0 {
				acl = locked
			}
			if err := draft.LoadNode([]byte(paths[i]), nil, acl, tree.Meta{}); err != nil {
				t.Fatal(err)
			}
			paths = append(paths, []string{paths[i] + "/a", paths[i] + "/b"}[:1+random.IntN(2)]...)
		}
		view := draft.Freeze()
		for _, caller := range callers {
			lens := NewLens(view, caller)
			for range 200 {
				path := ""
				for range random.IntN(3) {
					path += []string{paths[random.IntN(len(paths))], "/", "a"}[max(0, random.IntN(8)-5)]
				}
				reached, below := lens.Locate(path)
				wantReached, wantBelow := locateByListing(NewLens(view, caller), path)
				if reached != wantReached || below != wantBelow {
					t.Fatalf("seed %d, %q: got %q and %t, want %q and %t", seed, path, reached, below, wantReached, wantBelow)
				}
			}
		}
	}
}
