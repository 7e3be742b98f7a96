package tree

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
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
// The buffer begins with a prefix that all the keys share. Each record is a header with two lengths, the rest of its
// key and then its value. Records stand in the order in which they were written, and the offsets sort them.
// So a change copies only this struct and appends a record, while older versions of the leaf go on reading the same buffer.
type leaf struct {
	buf []byte
	// tags has a hash of each key, so that a lookup reads only the record that it wants.
	tags      [maxRecords]byte
	offsets   [maxRecords]uint16
	createdIn generation
	// lacksRoom says that another version has the right to append into the buffer's free space. A leaf's first copy takes
	// that right over, whichever draft makes it. Nothing else of a frozen leaf changes.
	lacksRoom atomic.Bool
	// No older version can see the buffer from ownFrom on. deadBytes are in records that this version has dropped.
	prefixBytes, ownFrom, deadBytes uint16
	count                           uint8
}

func (l *leaf) recordCount() int { return int(l.count) }

func (l *leaf) prefix() []byte { return l.buf[:l.prefixBytes] }

// A record's header has the length of its value in the low bits, and that of its key's suffix above them.
// A value is at most maxInlineBytes and the fields of its node.
const (
	headerBytes, valueLengthBits = 3, 10
	// A longer suffix is the lone record of its leaf. The header then has this length, and the buffer's end shows the real one.
	longSuffixBytes = 1<<(8*headerBytes-valueLengthBits) - 1
)

func appendHeader(b []byte, suffixBytes, valueBytes int) []byte {
	header := min(suffixBytes, longSuffixBytes)<<valueLengthBits | valueBytes
	return append(b, byte(header), byte(header>>8), byte(header>>16))
}

// bounds returns where record i begins in the buffer, where its value does, and where it ends.
func (l *leaf) bounds(i int) (start, valueAt, end int) {
	start = int(l.offsets[i])
	h := (*[headerBytes]byte)(l.buf[start:])
	header := int(h[0]) | int(h[1])<<8 | int(h[2])<<16
	suffixBytes, valueBytes := header>>valueLengthBits, header&(1<<valueLengthBits-1)
	valueAt = start + headerBytes + suffixBytes
	if suffixBytes == longSuffixBytes {
		valueAt = len(l.buf) - valueBytes
	}
	return start, valueAt, valueAt + valueBytes
}

func (l *leaf) suffixAt(i int) []byte {
	start, valueAt, _ := l.bounds(i)
	return l.buf[start+headerBytes : valueAt : valueAt]
}

func (l *leaf) record(i int) (suffix, value []byte) {
	start, valueAt, end := l.bounds(i)
	return l.buf[start+headerBytes : valueAt : valueAt], l.buf[valueAt:end:end]
}

func (l *leaf) appendKey(b []byte, i int) []byte {
	return append(append(b, l.prefix()...), l.suffixAt(i)...)
}

func (l *leaf) lastKey() []byte { return l.appendKey(nil, int(l.count)-1) }

// keyHash is of the end of a key, which is where neighbours differ. Its high bits are the best.
type keyHash uint64

func (h keyHash) tag() byte { return byte(h >> 56) }

func tagOf(key []byte) byte { return hashOf(key).tag() }

func hashOf(key []byte) keyHash {
	const hashedBytes, multiplier = 32, 0x9e3779b97f4a7c15
	hash := uint64(len(key))
	rest := key[max(0, len(key)-hashedBytes):]
	for ; len(rest) > 8; rest = rest[8:] {
		hash = (hash ^ binary.BigEndian.Uint64(rest)) * multiplier
	}
	last := headOf(key[max(0, len(key)-8):])
	return keyHash((hash ^ last) * multiplier)
}

func (l *leaf) lookUp(key []byte, tag byte) (index int, found bool) {
	suffix, isWithin := bytes.CutPrefix(key, l.prefix())
	if !isWithin {
		return 0, false
	}
	for first := 0; first < int(l.count); first += 8 {
		for same := bytesEqualTo(tag, binary.LittleEndian.Uint64(l.tags[first:])); same != 0; same &= same - 1 {
			if i := first + bits.TrailingZeros64(same)/8; i < int(l.count) && bytes.Equal(l.suffixAt(i), suffix) {
				return i, true
			}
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
	next := new(leaf)
	if cap(l.buf) > len(l.buf) && l.lacksRoom.Swap(true) {
		next.lacksRoom.Store(true)
	}
	next.buf, next.tags, next.offsets = l.buf, l.tags, l.offsets
	next.createdIn, next.count = gen, l.count
	next.prefixBytes, next.ownFrom, next.deadBytes = l.prefixBytes, uint16(min(len(l.buf), math.MaxUint16)), l.deadBytes
	return next
}

func (l *leaf) liveBytes() int { return len(l.buf) - int(l.deadBytes) }

func recordBytes(suffix, value []byte) int { return headerBytes + len(suffix) + len(value) }

// tryAppend writes a record that takes the place of so many bytes, if there is room for it.
func (l *leaf) tryAppend(suffix, value []byte, replacedBytes int) (offset uint16, hasAppended bool) {
	size := recordBytes(suffix, value)
	if len(l.buf)+size > cap(l.buf) || l.liveBytes()+size-replacedBytes > maxLeafBytes || l.lacksRoom.Load() {
		return 0, false
	}
	offset = uint16(len(l.buf))
	l.buf = append(append(appendHeader(l.buf, len(suffix), len(value)), suffix...), value...)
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
