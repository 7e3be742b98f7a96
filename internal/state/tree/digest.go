package tree

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/troupe/troupe/internal/wire"
)

// digester computes the checksum of a node as Java does: the CRC-32 of its path, its data and its fields, or 0 below /zookeeper.
//
// Go uses the CPU's CRC instructions only from 64 bytes on, and only for whole blocks of 16. So the input gets zero bytes in
// front, which leave a zero CRC register unchanged. XORing a register into the next four bytes then gives the same result as
// starting from it.
type digester struct{ scratch [512]byte }

const digestedFieldBytes, crcBlockBytes = 60, 16

func putFields(to *[digestedFieldBytes]byte, m *Meta) {
	be := binary.BigEndian
	be.PutUint64(to[0:], uint64(m.Czxid))
	be.PutUint64(to[8:], uint64(m.Mzxid))
	be.PutUint64(to[16:], uint64(m.Pzxid))
	be.PutUint64(to[24:], uint64(m.Ctime))
	be.PutUint64(to[32:], uint64(m.Mtime))
	be.PutUint32(to[40:], uint32(m.Version))
	be.PutUint32(to[44:], uint32(m.Cversion))
	be.PutUint32(to[48:], uint32(m.Aversion))
	be.PutUint64(to[52:], uint64(m.Owner))
}

// continued returns crc32.Update of a checksum over path, data and fields, which must fit the scratch space.
func (g *digester) continued(from uint32, path, data []byte, fields *Meta) uint32 {
	size := len(path) + len(data) + digestedFieldBytes
	zeros := -size & (crcBlockBytes - 1)
	clear(g.scratch[:crcBlockBytes])
	input := append(append(g.scratch[:zeros], path...), data...)[:zeros+size]
	putFields((*[digestedFieldBytes]byte)(input[len(input)-digestedFieldBytes:]), fields)
	binary.LittleEndian.PutUint32(input[zeros:], binary.LittleEndian.Uint32(input[zeros:])^^from)
	return crc32.Update(math.MaxUint32, crc32.IEEETable, input)
}

func (g *digester) of(n *Node) uint32 {
	switch {
	case isUnder(n.Path, SystemPath):
		return 0
	case len(n.Path)+len(n.Data)+digestedFieldBytes <= len(g.scratch):
		return g.continued(0, n.Path, n.Data, &n.Meta)
	}
	return g.continued(crc32.Update(crc32.ChecksumIEEE(n.Path), crc32.IEEETable, n.Data), nil, nil, &n.Meta)
}

// listingFields are those that change with a node's children or its ACL, apart from fields that are not hashed.
type listingFields struct {
	pzxid              wire.Zxid
	cversion, aversion int32
}

func (m *Meta) listingFields() listingFields { return listingFields{m.Pzxid, m.Cversion, m.Aversion} }

// after returns the checksum of a node in which only these have changed. A CRC is linear, so it changes by the CRC of the difference.
func (g *digester) after(n *Node, old listingFields) uint32 {
	if isUnder(n.Path, SystemPath) {
		return 0
	}
	var difference Meta
	difference.Pzxid, difference.Cversion, difference.Aversion = n.Pzxid^old.pzxid, n.Cversion^old.cversion, n.Aversion^old.aversion
	return n.checksum ^ ^g.continued(math.MaxUint32, nil, nil, &difference)
}
