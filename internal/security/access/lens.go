package access

import (
	"cmp"
	"sort"
	"strings"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// Lens filters a view of the tree by one caller's permissions. Use it for one response, on one goroutine.
type Lens struct {
	View   *tree.View
	Caller Caller
	// readable remembers the verdict on each ACL, since an ip entry is parsed for every check.
	readable map[tree.ACLID]bool
	// listable remembers the verdict on each parent, so that siblings do not each check all their ancestors.
	listable map[string]bool
	// lastACL and lastClearance remember the latest verdict of Under, since a node's ACL seldom changes.
	lastACL       wire.RawACLs
	lastClearance Clearance
}

// NewLens returns a Lens. view may be nil if no method will be called.
func NewLens(view *tree.View, caller Caller) *Lens {
	return &Lens{View: view, Caller: caller, readable: map[tree.ACLID]bool{}, listable: map[string]bool{}}
}

// MayRead reports whether the caller could read a node and list its children, if it knew the path.
func (l *Lens) MayRead(n *tree.Node) bool {
	may, known := l.readable[n.ACL]
	if !known {
		may = l.Caller.isAdmitted() && l.Caller.May(wire.PermRead, l.View.ACL(n.ACL))
		l.readable[n.ACL] = may
	}
	return may
}

// MayName reports whether the caller may learn a path, that is, could list every node above it. The path may be
// any text that a client has watched. The node need not exist, but its parent must, since a missing parent has no
// ACL to check.
func (l *Lens) MayName(path string) bool {
	switch {
	case l.Caller.isUnrestricted():
		return true
	case path == "" || path == "/":
		return l.Caller.isAdmitted()
	case path[0] != '/' || strings.HasPrefix(path, "//"):
		return false
	}
	return l.mayList(path[:strings.LastIndexByte(path, '/')])
}

// mayList reports whether the caller could list path and all its ancestors. The root is "". It stops at a missing
// node, so a made-up path costs one look-up.
func (l *Lens) mayList(path string) bool {
	may, known := l.listable[path]
	if !known {
		var n tree.Node
		may = l.View.Get([]byte(path), &n) && l.MayRead(&n) && l.MayName(path)
		l.listable[path] = may
	}
	return may
}

// Locate returns the deepest node on the way to path that the caller could find by listing from the root, and
// whether path lies below it. Unlike MayName it stops before a missing node, except for the super user.
func (l *Lens) Locate(path string) (reached string, below bool) {
	if path == "" || path == "/" || l.Caller.IsSuper() && tree.ValidPath([]byte(path)) {
		return path, false
	}
	steps := stepsTo(path)
	// A search, since a walk would cost every path in a deep folder a look-up for each ancestor.
	listable := sort.Search(len(steps), func(i int) bool { return !l.mayList(steps[i]) })
	// The first node that cannot be listed still shows in the listing of its parent.
	var n tree.Node
	if listable < len(steps) && l.View.Get([]byte(steps[listable]), &n) {
		reached = steps[listable]
	} else if listable > 0 {
		reached = steps[listable-1]
	}
	return cmp.Or(reached, "/"), reached != path
}

// stepsTo returns the root as "", and each longer path on the way to path, up to the first empty name.
func stepsTo(path string) []string {
	steps := []string{""}
	names, isAbsolute := strings.CutPrefix(path, "/")
	if !isAbsolute {
		return steps
	}
	length := 0
	for name := range strings.SplitSeq(names, "/") {
		if name == "" {
			break
		}
		length += len("/") + len(name)
		steps = append(steps, path[:length])
	}
	return steps
}
