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
	var stat wire.Stat
	n.fillStat(&stat)
	return stat.Append(b)
}

// Stat returns what clients see.
func (n *Node) Stat() (stat wire.Stat) {
	n.fillStat(&stat)
	return stat
}

func (n *Node) fillStat(s *wire.Stat) {
	s.Czxid, s.Mzxid, s.Pzxid = n.Czxid, n.Mzxid, n.Pzxid
	s.Ctime, s.Mtime = n.Ctime, n.Mtime
	s.Version, s.Cversion, s.Aversion = n.Version, 2*n.Cversion-n.Children, n.Aversion
	s.EphemeralOwner, s.DataLength, s.NumChildren = n.session, int32(len(n.Data)), n.Children
}
