package tree

// shortcuts remembers the routes to the nodes that a draft has visited lately, since most writes go to few nodes or few
// parents. Following a route costs a fraction of a search. A route may be stale or another key's, so it counts only if
// its leaf has the key.
type shortcuts struct {
	// slots is nil until the index has more than one twig.
	slots *[1 << slotBits]shortcut
}

type shortcut struct {
	// check is more of the key's hash, which saves following the route of another key.
	check uint32
	// steps has stepBits for each level, from the root's in the lowest. The lower levels of a very deep index are lost.
	steps uint32
}

const slotBits, stepBits = 12, 5

// find is index.find.
func (s *shortcuts) find(x index, key []byte, r *route) {
	if x.root.leaves != nil {
		x.find(key, r)
		return
	}
	if s.slots == nil {
		s.slots = new([1 << slotBits]shortcut)
	}
	hash := hashOf(key)
	slot, check := &s.slots[hash>>(64-slotBits)], uint32(hash>>(32-slotBits))
	if slot.check == check {
		if l := x.follow(slot.steps, r); l != nil {
			r.record, r.found = l.lookUp(key, hash.tag())
			if r.found {
				return
			}
		}
	}
	x.find(key, r)
	if r.found {
		slot.check, slot.steps = check, packSteps(r.steps)
	}
}

func packSteps(steps []int) (packed uint32) {
	for level, i := range steps {
		packed |= uint32(i) << (stepBits * level)
	}
	return packed
}

// follow puts the steps into r, and returns the leaf that they lead to, or nil.
func (x index) follow(packed uint32, r *route) *leaf {
	r.steps = r.steps[:0]
	for b := x.root; ; packed >>= stepBits {
		i := int(packed % (1 << stepBits))
		r.steps = append(r.steps, i)
		switch {
		case i < len(b.branches):
			b = b.branches[i]
		case i < len(b.leaves):
			return b.leaves[i]
		default:
			return nil
		}
	}
}
