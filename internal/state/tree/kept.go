package tree

// BytesNotIn returns the memory of the pages, the data and the ACLs that v keeps alive beside a later view. It takes time
// in proportion to what has changed between them. The other tables hold less for a node than its page does, and are left out.
func (v *View) BytesNotIn(later *View) int {
	c := comparison{old: v, later: later, shared: map[*page]bool{}, countedACLs: map[ACLID]bool{}}
	later.nodes.root.collectOlder(v.gen, c.shared)
	return c.bytesUnder(v.nodes.root)
}

type comparison struct {
	old, later  *View
	shared      map[*page]bool
	countedACLs map[ACLID]bool
	// node is where each record is unpacked.
	node Node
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

func (c *comparison) bytesUnder(p *page) int {
	if c.shared[p] {
		return 0
	}
	sum := cap(p.buf)
	for _, subpage := range p.subpages {
		sum += c.bytesUnder(subpage)
	}
	for i := 0; p.subpages == nil && i < p.count; i++ {
		key, value := p.record(i)
		c.node.Path = appendPath(c.node.Path[:0], key)
		c.old.unpack(value, &c.node)
		sum += c.replacedDataBytes(&c.node) + c.droppedACLBytes(c.node.ACL)
	}
	return sum
}

func (c *comparison) replacedDataBytes(n *Node) int {
	if !n.hasLargeData() {
		return 0
	}
	if theirs, _ := c.later.largeData.get(string(n.Path)); len(theirs) > 0 && &n.Data[0] == &theirs[0] {
		return 0
	}
	return len(n.Data)
}

func (c *comparison) droppedACLBytes(id ACLID) int {
	// A list is held encoded, decoded, and as the key to its id.
	const copies = 3
	acl := c.old.ACL(id)
	if acl == c.later.ACL(id) || c.countedACLs[id] {
		return 0
	}
	c.countedACLs[id] = true
	return copies * len(acl.raw)
}
