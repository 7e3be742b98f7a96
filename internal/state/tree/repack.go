package tree

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// This file makes new leaves: of one that a change does not fit into, and of the records of a snapshot.

const (
	// maxPrefixBytes keeps every offset within 16 bits, however long a lone key is.
	maxPrefixBytes = maxLeafBytes / 2
	// The last bytes of a key stay out of the prefix, so that the next numbered name shares that too.
	looseKeyBytes = 6
	// A leaf that has changed within so many generations is likely to change again.
	hotGenerations = 64
)

// entry is a record on its way to a new leaf. Its key is in two parts.
type entry struct {
	prefix, suffix, value []byte
	tag                   byte
}

func (e *entry) keyBytes() int { return len(e.prefix) + len(e.suffix) }

func (e *entry) appendKey(b []byte) []byte { return append(append(b, e.prefix...), e.suffix...) }

func (e *entry) bytesBehind(prefixBytes int) int {
	return headerBytes + e.keyBytes() - prefixBytes + len(e.value)
}

func commonBytes(a, b []byte) (common int) {
	most := min(len(a), len(b))
	for common+8 <= most && binary.LittleEndian.Uint64(a[common:]) == binary.LittleEndian.Uint64(b[common:]) {
		common += 8
	}
	for common < most && a[common] == b[common] {
		common++
	}
	return common
}

// prefixBytesOf returns the length of the prefix for a leaf with this first and last key.
func prefixBytesOf(first, last []byte) int {
	return max(0, min(commonBytes(first, last), len(first)-looseKeyBytes, len(last)-looseKeyBytes, maxPrefixBytes))
}

// layout is the sizes of a leaf that is about to be made.
type layout struct{ prefixBytes, bytes int }

func layoutOf(entries []entry) layout {
	var first, last keyBuffer
	prefixBytes := prefixBytesOf(entries[0].appendKey(first[:0]), entries[len(entries)-1].appendKey(last[:0]))
	size := prefixBytes
	for i := range entries {
		size += entries[i].bytesBehind(prefixBytes)
	}
	return layout{prefixBytes, size}
}

func newLeaf(gen generation, entries []entry, sizes layout, roomBytes int) *leaf {
	l := &leaf{createdIn: gen, count: uint8(len(entries)), prefixBytes: uint16(sizes.prefixBytes)}
	var first keyBuffer
	b := append(slices.Grow([]byte(nil), sizes.bytes+roomBytes), entries[0].appendKey(first[:0])[:sizes.prefixBytes]...)
	for i := range entries {
		e := &entries[i]
		l.tags[i], l.offsets[i] = e.tag, uint16(len(b))
		b = appendHeader(b, e.keyBytes()-sizes.prefixBytes, len(e.value))
		b = appendKeyFrom(b, e.prefix, e.suffix, sizes.prefixBytes)
		b = append(b, e.value...)
	}
	l.buf = b
	return l
}

// appendKeyFrom appends a key that is in two parts, without its first bytes.
func appendKeyFrom(b, prefix, suffix []byte, skippedBytes int) []byte {
	if skippedBytes < len(prefix) {
		return append(append(b, prefix[skippedBytes:]...), suffix...)
	}
	return append(b, suffix[skippedBytes-len(prefix):]...)
}

// repacking is a change that the buffer of its leaf has no room for.
type repacking struct {
	change
	old *leaf
	// lastChanged is the generation of the leaf's last change before this one.
	lastChanged generation
}

// leaves appends those that take the old one's place. There is none if the change has removed its last record.
func (r *repacking) leaves(to []subpage[*leaf]) []subpage[*leaf] {
	old := r.old
	var array [maxRecords + 1]entry
	entries := array[:old.count]
	for i := range entries {
		suffix, value := old.record(i)
		entries[i] = entry{old.prefix(), suffix, value, old.tags[i]}
	}
	switch r.kind {
	case inserts:
		entries = slices.Insert(entries, r.at, entry{suffix: r.key, value: r.value, tag: tagOf(r.key)})
	case replaces:
		entries[r.at].value = r.value
	default:
		entries = slices.Delete(entries, r.at, r.at+1)
	}
	if len(entries) == 0 {
		return to
	}
	if r.kind != inserts || r.at < int(old.count) || layoutOf(entries).fits(entries) {
		return r.pack(to, entries, 0)
	}
	// Children mostly come in the order of their names, and halving such a run would leave every leaf half empty for good.
	// The new leaf gets all keys above the old one's, or each insert in descending order would find the old leaf full.
	added := entries[r.at:]
	sizes := layoutOf(added)
	last := entries[r.at-1].appendKey(nil)
	from := append(slices.Clip(last), 0)
	if len(last) > min(2*len(r.key), maxLeafBytes) {
		from = separatorBetween(last, r.key)
	}
	return append(to, subpage[*leaf]{page: old}, subpage[*leaf]{from, newLeaf(r.gen, added, sizes, r.roomFor(1, sizes, 0))})
}

// compact is the quick way for a leaf that needs only a new buffer, and keeps its prefix. It returns nil for any other.
func (r *repacking) compact() *leaf {
	old := r.old
	suffix, isWithin := bytes.CutPrefix(r.key, old.prefix())
	added := recordBytes(suffix, r.value)
	sizes := layout{int(old.prefixBytes), old.liveBytes() + added}
	count := int(old.count) + int(r.kind)
	if r.kind == replaces {
		sizes.bytes -= recordBytes(old.record(r.at))
	}
	if r.kind == removes || !isWithin || old.count <= 1 || count > maxRecords || sizes.bytes > maxLeafBytes {
		return nil
	}
	l := &leaf{createdIn: r.gen, prefixBytes: old.prefixBytes}
	b := append(slices.Grow([]byte(nil), sizes.bytes+r.roomFor(count, sizes, r.at)), old.prefix()...)
	// Records that are neighbours in the old buffer too are copied as one run.
	runStart, runEnd := 0, 0
	for i := range int(old.count) {
		if r.kind == replaces && i == r.at {
			continue
		}
		start, _, end := old.bounds(i)
		if start != runEnd {
			b = append(b, old.buf[runStart:runEnd]...)
			runStart = start
		}
		runEnd = end
		l.tags[l.count], l.offsets[l.count] = old.tags[i], uint16(len(b)+start-runStart)
		l.count++
	}
	b = append(b, old.buf[runStart:runEnd]...)
	l.buf = b
	l.tryInsert(r.at, r.key, r.value) // There is room now.
	return l
}

func (l layout) fits(entries []entry) bool {
	return len(entries) == 1 || len(entries) <= maxRecords && l.bytes <= maxLeafBytes
}

// pack appends one leaf or more for the entries, which are those from the index first on.
func (r *repacking) pack(to []subpage[*leaf], entries []entry, first int) []subpage[*leaf] {
	changed := r.at - first
	sizes := layoutOf(entries)
	if !sizes.fits(entries) {
		at := len(entries) / 2
		if r.kind == inserts && changed > at && changed+1 < len(entries) && !areSiblings(r.key, entries[changed+1].appendKey(nil)) {
			at = changed + 1 // The run of children goes on at the end of a leaf.
		}
		return r.pack(r.pack(to, entries[:at], first), entries[at:], first+at)
	}
	made := subpage[*leaf]{page: newLeaf(r.gen, entries, sizes, r.roomFor(len(entries), sizes, changed))}
	if first > 0 {
		made.from = separatorBetween(to[len(to)-1].page.lastKey(), entries[0].appendKey(nil))
	}
	return append(to, made)
}

// roomFor returns how much free space a new leaf gets. Only one that is likely to use it gets any, because it keeps that space until it is repacked.
func (r *repacking) roomFor(count int, sizes layout, changed int) int {
	if r.kind != removes && (changed < 0 || changed >= count) || sizes.bytes > maxLeafBytes {
		return 0
	}
	recordBytes := (sizes.bytes - sizes.prefixBytes) / count
	onlyGrows := r.kind == inserts && r.old.deadBytes == 0
	untilFull := min((maxRecords-count)*recordBytes, maxLeafBytes-sizes.bytes)
	switch {
	case onlyGrows && changed == count-1:
		return untilFull
	case r.lastChanged == 0 || r.gen-r.lastChanged > hotGenerations:
		return 0
	case onlyGrows:
		return min(sizes.bytes/4, untilFull)
	case r.old.ownFrom == 0: // It was repacked in this generation too, as all leaves are while a tree is loaded.
		return sizes.bytes / 4
	}
	return max(sizes.bytes/2, 2*recordBytes)
}

// packer makes full leaves of records that come in order.
type packer struct {
	leaves []subpage[*leaf]
	// entries wait for the next leaf, and lie in bytes. Their keys have no prefix.
	entries []entry
	// Those that a leaf has no room for move to spareBytes. Within one array, a copy could overwrite its source.
	bytes, spareBytes []byte
	lastKey           []byte
}

func (k *packer) add(key, value []byte) {
	if len(k.entries) == maxRecords {
		k.closeLeaf()
	}
	start := len(k.bytes)
	k.bytes = append(append(k.bytes, key...), value...)
	k.entries = append(k.entries, entry{suffix: k.bytes[start : start+len(key)], value: k.bytes[start+len(key):], tag: tagOf(key)})
}

// closeLeaf packs as many of the waiting records as fit into one leaf.
func (k *packer) closeLeaf() {
	taken := k.entries
	sizes := layoutOf(taken)
	for !sizes.fits(taken) {
		taken = taken[:max(1, min(len(taken)-1, len(taken)*maxLeafBytes/sizes.bytes+1))]
		sizes = layoutOf(taken)
	}
	from := taken[0].suffix
	if len(k.leaves) > 0 {
		from = separatorBetween(k.lastKey, from)
	}
	k.leaves = append(k.leaves, subpage[*leaf]{bytes.Clone(from), newLeaf(0, taken, sizes, 0)})
	k.lastKey = append(k.lastKey[:0], taken[len(taken)-1].suffix...)
	left := k.entries[len(taken):]
	k.entries = k.entries[:0]
	k.bytes, k.spareBytes = k.spareBytes[:0], k.bytes
	for _, e := range left {
		k.add(e.suffix, e.value)
	}
}

// finish returns the leaves. The first has its whole first key as its separator.
func (k *packer) finish() []subpage[*leaf] {
	for len(k.entries) > 0 {
		k.closeLeaf()
	}
	return k.leaves
}
