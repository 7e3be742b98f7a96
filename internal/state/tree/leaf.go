package tree

import (
	"bytes"
	"encoding/binary"
	"math"
	"sync/atomic"
)

// generation says which draft may change a page in place: the one that made it, until it is frozen.
type generation uint64

const (
	// A larger leaf would cost more to repack, and smaller ones would need more headers and separators. Only a lone record may
	// be longer.
	maxRecords, maxLeafBytes = 16, 2048
	// A removal repacks a leaf whose dead records exceed the live ones by more than mostDeadBytes.
	mostDeadBytes = 256
)

// leaf is a sorted run of key-value records, in a buffer that the collector need not trace.
//
// The buffer begins with a prefix that all the keys share. Each record is the rest of its key and then its value, both
// behind their lengths as uvarints. Records stand in the order in which they were written, and the header sorts them.
// So a change copies only the header and appends a record, while older versions of the leaf go on reading the same buffer.
type leaf struct {
	buf []byte
	// tags has a hash of each key, so that a lookup reads only the record that it wants.
	tags      [maxRecords]byte
	offsets   [maxRecords]uint16
	createdIn generation
	// hasRoom says that this version may append into the buffer's free space. Its first copy inherits that right,
	// whichever draft makes it. Nothing else of a frozen leaf changes.
	hasRoom atomic.Bool
	// No older version can see the buffer from ownFrom on. deadBytes are in records that this version has dropped.
	prefixBytes, ownFrom, deadBytes uint16
	count                           uint8
}

func (l *leaf) recordCount() int { return int(l.count) }

func (l *leaf) prefix() []byte { return l.buf[:l.prefixBytes] }

// field splits off the bytes that b begins with, behind their length.
func field(b []byte) (content, rest []byte) {
	size, width := uint64(b[0]), 1
	if size >= 0x80 {
		size, width = binary.Uvarint(b)
	}
	end := width + int(size)
	return b[width:end:end], b[end:]
}

func appendField(b, content []byte) []byte {
	return append(binary.AppendUvarint(b, uint64(len(content))), content...)
}

func fieldBytes(contentBytes int) (total int) {
	for total = contentBytes + 1; contentBytes >= 0x80; contentBytes >>= 7 {
		total++
	}
	return total
}

func (l *leaf) suffixAt(i int) []byte {
	suffix, _ := field(l.buf[l.offsets[i]:])
	return suffix
}

func (l *leaf) record(i int) (suffix, value []byte) {
	suffix, rest := field(l.buf[l.offsets[i]:])
	value, _ = field(rest)
	return suffix, value
}

// encoded returns a record as it stands in the buffer.
func (l *leaf) encoded(i int) []byte {
	from := l.buf[l.offsets[i]:]
	_, rest := field(from)
	_, rest = field(rest)
	return from[:len(from)-len(rest)]
}

func (l *leaf) appendKey(b []byte, i int) []byte {
	return append(append(b, l.prefix()...), l.suffixAt(i)...)
}

// tagOf hashes the end of a key, which is where neighbours differ.
func tagOf(key []byte) byte {
	const hashedBytes, multiplier = 32, 0x9e3779b97f4a7c15
	hash := uint64(len(key))
	rest := key[max(0, len(key)-hashedBytes):]
	for ; len(rest) > 8; rest = rest[8:] {
		hash = (hash ^ binary.BigEndian.Uint64(rest)) * multiplier
	}
	last := headOf(key[max(0, len(key)-8):])
	return byte((hash ^ last) * multiplier >> 56)
}

func (l *leaf) lookUp(key []byte) (index int, found bool) {
	suffix, isWithin := bytes.CutPrefix(key, l.prefix())
	if !isWithin {
		return 0, false
	}
	tag := tagOf(key)
	for i, other := range l.tags[:l.count] {
		if other == tag && bytes.Equal(l.suffixAt(i), suffix) {
			return i, true
		}
	}
	return 0, false
}

// countBelow returns how many of the keys are below key.
func (l *leaf) countBelow(key []byte) int {
	suffix, isWithin := bytes.CutPrefix(key, l.prefix())
	low, high := 0, int(l.count)
	if !isWithin && bytes.Compare(key, l.prefix()) < 0 {
		return low
	}
	// Most new children come last.
	if !isWithin || high == 0 || bytes.Compare(l.suffixAt(high-1), suffix) < 0 {
		return high
	}
	for high--; low < high; {
		middle := (low + high) / 2
		if bytes.Compare(l.suffixAt(middle), suffix) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// fork returns a version of l for a draft to change.
func (l *leaf) fork(gen generation) *leaf {
	next := &leaf{
		buf: l.buf, tags: l.tags, offsets: l.offsets, createdIn: gen, count: l.count,
		prefixBytes: l.prefixBytes, ownFrom: uint16(min(len(l.buf), math.MaxUint16)), deadBytes: l.deadBytes,
	}
	if cap(l.buf) > len(l.buf) && l.hasRoom.Swap(false) {
		next.hasRoom.Store(true)
	}
	return next
}

func (l *leaf) liveBytes() int { return len(l.buf) - int(l.deadBytes) }

func recordBytes(suffix, value []byte) int { return fieldBytes(len(suffix)) + fieldBytes(len(value)) }

// tryAppend writes a record that takes the place of so many bytes, if there is room for it.
func (l *leaf) tryAppend(suffix, value []byte, replacedBytes int) (offset uint16, hasAppended bool) {
	size := recordBytes(suffix, value)
	if len(l.buf)+size > cap(l.buf) || l.liveBytes()+size-replacedBytes > maxLeafBytes || !l.hasRoom.Load() {
		return 0, false
	}
	offset = uint16(len(l.buf))
	l.buf = appendField(appendField(l.buf, suffix), value)
	l.deadBytes += uint16(replacedBytes)
	return offset, true
}

// try makes a change within the buffer. If it cannot, it leaves the leaf as it is, and that has to be repacked.
func (l *leaf) try(c *change) (isDone bool) {
	switch c.kind {
	case inserts:
		return l.tryInsert(c.at, c.key, c.value)
	case replaces:
		return l.tryReplace(c.at, c.value)
	default:
		return l.tryRemove(c.at)
	}
}

func (l *leaf) tryInsert(i int, key, value []byte) bool {
	suffix, isWithin := bytes.CutPrefix(key, l.prefix())
	if !isWithin || l.count == maxRecords {
		return false
	}
	offset, hasAppended := l.tryAppend(suffix, value, 0)
	if hasAppended {
		copy(l.tags[i+1:], l.tags[i:l.count])
		copy(l.offsets[i+1:], l.offsets[i:l.count])
		l.tags[i], l.offsets[i] = tagOf(key), offset
		l.count++
	}
	return hasAppended
}

func (l *leaf) tryReplace(i int, value []byte) bool {
	suffix, old := l.record(i)
	if len(old) == len(value) && l.offsets[i] >= l.ownFrom {
		copy(old, value)
		return true
	}
	offset, hasAppended := l.tryAppend(suffix, value, recordBytes(suffix, old))
	if hasAppended {
		l.offsets[i] = offset
	}
	return hasAppended
}

func (l *leaf) tryRemove(i int) bool {
	size := recordBytes(l.record(i))
	if l.count == 1 || int(l.deadBytes)+size > l.liveBytes()-size+mostDeadBytes {
		return false
	}
	copy(l.tags[i:], l.tags[i+1:l.count])
	copy(l.offsets[i:], l.offsets[i+1:l.count])
	l.count--
	l.deadBytes += uint16(size)
	return true
}
