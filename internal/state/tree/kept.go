package tree

import "bytes"

// BytesNotIn returns the memory of the pages and the data that v keeps alive beside a later view. It takes time in
// proportion to what has changed between them.
func (v *View) BytesNotIn(later *View) int {
	shared := map[*page]bool{}
	later.nodes.root.collectOlder(v.gen, shared)
	return v.bytesUnder(v.nodes.root, later, shared)
}

// collectOlder finds the topmost pages that were there at a generation.
func (p *page) collectOlder(gen generation, found map[*page]bool) {
	if p.createdIn <= gen {
		found[p] = true
		return
	}
	for _, subpage := range p.subpages {
		subpage.collectOlder(gen, found)
	}
}

func (v *View) bytesUnder(p *page, later *View, shared map[*page]bool) int {
	if shared[p] {
		return 0
	}
	sum := cap(p.buf)
	for _, subpage := range p.subpages {
		sum += v.bytesUnder(subpage, later, shared)
	}
	for i := 0; p.subpages == nil && i < p.count; i++ {
		// Inline data may end with the same byte, and is then not in the table.
		if key, value := p.record(i); bytes.HasSuffix(value, []byte{dataLarge}) {
			sum += v.replacedDataBytes(string(appendPath(nil, key)), later)
		}
	}
	return sum
}

func (v *View) replacedDataBytes(path string, later *View) int {
	ours, _ := v.largeData.get(path)
	theirs, _ := later.largeData.get(path)
	if len(ours) > 0 && len(theirs) > 0 && &ours[0] == &theirs[0] {
		return 0
	}
	return len(ours)
}
