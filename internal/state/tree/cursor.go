package tree

// Cursor is a place among the children of one node, in one view. It is small and holds no path, so that a walk can keep
// many. The zero value is at the end.
type Cursor struct {
	leaf     *leaf
	at, left int32
}

// CursorBytes is the memory of a Cursor.
const CursorBytes = 16

// FirstChild returns the place of n's first child in byte order.
func (v *View) FirstChild(n *Node) Cursor {
	c := Cursor{left: n.Children}
	if c.left > 0 {
		v.seekAbove(&c, n.Path)
	}
	return c
}

// NextChild fills child and moves on, unless the cursor is at the end. It reuses the memory of child.Path.
func (v *View) NextChild(c *Cursor, child *Node) bool {
	if c.left == 0 {
		return false
	}
	if c.at == int32(c.leaf.count) {
		var last keyBuffer
		v.seekAbove(c, c.leaf.appendKey(last[:0], int(c.at)-1))
	}
	v.unpackRecord(c.leaf, int(c.at), child)
	c.at++
	c.left--
	return true
}

// seekAbove moves to the lowest key above the given bytes. The separator is the lowest byte, so above a path that is the
// node's first child.
func (v *View) seekAbove(c *Cursor, below []byte) {
	var buffer keyBuffer
	from := append(append(buffer[:0], below...), keySeparator)
	v.nodes.root.leavesFrom(from, func(l *leaf, first int) bool {
		c.leaf, c.at = l, int32(first)
		return first == int(l.count)
	})
}
