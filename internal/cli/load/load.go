// Package load writes a subtree with ordinary writes, for troupe load and troupe undelete. It never deletes a node.
// It is not offered to other programs.
//
// A Loader reads what is there, plans the writes that are still needed, and sends them in pipelined multis. If another
// client gets in between, or the connection is lost, it reads and plans again. So a load can always be repeated.
package load

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/troupe/troupe/internal/cli/dump"
	"github.com/troupe/troupe/internal/cli/remote"
	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

// Options say how to treat what is there already.
type Options struct {
	// Overwrite replaces the data and ACL of a node that differs. Otherwise such a node is kept.
	Overwrite bool
	// Above has nodes above the subtree, for those that are missing. The others are created empty and open to all.
	Above []dump.Node
	// CountersFirst moves a sequence counter past all children before they are created. That takes more writes, but
	// a client that is running then cannot take a name that is about to be loaded.
	CountersFirst bool
	LargeCounters LargeCounters
	// Progress gets a total of 0 where that is not known.
	Progress func(activity string, done, total int)
}

// Action is what a load does about one node.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	// Same is for a node that is as it should be.
	Same Action = "same"
	// Keep is for a node that differs, and is not to be overwritten.
	Keep Action = "keep"
	// Skip is for an ephemeral node, one that the servers write, and one that a client deleted during the load.
	Skip Action = "skip"
	Fail Action = "fail"
	// Blocked is for a node below one that failed.
	Blocked Action = "blocked"
)

const noParent = -1

// entry is a node to load, and what has become of it.
type entry struct {
	*dump.Node
	parent int
	// isAbove marks an ancestor of the subtree, which is only created, and never changed.
	isAbove bool
	action  Action
	// failure says why the action is Fail.
	failure string
	// isWritten says that a write of ours has taken effect, and mayBeWritten that the reply to one was lost.
	isWritten, mayBeWritten bool
	// isCreated says that our create has succeeded, and isRefused that one of our writes has failed for good.
	isCreated, isRefused bool
	// isUnlocked says that we give its ACL an extra entry, and wasUnlocked that an earlier load may have.
	isUnlocked, wasUnlocked bool
	// shield, if set, is the ACL that it gets before its data.
	shield []wire.ACL
	// isInDoubt says that a client may have deleted it after a create of ours whose reply was lost.
	isInDoubt bool
	// expected is the tally of its children at the last survey, with our writes since.
	expected tally
}

// Loader loads one subtree.
type Loader struct {
	session *remote.Session
	options Options
	// entries are in depth-first order, from the root. A node's first child follows it directly.
	entries []entry
	byPath  map[string]int
	top     int
	// identities are the session's. They are asked for when an ACL first matters.
	identities []wire.Identity
	// lostCreates has the entries of each request whose reply was lost since the last survey, in the order of sending.
	lostCreates [][]int
	// limit is the default until it is measured.
	limit           requestLimit
	isLimitMeasured bool
}

// New prepares to load one subtree, whose first node is its top.
func New(session *remote.Session, nodes []dump.Node, options Options) *Loader {
	l := &Loader{session: session, options: options, limit: defaultLimit, byPath: make(map[string]int, len(nodes))}
	for path := nodes[0].Path; path != "/"; {
		path = client.Parent(path)
		ancestor := &dump.Node{Path: path}
		if at := slices.IndexFunc(options.Above, func(n dump.Node) bool { return n.Path == path }); at >= 0 {
			ancestor = &options.Above[at]
		}
		l.entries = append(l.entries, entry{Node: ancestor, isAbove: true})
	}
	l.top = len(l.entries)
	l.entries = slices.Grow(l.entries, len(nodes))
	for i := range nodes {
		l.entries = append(l.entries, entry{Node: &nodes[i]})
	}
	slices.SortFunc(l.entries, func(a, b entry) int { return compareDepthFirst(a.Path, b.Path) })
	l.entries[0].parent = noParent
	l.byPath["/"] = 0
	for i := 1; i < len(l.entries); i++ {
		e := &l.entries[i]
		e.parent = l.byPath[client.Parent(e.Path)]
		l.byPath[e.Path] = i
	}
	return l
}

// compareDepthFirst is the byte order with a slash that comes before everything else.
func compareDepthFirst(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return int(a[i]) - int(b[i])
		}
	}
	return len(a) - len(b)
}

// maxFruitlessPasses is how many passes in a row may leave as much to do as before.
const maxFruitlessPasses = 4

// Apply carries out a plan, and plans again for as long as writes were lost or overtaken. An error means that the
// load stopped early. Nodes that the servers refused are in the report, and do not stop the others.
func (l *Loader) Apply(ctx context.Context, plan *Plan) (Report, error) {
	first := plan
	leastWrites, fruitless := math.MaxInt, 0
	for {
		p := pass{Loader: l, isNotCreated: map[int]bool{}}
		err := p.run(ctx, plan)
		if err != nil || p.setback == nil {
			return l.report(first), err
		}
		fruitless++
		if plan.writes < leastWrites {
			leastWrites, fruitless = plan.writes, 0
		}
		if fruitless == maxFruitlessPasses {
			return l.report(first), fmt.Errorf("the load gets no further: %w", p.setback)
		}
		if plan, err = l.Plan(ctx); err != nil {
			return l.report(first), err
		}
	}
}
