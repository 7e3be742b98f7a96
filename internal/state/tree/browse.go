package tree

import (
	"bytes"
	"iter"
	"slices"

	"github.com/troupe/troupe/internal/wire"
)

// DataBytes returns the length of all paths and data together. The root's path is empty.
func (v *View) DataBytes() int64 { return v.dataBytes }

// ChildrenFrom yields the children of n whose names are not below from, in byte order. It reuses the node.
func (v *View) ChildrenFrom(n *Node, from []byte) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		var child Node
		prefix := slices.Concat(n.Path, []byte{keySeparator})
		v.nodes.ascend(slices.Concat(prefix, from), func(key, value []byte) bool {
			if !bytes.HasPrefix(key, prefix) {
				return false
			}
			child.Path = keyToPath(key)
			v.unpack(value, &child)
			return yield(&child)
		})
	}
}

// Name returns the last part of the node's path.
func (n *Node) Name() []byte { return n.Path[bytes.LastIndexByte(n.Path, '/')+1:] }

// Session returns the session that the node ends with, or 0.
func (n *Node) Session() wire.SessionID { return n.session }
