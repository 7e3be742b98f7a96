package tree

import (
	"bytes"
	"fmt"

	"github.com/troupe/troupe/internal/wire"
)

// Draft is a state that is being changed. What its View returns is valid until the next change.
type Draft struct {
	View
	digester  digester
	value     []byte
	places    places
	shortcuts shortcuts
	body      wire.TxnBody
	parts     []wire.Write
	callers   namedCallers
	savepoint savepoint
	// offeredBytes is the length of what MayKeep has offered for the next transaction, and keepableBytes that for the present one.
	offeredBytes, keepableBytes int
	// conflictPath is a path at which the transaction being applied found a node missing, or unexpectedly present.
	conflictPath []byte
}

// Edit starts a draft that leaves v as it is. Drafts of one view share a generation, which is
// harmless: neither can reach a page that the other has made.
func (v *View) Edit() *Draft {
	d := &Draft{View: *v}
	d.gen++
	return d
}

// Blank returns a draft without any node, to be filled by LoadNode.
func Blank() *Draft { return emptyView().Edit() }

// Freeze returns the draft's present state. The draft stays usable.
func (d *Draft) Freeze() *View {
	frozen := d.View
	d.gen++
	return &frozen
}

// Get is View.Get, but caches the node and its route for a change that may follow.
func (d *Draft) Get(path []byte, n *Node) bool {
	p := d.visit(path)
	if p.exists() {
		*n = p.node
	}
	return p.exists()
}

// SetZxid says which position a restored state stands for.
func (d *Draft) SetZxid(z wire.Zxid) { d.zxid = z }

// replaceData changes n's data, and keeps the slice without copying if it is large. The caller stores n.
func (d *Draft) replaceData(n *Node, data []byte) {
	d.dataBytes += int64(len(data) - len(n.Data))
	if n.hasLargeData() {
		d.largeData.edit(d.gen).Delete(string(n.Path))
	}
	n.Data = data
	if n.hasLargeData() {
		d.largeData.edit(d.gen).Set(string(n.Path), data)
	}
}

// MayKeep says that the next transaction is made from these bytes, that they never change, and that their array holds
// little else. Data that is nearly all of them is then not copied.
func (d *Draft) MayKeep(source []byte) { d.offeredBytes = len(source) }

// dataOf returns the data of a mutation for replaceData.
func (d *Draft) dataOf(m *wire.Mutation) []byte {
	if d.keepableBytes > 0 && len(m.Data) >= d.keepableBytes*7/8 {
		return m.Data
	}
	return copyIfLarge(m.Data)
}

func copyIfLarge(data []byte) []byte {
	if len(data) > maxInlineBytes {
		return bytes.Clone(data)
	}
	return data
}

// insert adds a node at a place that has none, and whose Meta the caller has set. The caller also counts it in its parent.
func (d *Draft) insert(p *place, data []byte, acl wire.RawACLs) {
	n := &p.node
	n.Data, n.checksum = nil, 0
	d.replaceData(n, data)
	n.ACL = d.retainACL(acl)
	n.session = d.sessionOf(n.Owner)
	if n.Owner != 0 {
		d.owned.edit(d.gen).Set(ownedKey(n.Owner, n.Path), struct{}{})
	}
	d.noteQuota(n.Path)
	d.nodeCount++
	d.dataBytes += int64(len(n.Path))
	d.store(p, d.digester.of(n))
}

// remove takes out a node. The caller discounts it in its parent.
func (d *Draft) remove(p *place) {
	n := &p.node
	d.digest -= wire.Digest(n.checksum)
	d.releaseACL(n.ACL)
	if n.hasLargeData() {
		d.largeData.edit(d.gen).Delete(string(n.Path))
	}
	if n.Owner != 0 {
		d.owned.edit(d.gen).Delete(ownedKey(n.Owner, n.Path))
	}
	if target, is := quotaTarget(n.Path, limitsName); is {
		d.quotas.edit(d.gen).Delete(target)
	}
	d.nodeCount--
	d.dataBytes -= int64(len(n.Path) + len(n.Data))
	d.put(p, nil)
}

// OpenSession adds a session to a state that is being restored.
func (d *Draft) OpenSession(id wire.SessionID, timeout wire.Millis) {
	d.sessions.edit(d.gen).Set(id, timeout)
}

// LoadNode adds a node from a snapshot that lists parents first, in any other order.
// It ignores meta's Children and ACL.
func (d *Draft) LoadNode(path, data []byte, acl wire.RawACLs, meta Meta) error {
	p := d.visit(path)
	path = p.node.Path
	if p.exists() {
		return fmt.Errorf("node %q stands twice", path)
	}
	if len(path) > 0 {
		parent := d.visit(Parent(path))
		// Not ValidPath: a tree may hold names that an older ZooKeeper allowed.
		if !looksLikePath(path) || path[len(path)-1] == '/' || bytes.Contains(path, []byte("//")) || !parent.exists() {
			return fmt.Errorf("node %q has no parent before it", path)
		}
		parent.node.Children++
		d.store(parent, parent.node.checksum)
	}
	meta.Children = 0
	p.node.Meta = meta
	d.insert(p, copyIfLarge(data), acl)
	return nil
}

// AddBuiltIns adds those of ZooKeeper's own nodes that are missing.
func (d *Draft) AddBuiltIns() {
	open := wire.RawACLs(wire.OpenACLs)
	readable := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermRead, Identity: wire.Anyone()}})
	// The only error that LoadNode can give here is that the node is there already.
	for _, path := range []string{"", SystemPath, QuotaPath} {
		_ = d.LoadNode([]byte(path), []byte{}, open, Meta{})
	}
	_ = d.LoadNode([]byte(ConfigPath), []byte{}, readable, Meta{Aversion: -1})
}

// ShowConfig puts the membership into /zookeeper/config. Each member does that by itself, with no
// transaction, and the digest leaves the node out.
func (d *Draft) ShowConfig(text string, version wire.Zxid, now wire.Millis) {
	p := d.visit([]byte(ConfigPath))
	if n := &p.node; p.exists() && (string(n.Data) != text || n.Mzxid != version) {
		n.Version, n.Mzxid, n.Mtime = -1, version, now
		d.replaceData(n, []byte(text))
		d.store(p, 0)
	}
}
