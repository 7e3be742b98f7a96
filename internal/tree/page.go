package tree

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// generation says which draft may change a page in place: the one that made it, until it is frozen.
type generation uint64

// page is a sorted run of key-value records in one allocation that the collector need not trace.
//
// The buffer starts with the end offset of each record, 4 bytes each, counted from the first record.
// A record is its key's length as a uvarint, the key, and the value. A branch has no values: its
// key i is the lowest key under kids[i], and its key 0 is never compared.
type page struct {
	born  generation
	count int
	buf   []byte
	kids  []*page
	// below counts the records in the leaves under a branch.
	below int
}

// weight returns how many records are in or under p.
func (p *page) weight() int {
	if p.kids == nil {
		return p.count
	}
	return p.below
}

func weightOf(pages []*page) (sum int) {
	for _, p := range pages {
		sum += p.weight()
	}
	return sum
}

const slotBytes = 4

func (p *page) end(i int) int { return int(binary.LittleEndian.Uint32(p.buf[i*slotBytes:])) }

func (p *page) start(i int) int {
	if i == 0 {
		return 0
	}
	return p.end(i - 1)
}

func (p *page) records() []byte { return p.buf[p.count*slotBytes:] }

// keyAt returns key i, and the offset in the buffer at which its value starts.
func (p *page) keyAt(i int) (key []byte, valueAt int) {
	at := p.count*slotBytes + p.start(i)
	size, width := uint64(p.buf[at]), 1
	if size >= 0x80 {
		size, width = binary.Uvarint(p.buf[at:])
	}
	valueAt = at + width + int(size)
	return p.buf[at+width : valueAt], valueAt
}

func (p *page) record(i int) (key, value []byte) {
	key, valueAt := p.keyAt(i)
	end := p.count*slotBytes + p.end(i)
	return key, p.buf[valueAt:end:end]
}

// keyOf returns the key at the start of a record.
func keyOf(record []byte) []byte {
	if size := int(record[0]); size < 0x80 {
		return record[1 : 1+size]
	}
	return longKeyOf(record)
}

func longKeyOf(record []byte) []byte {
	size, width := binary.Uvarint(record)
	return record[width : width+int(size)]
}

// search returns the index of the first key from low on that is not below key.
func (p *page) search(low int, key []byte) (index int, found bool) {
	records := p.records()
	for high := p.count; low < high; {
		middle := int(uint(low+high) >> 1)
		switch order := bytes.Compare(keyOf(records[p.start(middle):]), key); {
		case order < 0:
			low = middle + 1
		case order > 0:
			high = middle
		default:
			return middle, true
		}
	}
	return low, false
}

// kidFor returns the index of the kid whose range holds key.
func (p *page) kidFor(key []byte) int {
	i, found := p.search(1, key)
	if found {
		return i
	}
	return i - 1
}

func appendRecord(b, key, value []byte) []byte {
	return append(append(binary.AppendUvarint(b, uint64(len(key))), key...), value...)
}

// splice replaces the records from i up to j with one record, or with none if that is nil.
// Unless the buffer is the page's own to change, it leaves that buffer as it is.
func (p *page) splice(i, j int, record []byte, ownBuffer bool) {
	from, to, added := p.start(i), p.start(j), min(len(record), 1)
	growth, count := len(record)-(to-from), p.count+added-(j-i)
	size := len(p.buf) + growth + (count-p.count)*slotBytes
	old := p.records()
	if ownBuffer && count >= p.count && size <= cap(p.buf) {
		slots := p.count * slotBytes
		p.buf, p.count = p.buf[:size], count
		if records := p.records(); count*slotBytes > slots {
			copy(records[to+growth:], old[to:])
			copy(p.buf[(i+1)*slotBytes:], p.buf[i*slotBytes:slots+from])
			binary.LittleEndian.PutUint32(p.buf[i*slotBytes:], uint32(to))
		} else if growth != 0 {
			copy(records[to+growth:], old[to:])
		}
		copy(p.records()[from:], record)
	} else {
		var slot [slotBytes]byte
		binary.LittleEndian.PutUint32(slot[:], uint32(to))
		// Unlike make, Join does not clear the memory first.
		parts := [][]byte{p.buf[:i*slotBytes], slot[:added*slotBytes], p.buf[j*slotBytes : p.count*slotBytes], old[:from], record, old[to:], nil}
		if ownBuffer && count > p.count {
			// This is not the page's first change in this draft, so more are likely. Any bytes do as room for them.
			parts[len(parts)-1] = p.buf[:len(p.buf)/4]
		}
		p.buf, p.count = bytes.Join(parts, nil)[:size], count
	}
	for k := i; growth != 0 && k < count; k++ {
		binary.LittleEndian.PutUint32(p.buf[k*slotBytes:], uint32(p.end(k)+growth))
	}
}

// slice returns a new page with the records from i up to j.
func (p *page) slice(i, j int) *page {
	from, to := p.start(i), p.start(j)
	buf := slices.Grow([]byte(nil), (j-i)*slotBytes+to-from)
	for k := i; k < j; k++ {
		buf = binary.LittleEndian.AppendUint32(buf, uint32(p.end(k)-from))
	}
	part := &page{born: p.born, count: j - i, buf: append(buf, p.records()[from:to]...)}
	if p.kids != nil {
		part.kids, part.below = slices.Clone(p.kids[i:j]), weightOf(p.kids[i:j])
	}
	return part
}

// packer builds pages from records that come in order.
type packer struct{ slots, records []byte }

func (k *packer) size() int { return len(k.slots) + len(k.records) }

func (k *packer) add(key, value []byte) {
	k.records = appendRecord(k.records, key, value)
	k.slots = binary.LittleEndian.AppendUint32(k.slots, uint32(len(k.records)))
}

func (k *packer) finish(born generation) *page {
	p := &page{born: born, count: len(k.slots) / slotBytes, buf: slices.Concat(k.slots, k.records)}
	k.slots, k.records = k.slots[:0], k.records[:0]
	return p
}
