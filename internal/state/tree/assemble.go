package tree

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/troupe/troupe/internal/wire"
)

// Run is a stretch of nodes in the order of View.Nodes, packed for Assemble. The zero value is empty.
// Different runs may be filled on different goroutines.
type Run struct {
	packer              packer
	key, lastKey, value []byte
	digester            digester
	digest              wire.Digest
	nodes, children     int
	dataBytes           int64
	largeData           []Node
	owned               []string
	aclUses             map[ACLID]int
}

// Add copies n to the end of the run.
func (r *Run) Add(n *Node) error {
	r.key, r.lastKey = appendKey(r.lastKey[:0], n.Path), r.key
	if r.nodes > 0 && bytes.Compare(r.lastKey, r.key) >= 0 {
		return fmt.Errorf("node %q is out of order", n.Path)
	}
	node := *n
	node.checksum = r.digester.of(n)
	r.value = node.appendValue(r.value[:0])
	r.packer.add(r.key, r.value)
	r.digest += wire.Digest(node.checksum)
	r.nodes++
	r.dataBytes += int64(len(n.Path) + len(n.Data))
	r.children += int(n.Children)
	if n.hasLargeData() {
		r.largeData = append(r.largeData, Node{Path: bytes.Clone(n.Path), Data: bytes.Clone(n.Data)})
	}
	if n.Owner != 0 {
		r.owned = append(r.owned, ownedKey(n.Owner, n.Path))
	}
	if n.ACL != OpenACL {
		if r.aclUses == nil {
			r.aclUses = map[ACLID]int{}
		}
		r.aclUses[n.ACL]++
	}
	return nil
}

// Assemble joins the runs of a snapshot, in order, into a view. The runs must not be used afterwards.
func Assemble(zxid wire.Zxid, sessions map[wire.SessionID]wire.Millis, acls map[ACLID]wire.RawACLs, runs []*Run) (*View, error) {
	d := Blank()
	d.zxid = zxid
	for id, timeout := range sessions {
		d.OpenSession(id, timeout)
	}
	var leaves []subpage[*leaf]
	var lastKey []byte
	aclUses := map[ACLID]int{}
	children := 0
	for _, r := range runs {
		if r.nodes == 0 {
			continue
		}
		packed := r.packer.finish()
		if first := packed[0].from; leaves != nil && bytes.Compare(lastKey, first) >= 0 {
			return nil, fmt.Errorf("node %q is out of order", keyToPath(first))
		}
		if leaves != nil {
			packed[0].from = separatorBetween(lastKey, packed[0].from)
		}
		leaves = append(leaves, packed...)
		lastKey = r.key
		d.digest += r.digest
		d.nodeCount += r.nodes
		children += r.children
		d.dataBytes += r.dataBytes
		for _, n := range r.largeData {
			d.largeData.edit(d.gen).Set(string(n.Path), n.Data)
		}
		for _, key := range r.owned {
			d.owned.edit(d.gen).Set(key, struct{}{})
		}
		for id, nodes := range r.aclUses {
			aclUses[id] += nodes
		}
	}
	if children != d.nodeCount-1 {
		return nil, fmt.Errorf("%d nodes claim %d children", d.nodeCount, children)
	}
	for id, nodes := range aclUses {
		if acls[id] == nil {
			return nil, fmt.Errorf("access control list %d is missing", id)
		}
		d.defineACL(id, acls[id], nodes)
		d.lastACL = max(d.lastACL, id)
	}
	d.nodes = indexOf(leaves)
	if !d.Get(nil, &Node{}) {
		return nil, errors.New("the root is missing")
	}
	if quotas := (Node{}); d.Get([]byte(QuotaPath), &quotas) {
		for n := range d.Descendants(&quotas) {
			d.noteQuota(n.Path)
		}
	}
	return d.Freeze(), nil
}
