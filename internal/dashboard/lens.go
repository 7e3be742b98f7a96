package dashboard

import (
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/auth"
	"github.com/troupe/troupe/internal/query"
	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
)

// lens is a view as one caller may see it. It lasts for one request.
type lens struct {
	view   *tree.View
	caller query.Caller
	// readable remembers the verdict on each list, since an ip entry is parsed for every check.
	readable map[tree.ACLID]bool
}

func newLens(view *tree.View, caller query.Caller) *lens {
	return &lens{view, caller, map[tree.ACLID]bool{}}
}

func (l *lens) mayRead(n *tree.Node) bool {
	may, known := l.readable[n.ACL]
	if !known {
		may = l.caller.May(wire.PermRead, l.view.ACL(n.ACL))
		l.readable[n.ACL] = may
	}
	return may
}

func (l *lens) isSuper() bool {
	return slices.ContainsFunc(l.caller.Identities, func(id wire.Identity) bool { return id.Scheme == auth.SchemeSuper })
}

// place is a path, or somewhere below it.
type place struct {
	Path  string `json:"path"`
	Below bool   `json:"below,omitempty"`
}

// locate goes towards a path as far as listings from the root would take the caller. A node that is
// gone, or never was, is not named either: nothing says who could have listed it. The super user could.
func (l *lens) locate(path string) place {
	var n tree.Node
	whole, reached := []byte(path), 0
	if l.isSuper() && tree.ValidPath(whole) {
		return place{Path: path}
	}
	l.view.Get(nil, &n)
	for path != "/" && reached < len(path) {
		name, _, _ := strings.Cut(path[reached+1:], "/")
		end := reached + 1 + len(name)
		if path[reached] != '/' || name == "" || !l.mayRead(&n) || !l.view.Get(whole[:end], &n) {
			return place{shown(whole[:reached]), true}
		}
		reached = end
	}
	return place{Path: path}
}

// shown spells the root as clients do.
func shown(path []byte) string {
	if len(path) == 0 {
		return "/"
	}
	return string(path)
}
