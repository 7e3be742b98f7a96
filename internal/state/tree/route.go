package tree

import "bytes"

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
	r.record, r.found = b.leaves[i].lookUp(key)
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

// routes caches the last two routes of a draft. A write checks, reads and stores one node and perhaps its
// parent, so two are enough.
type routes struct {
	recent [2]cachedRoute
	newest int
}

type cachedRoute struct {
	route          route
	path, key      []byte
	valid, hasNode bool
	node           Node
}

func (c *routes) forget() { c.recent[0].valid, c.recent[1].valid = false, false }

// to returns the route to a canonical path, from the cache if possible.
func (c *routes) to(path []byte, in index) *cachedRoute {
	if r := &c.recent[c.newest]; r.valid && bytes.Equal(r.path, path) {
		return r
	}
	c.newest ^= 1
	r := &c.recent[c.newest]
	if !r.valid || !bytes.Equal(r.path, path) {
		r.path = append(r.path[:0], path...)
		r.key = appendKey(r.key[:0], path)
		r.valid, r.hasNode = true, false
		in.find(r.key, &r.route)
	}
	return r
}
