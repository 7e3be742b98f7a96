package dashboard

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/security/access"
	"github.com/troupe/troupe/internal/state/query"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\ngot  %+v\nwant %+v", got, want)
	}
}

// treeOf makes nodes that hold their own paths. Only the owner may read those whose names start with "locked".
func treeOf(t *testing.T, zxid wire.Zxid, paths ...string) *tree.View {
	t.Helper()
	d := tree.Blank()
	for _, path := range append([]string{""}, paths...) {
		acl := wire.RawACLs(wire.OpenACLs)
		if strings.HasPrefix(path[strings.LastIndexByte(path, '/')+1:], "locked") {
			acl = wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll, Identity: owner().Identities[0]}})
		}
		check(t, d.LoadNode([]byte(path), []byte(path), acl, tree.Meta{}))
	}
	d.SetZxid(zxid)
	return d.Freeze()
}

func owner() access.Caller {
	return access.Caller{Caller: query.Caller{Identities: []wire.Identity{{Scheme: "digest", ID: "owner:hash"}}}}
}

func TestLocateNamesOnlyWhatListingsReach(t *testing.T) {
	view := treeOf(t, 1, "/a", "/a/locked", "/a/locked/open", "/a/locked/open/deep")
	for path, want := range map[string]place{
		"/": {"/", false}, "/a": {"/a", false}, "/a/locked": {"/a/locked", false},
		"/a/locked/open": {"/a/locked", true}, "/a/locked/open/deep": {"/a/locked", true}, "/a/locked/absent": {"/a/locked", true},
		"/a/absent": {"/a", true}, "/absent/x": {"/", true}, "/a/": {"/a", true}, "/a//": {"/a", true}, "//": {"/", true},
		"a": {"/", true}, "a/locked": {"/", true}, "/a\x00locked": {"/", true}, "": {},
	} {
		if got := newLens(view, access.Caller{}).locate(path); got != want {
			t.Errorf("%q: got %+v, want %+v", path, got, want)
		}
	}
	same(t, newLens(view, owner()).locate("/a/locked/open/deep"), place{Path: "/a/locked/open/deep"})
}

func TestSizesCountWhatTheCallerMayRead(t *testing.T) {
	view := treeOf(t, 1, "/a", "/a/x", "/a/y", "/locked", "/locked/b", "/locked/b/c")
	w := newWalk(newLens(view, access.Caller{}))
	root, a := subtree{"/", 5, 10, 2, 15}, subtree{"/a", 3, 10, 2, 10}
	same(t, w.unlisted, 2)
	same(t, w.byNodes.best, []subtree{root, a})
	same(t, w.byBytes.best, []subtree{root, a, {"/a/x", 1, 4, 0, 0}, {"/a/y", 1, 4, 0, 0}})

	w = newWalk(newLens(view, owner()))
	same(t, w.unlisted, 0)
	same(t, w.byNodes.best, []subtree{{"/", 7, 37, 2, 15}, a, {"/locked", 3, 27, 1, 5}, {"/locked/b", 2, 20, 1, 5}})
}

func TestAWalkIsReusedOnlyForItsCallerAndIsFilteredAnew(t *testing.T) {
	var d Dashboard
	before, after := treeOf(t, 1, "/a", "/a/b", "/a/b/c"), treeOf(t, 2, "/a")
	first := d.walkFor(newLens(before, access.Caller{}))
	if d.walkFor(newLens(before, owner())) == first || d.walkFor(newLens(before, access.Caller{})) != first {
		t.Fatal("walks are not kept by caller")
	}
	first.took = time.Hour
	answer, err := d.answerSizes(nil, newLens(after, access.Caller{}))
	check(t, err)
	same(t, answer.(sizesAnswer).ByNodes, first.byNodes.best[:2])
	first.took = 0
	if d.walkFor(newLens(after, access.Caller{})) == first {
		t.Error("an old walk of another view was reused")
	}
}

func TestAnOldWalkLosesTheNodesThatWereLockedSince(t *testing.T) {
	walked := []subtree{{Path: "/a"}, {Path: "/locked"}, {Path: "/locked/b"}}
	now := newLens(treeOf(t, 1, "/a", "/locked", "/locked/b"), access.Caller{})
	same(t, now.stillListed(walked), walked[:1])
}

func TestAMillionChildren(t *testing.T) {
	const children = 1_000_000
	name := func(i int) string { return fmt.Sprintf("n%010d", i) }
	var run tree.Run
	check(t, run.Add(&tree.Node{Meta: tree.Meta{Children: 1}}))
	parent := tree.Node{Path: []byte("/q"), Meta: tree.Meta{Children: children}}
	check(t, run.Add(&parent))
	for i := range children {
		check(t, run.Add(&tree.Node{Path: []byte("/q/" + name(i)), Data: []byte("ab"), Meta: tree.Meta{Czxid: wire.Zxid(children - i)}}))
	}
	view, err := tree.Assemble(1, nil, nil, []*tree.Run{&run})
	check(t, err)
	l := newLens(view, access.Caller{})

	for _, c := range []struct {
		query       string
		first, step int
	}{
		{"", 0, 1}, {"from=0/n0000999900", 999_900, 1}, {"order=sequence", 0, 1},
		{"order=sequence&from=500000/", 500_000, 1}, {"order=oldest", children - 1, -1}, {"order=newest&filter=N0000765", 765_000, 1},
	} {
		q := queryOf(t, c.query)
		began := time.Now()
		var page []child
		allocations := testing.AllocsPerRun(1, func() { page, _, err = l.page(t.Context(), &parent, q) })
		t.Logf("%q took %v", c.query, time.Since(began)/2)
		check(t, err)
		same(t, len(page), childrenPerPage)
		for i, got := range page {
			same(t, got, child{Name: name(c.first + i*c.step), Bytes: 2})
		}
		if allocations > 10*childrenPerPage {
			t.Errorf("%q takes %v allocations", c.query, allocations)
		}
	}
	gone, leave := context.WithCancel(t.Context())
	leave()
	_, _, err = l.page(gone, &parent, queryOf(t, "filter=absent"))
	same(t, err, context.Canceled)

	w := newWalk(l)
	t.Log("the walk took", w.took)
	names, _ := view.AppendChildren(nil, nil, &parent, math.MaxInt)
	same(t, w.byList.best[0], subtree{"/q", children + 1, 2 * children, children, len(names)})
	same(t, len(w.byBytes.best), largestShown)
}
