package tree

// route is where a key is or belongs: an index in each branch from the root on, and if it is found one in its leaf. It is
// valid until a record or a page is added or removed.
type route struct {
	steps  []int
	record int
	found  bool
}

// find fills r, and reuses its memory.
func (x index) find(key []byte, r *route) {
	b := x.root
	steps := r.steps[:0]
	for b.leaves == nil {
		i := b.keys.subpageFor(key)
		b = b.branches[i]
		steps = append(steps, i)
	}
	i := b.keys.subpageFor(key)
	steps = append(steps, i)
	r.steps = steps
	r.record, r.found = b.leaves[i].lookUp(key, tagOf(key))
}

// at returns the value at the end of a route that has found one.
func (x index) at(r *route) []byte {
	b := x.root
	last := len(r.steps) - 1
	for _, i := range r.steps[:last] {
		b = b.branches[i]
	}
	_, value := b.leaves[r.steps[last]].record(r.record)
	return value
}
