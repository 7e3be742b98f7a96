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

// digester computes the share of a node in the tree's digest, as Java does.
//
// Go uses the CPU's CRC instructions only from 64 bytes on, and only for whole blocks of 16. So short input gets zero bytes in
// front, which leave a zero CRC register unchanged. XORing a register into the next four bytes then gives the same result as
// starting from it.
type digester struct{ scratch [512]byte }

const leastFastBytes, fastBlockBytes = 64, 16

// continued returns crc32.Update(from, padded[at:]). The bytes before at must be zero, and at least four must follow.
func continued(from uint32, padded []byte, at int) uint32 {
	binary.LittleEndian.PutUint32(padded[at:], binary.LittleEndian.Uint32(padded[at:])^^from)
	return crc32.Update(math.MaxUint32, crc32.IEEETable, padded)
}

func (g *digester) setData(n *Node, data []byte) {
	n.Data = data
	size := len(n.Path) + len(data)
	if size < fastBlockBytes || size > len(g.scratch) {
		n.contentSum = crc32.Update(crc32.ChecksumIEEE(n.Path), crc32.IEEETable, data)
		return
	}
	zeros := max(leastFastBytes-size, -size&(fastBlockBytes-1))
	clear(g.scratch[:leastFastBytes])
	n.contentSum = continued(0, append(append(g.scratch[:zeros], n.Path...), data...), zeros)
}

func (g *digester) of(n *Node) wire.Digest {
	if isUnder(n.Path, SystemPath) {
		return 0
	}
	const zeros = 4 // The fields have 60 bytes.
	clear(g.scratch[:zeros])
	b := wire.AppendLong(wire.AppendLong(wire.AppendLong(g.scratch[:zeros], n.Czxid), n.Mzxid), n.Pzxid)
	b = wire.AppendLong(wire.AppendLong(b, n.Ctime), n.Mtime)
	b = wire.AppendLong(wire.AppendInt(wire.AppendInt(wire.AppendInt(b, n.Version), n.Cversion), n.Aversion), n.Owner)
	return wire.Digest(continued(n.contentSum, b, zeros))
}
