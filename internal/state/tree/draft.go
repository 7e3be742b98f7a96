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
	routes    routes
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
	path = canonical(path)
	r := d.routes.to(path, d.nodes)
	if !r.route.found {
		return false
	}
	r.node.Path = path
	// What an owner means depends on the sessions, which may have changed.
	if !r.hasNode || r.node.Owner != 0 {
		d.unpack(d.nodes.at(&r.route), &r.node)
		r.hasNode = true
	}
	*n = r.node
	return true
}

// SetZxid says which position a restored state stands for.
func (d *Draft) SetZxid(z wire.Zxid) { d.zxid = z }

// store writes n over the stored node, with its new checksum.
func (d *Draft) store(n *Node, checksum uint32) {
	d.digest += wire.Digest(checksum) - wire.Digest(n.checksum)
	n.checksum = checksum
	r := d.routes.to(n.Path, d.nodes)
	d.value = n.appendValue(d.value[:0])
	d.put(r, d.value)
}

func (d *Draft) put(r *cachedRoute, value []byte) {
	if d.savepoint.isNoting {
		d.noteReplaced(r)
	}
	r.hasNode = false
	sameShape := d.nodes.put(d.gen, &r.route, r.key, value)
	if !sameShape {
		d.routes.forget()
	}
}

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

// insert adds a node that is absent. The caller counts it in its parent.
func (d *Draft) insert(n *Node, data []byte, acl wire.RawACLs) {
	d.replaceData(n, data)
	n.ACL = d.retainACL(acl)
	n.session = d.sessionOf(n.Owner)
	if n.Owner != 0 {
		d.owned.edit(d.gen).Set(ownedKey(n.Owner, n.Path), struct{}{})
	}
	d.noteQuota(n.Path)
	d.nodeCount++
	d.dataBytes += int64(len(n.Path))
	d.store(n, d.digester.of(n))
}

// remove takes out a node. The caller discounts it in its parent.
func (d *Draft) remove(n *Node) {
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
	d.put(d.routes.to(n.Path, d.nodes), nil)
}

// OpenSession adds a session to a state that is being restored.
func (d *Draft) OpenSession(id wire.SessionID, timeout wire.Millis) {
	d.sessions.edit(d.gen).Set(id, timeout)
}

// LoadNode adds a node from a snapshot that lists parents first, in any other order.
// It ignores meta's Children and ACL.
func (d *Draft) LoadNode(path, data []byte, acl wire.RawACLs, meta Meta) error {
	var parent Node
	if path = canonical(path); d.Get(path, &parent) {
		return fmt.Errorf("node %q stands twice", path)
	}
	if len(path) > 0 {
		// Not ValidPath: a tree may hold names that an older ZooKeeper allowed.
		if !looksLikePath(path) || path[len(path)-1] == '/' || bytes.Contains(path, []byte("//")) || !d.Get(Parent(path), &parent) {
			return fmt.Errorf("node %q has no parent before it", path)
		}
		parent.Children++
		d.store(&parent, parent.checksum)
	}
	meta.Children = 0
	d.insert(&Node{Path: path, Meta: meta}, copyIfLarge(data), acl)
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
	var n Node
	if d.Get([]byte(ConfigPath), &n) && (string(n.Data) != text || n.Mzxid != version) {
		n.Version, n.Mzxid, n.Mtime = -1, version, now
		d.replaceData(&n, []byte(text))
		d.store(&n, 0)
	}
}
