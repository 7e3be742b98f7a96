package tree

import (
	"bytes"

	"github.com/troupe/troupe/internal/wire"
)

// place is a path that a draft has visited, with its route and its node. A write changes the node there, and stores it.
type place struct {
	path, key []byte
	route     route
	node      Node
	// hasRoute and hasNode say what is still valid.
	hasRoute, hasNode bool
}

// exists reports whether there is a node. It is valid from a visit until that node is inserted or removed.
func (p *place) exists() bool { return p.route.found }

// places are the last two that a draft has visited. A write checks, reads and stores one node and perhaps its parent, so
// two are enough.
type places struct {
	recent [2]place
	newest int
}

func (c *places) forgetRoutes() { c.recent[0].hasRoute, c.recent[1].hasRoute = false, false }

func (c *places) forgetNodes() { c.recent[0].hasNode, c.recent[1].hasNode = false, false }

// of returns the place of a canonical path, and leaves the one of the last call as it is.
func (c *places) of(path []byte) *place {
	if p := &c.recent[c.newest]; bytes.Equal(p.path, path) {
		return p
	}
	c.newest ^= 1
	p := &c.recent[c.newest]
	if !bytes.Equal(p.path, path) {
		p.path = append(p.path[:0], path...)
		p.key = appendKey(p.key[:0], path)
		p.hasRoute, p.hasNode = false, false
	}
	return p
}

// visit returns the place of a path, with its node if that exists. The place is valid until two other paths have been visited.
func (d *Draft) visit(path []byte) *place {
	path = canonical(path)
	p := d.places.of(path)
	d.findRoute(p)
	n := &p.node
	n.Path = path
	switch {
	case !p.exists():
	case !p.hasNode:
		d.unpack(d.nodes.at(&p.route), n)
		p.hasNode = true
	case n.Owner != 0:
		n.session = d.sessionOf(n.Owner) // The sessions may have changed.
	}
	return p
}

func (d *Draft) findRoute(p *place) {
	if !p.hasRoute {
		d.shortcuts.find(d.nodes, p.key, &p.route)
		p.hasRoute = true
	}
}

// store writes the node of a place, with its new checksum.
func (d *Draft) store(p *place, checksum uint32) {
	n := &p.node
	d.digest += wire.Digest(checksum) - wire.Digest(n.checksum)
	n.checksum = checksum
	d.value = n.appendValue(d.value[:0])
	d.put(p, d.value)
}

// put takes nil to remove the record.
func (d *Draft) put(p *place, value []byte) {
	d.findRoute(p)
	if d.savepoint.isNoting {
		d.noteReplaced(p)
	}
	p.hasNode = false
	sameShape := d.nodes.put(d.gen, &p.route, p.key, value)
	if !sameShape {
		d.places.forgetRoutes()
	}
}
