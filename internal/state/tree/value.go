package tree

import (
	"encoding/binary"
	"math/bits"

	"github.com/troupe/troupe/internal/wire"
)

// This file packs a node into the value of its record. That has its flags, the checksum, the widths of czxid and ctime, those two, the
// groups of fields that the flags name, and the data. Most nodes need few of the groups. Their fields have fixed widths,
// so that a later change mostly fits in the same place.

// maxInlineBytes is the longest data kept in a leaf, where writes to its neighbours copy it.
const maxInlineBytes = 512

type valueFlags byte

const (
	hasNullData valueFlags = 1 << iota
	hasLargeData
	wasModified // mzxid, mtime, version
	hadChildren // pzxid, cversion, children
	hasOwner
	hasACL // the list, aversion
)

func (n *Node) hasLargeData() bool { return len(n.Data) > maxInlineBytes }

// widthOf returns how many bytes a number is stored in. With two, a whole word ends at each number of a value.
func widthOf(number uint64) int { return max(2, (bits.Len64(number)+7)/8) }

// lastBytesOf returns the number that b ends with.
func lastBytesOf(b []byte, width int) uint64 {
	return binary.LittleEndian.Uint64(b[len(b)-8:]) >> (uint(64-8*width) % 64)
}

func (n *Node) appendValue(b []byte) []byte {
	le := binary.LittleEndian
	flagsAt := len(b)
	var flags valueFlags
	czxidBytes, ctimeBytes := widthOf(uint64(n.Czxid)), widthOf(uint64(n.Ctime))
	b = append(le.AppendUint32(append(b, 0), n.checksum), byte(czxidBytes<<4|ctimeBytes))
	b = le.AppendUint64(b, uint64(n.Czxid))[:len(b)+czxidBytes]
	b = le.AppendUint64(b, uint64(n.Ctime))[:len(b)+ctimeBytes]
	if n.Mzxid != n.Czxid || n.Mtime != n.Ctime || n.Version != 0 {
		flags |= wasModified
		b = le.AppendUint32(le.AppendUint64(le.AppendUint64(b, uint64(n.Mzxid)), uint64(n.Mtime)), uint32(n.Version))
	}
	if n.Pzxid != n.Czxid || n.Cversion != 0 || n.Children != 0 {
		flags |= hadChildren
		b = le.AppendUint32(le.AppendUint32(le.AppendUint64(b, uint64(n.Pzxid)), uint32(n.Cversion)), uint32(n.Children))
	}
	if n.Owner != 0 {
		flags |= hasOwner
		b = le.AppendUint64(b, uint64(n.Owner))
	}
	if n.ACL != OpenACL || n.Aversion != 0 {
		flags |= hasACL
		b = le.AppendUint32(le.AppendUint32(b, uint32(n.ACL)), uint32(n.Aversion))
	}
	switch {
	case n.Data == nil:
		flags |= hasNullData
	case n.hasLargeData():
		flags |= hasLargeData
	default:
		b = append(b, n.Data...)
	}
	b[flagsAt] = byte(flags)
	return b
}

// unpack fills n, whose Path is set, from what appendValue made.
func (v *View) unpack(value []byte, n *Node) {
	le := binary.LittleEndian
	flags := valueFlags(value[0])
	n.checksum = le.Uint32(value[1:])
	czxidBytes, ctimeBytes := int(value[5]>>4), int(value[5]&15)
	czxid := lastBytesOf(value[:6+czxidBytes], czxidBytes)
	ctime := lastBytesOf(value[:6+czxidBytes+ctimeBytes], ctimeBytes)
	rest := value[6+czxidBytes+ctimeBytes:]
	n.Czxid, n.Mzxid, n.Pzxid = wire.Zxid(czxid), wire.Zxid(czxid), wire.Zxid(czxid)
	n.Ctime, n.Mtime = wire.Millis(ctime), wire.Millis(ctime)
	n.Version, n.Cversion, n.Aversion, n.Children = 0, 0, 0, 0
	n.Owner, n.session, n.ACL = 0, 0, OpenACL
	if flags&wasModified != 0 {
		n.Mzxid, n.Mtime, n.Version = wire.Zxid(le.Uint64(rest)), wire.Millis(le.Uint64(rest[8:])), int32(le.Uint32(rest[16:]))
		rest = rest[20:]
	}
	if flags&hadChildren != 0 {
		n.Pzxid, n.Cversion, n.Children = wire.Zxid(le.Uint64(rest)), int32(le.Uint32(rest[8:])), int32(le.Uint32(rest[12:]))
		rest = rest[16:]
	}
	if flags&hasOwner != 0 {
		n.Owner = Owner(le.Uint64(rest))
		n.session = v.sessionOf(n.Owner)
		rest = rest[8:]
	}
	if flags&hasACL != 0 {
		n.ACL, n.Aversion = ACLID(le.Uint32(rest)), int32(le.Uint32(rest[4:]))
		rest = rest[8:]
	}
	switch {
	case flags&hasNullData != 0:
		n.Data = nil
	case flags&hasLargeData != 0:
		n.Data, _ = v.largeData.get(string(n.Path))
	default:
		n.Data = rest
	}
}

// unpackRecord fills all of n, and reuses the memory of its Path.
func (v *View) unpackRecord(l *leaf, i int, n *Node) {
	suffix, value := l.record(i)
	n.Path = keyToPath(append(append(n.Path[:0], l.prefix()...), suffix...))
	v.unpack(value, n)
}
