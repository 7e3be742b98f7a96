package tree

import (
	"encoding/binary"
	"hash/crc32"
	"math"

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
	// contentSum is the checksum of path and data, kept so that a new child does not cost a pass
	// over its parent's data.
	contentSum uint32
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

func (n *Node) setData(data []byte) {
	n.Data = data
	n.contentSum = crc32.Update(crc32.ChecksumIEEE(n.Path), crc32.IEEETable, data)
}

// digester computes the share of a node in the tree's digest, as Java does.
type digester struct{ scratch [64]byte }

func (g *digester) of(n *Node) wire.Digest {
	if isUnder(n.Path, SystemPath) {
		return 0
	}
	b := wire.AppendLong(wire.AppendLong(wire.AppendLong(g.scratch[:4], n.Czxid), n.Mzxid), n.Pzxid)
	b = wire.AppendLong(wire.AppendLong(b, n.Ctime), n.Mtime)
	b = wire.AppendLong(wire.AppendInt(wire.AppendInt(wire.AppendInt(b, n.Version), n.Cversion), n.Aversion), n.Owner)
	// Go uses the CPU's CRC instructions only from 64 bytes on, and these fields have 60. So put four zero bytes
	// in front, which leave a zero CRC register unchanged. XORing contentSum's register into the next four bytes
	// then gives the same result as continuing from contentSum.
	binary.LittleEndian.PutUint32(b[4:], binary.LittleEndian.Uint32(b[4:])^^n.contentSum)
	return wire.Digest(crc32.Update(math.MaxUint32, crc32.IEEETable, b))
}
