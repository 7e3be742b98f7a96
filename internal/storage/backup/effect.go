package backup

import (
	"bytes"

	"github.com/troupe/troupe/internal/state/tree"
)

// Effect is what a restore does to the nodes. It leaves out the membership's node, which stays as it is.
type Effect struct {
	Created int `json:"created"`
	Deleted int `json:"deleted"`
	// Changed counts the nodes that get other data or another ACL.
	Changed int `json:"changed"`
}

// EffectOf compares the current tree with the one that is to replace it.
func EffectOf(current, restored *tree.View) (e Effect) {
	var now tree.Node
	for n := range restored.Nodes() {
		switch {
		case !current.Get(n.Path, &now):
			e.Created++
		case string(n.Path) == tree.ConfigPath:
		case !sameData(n.Data, now.Data) || !bytes.Equal(restored.ACL(n.ACL).Raw(), current.ACL(now.ACL).Raw()):
			e.Changed++
		}
	}
	e.Deleted = current.NodeCount() - (restored.NodeCount() - e.Created)
	return e
}

// sameData tells null from empty, as clients do.
func sameData(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }
