package tree

// BytesNotIn returns the memory of the pages, the data and the ACLs that v keeps alive beside a later view. It takes time
// in proportion to what has changed between them. The other tables hold less for a node than its page does, and are left out.
func (v *View) BytesNotIn(later *View) int {
	c := comparison{old: v, later: later, sharedBranches: map[*branch]bool{}, sharedLeaves: map[*leaf]bool{}, countedACLs: map[ACLID]bool{}}
	c.collectShared(later.nodes.root)
	return c.bytesUnder(v.nodes.root)
}

type comparison struct {
	old, later     *View
	sharedBranches map[*branch]bool
	sharedLeaves   map[*leaf]bool
	countedACLs    map[ACLID]bool
	// node is where each record is unpacked.
	node Node
}

// collectShared finds the topmost pages of the later view that were there at the old one's generation.
func (c *comparison) collectShared(b *branch) {
	if b.createdIn <= c.old.gen {
		c.sharedBranches[b] = true
		return
	}
	for _, below := range b.branches {
		c.collectShared(below)
	}
	for _, l := range b.leaves {
		if l.createdIn <= c.old.gen {
			c.sharedLeaves[l] = true
		}
	}
}

// bytesUnder overestimates: it also counts a buffer that a later version of its leaf still shares.
func (c *comparison) bytesUnder(b *branch) int {
	if c.sharedBranches[b] {
		return 0
	}
	sum := cap(b.keys.keys)
	for _, below := range b.branches {
		sum += c.bytesUnder(below)
	}
	for _, l := range b.leaves {
		if c.sharedLeaves[l] {
			continue
		}
		sum += cap(l.buf)
		for i := range int(l.count) {
			c.old.unpackRecord(l, i, &c.node)
			sum += c.replacedDataBytes(&c.node) + c.droppedACLBytes(c.node.ACL)
		}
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
