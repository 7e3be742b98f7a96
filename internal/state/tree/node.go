package tree

import (
	"github.com/troupe/troupe/internal/wire"
)

// Meta is all that is stored about a node besides its path and data.
type Meta struct {
	Czxid, Mzxid, Pzxid wire.Zxid
	Ctime, Mtime        wire.Millis
	// Cversion counts only the creations of children. Clients are shown deletions too.
	Version, Cversion, Aversion, Children int32
	Owner                                 Owner
	ACL                                   ACLID
}

// Node is one znode. Path and Data belong to the tree and must not be changed.
type Node struct {
	// Path is empty for the root.
	Path []byte
	// Data is nil for null, which clients can tell from empty.
	Data []byte
	Meta
	// session is the one that the node ends with, or 0. It is not stored, but worked out from Owner.
	session wire.SessionID
	// checksum is its share in the tree's digest, kept so that a new child does not cost a pass over its parent's data.
	checksum uint32
}

// AppendStat appends the Stat that clients see.
func (n *Node) AppendStat(b []byte) []byte {
	stat := n.Stat()
	return stat.Append(b)
}

// Stat returns what clients see.
func (n *Node) Stat() wire.Stat {
	return wire.Stat{
		Czxid: n.Czxid, Mzxid: n.Mzxid, Pzxid: n.Pzxid, Ctime: n.Ctime, Mtime: n.Mtime,
		Version: n.Version, Cversion: 2*n.Cversion - n.Children, Aversion: n.Aversion,
		EphemeralOwner: n.session, DataLength: int32(len(n.Data)), NumChildren: n.Children,
	}
}
