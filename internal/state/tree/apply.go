package tree

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupe/troupe/internal/inplace"
	"github.com/troupe/troupe/internal/wire"
)

// ErrDigestMismatch says that the tree differs from the leader's after the same transaction.
var ErrDigestMismatch = errors.New("tree digest differs from the leader's")

// ErrCannotApply is an ErrDigestMismatch in which a node that the transaction needs is missing, or one that it
// creates exists. That proves the trees differ, unless ours comes from a fuzzy snapshot.
var ErrCannotApply = fmt.Errorf("%w, and a transaction does not fit the tree", ErrDigestMismatch)

// Change is something that watches may fire on.
type Change struct {
	Zxid wire.Zxid
	Type wire.EventType
	// DataBytes is the length of the data that a creation or a change of data has stored.
	DataBytes int32
	Path      []byte
	// ACL says who may hear of the change.
	ACL *ACL
	// EndedSession is the session whose end caused it, or 0.
	EndedSession wire.SessionID
}

// Outcome collects what transactions did. It refers to the bytes that they came from.
type Outcome struct {
	Changes []Change
	// PinsMuch says that some of the Changes point into a large transaction, which their array keeps in memory.
	PinsMuch bool
	// Closed lists the sessions that ended.
	Closed []wire.SessionID
	// WantReply says that a client waits for the next transaction. The body of its reply is then
	// appended to Replies.
	WantReply bool
	Replies   []byte
	// Code is the result of the last transaction.
	Code wire.Code
	// OverSoftQuota is set by Prepare to a path whose soft quota a write has exceeded.
	OverSoftQuota string
}

func (o *Outcome) wantsReply() bool { return o != nil && o.WantReply }

func (d *Draft) report(o *Outcome, event wire.EventType, path []byte, acl ACLID, data []byte) {
	if o == nil {
		return
	}
	c := inplace.Append(&o.Changes)
	c.Zxid, c.Type, c.DataBytes = d.zxid, event, int32(len(data))
	c.Path, c.ACL = path, d.ACL(acl)
}

// Apply carries out a transaction and tells o, which may be nil. If the error is ErrDigestMismatch,
// the transaction has been applied all the same.
//
// It follows Java's rules for replay over a fuzzy snapshot, in which a node may already show later
// transactions. On an exact state those rules make no difference, so there is only this one path.
func (d *Draft) Apply(txn wire.Txn, o *Outcome) error {
	if err := txn.Decode(&d.body); err != nil {
		return err
	}
	header := wire.TxnHeader{Session: txn.Session(), Zxid: txn.Zxid(), Time: txn.Time()}
	d.begin(header, len(txn), o)
	d.conflictPath = nil
	switch parts := d.body.Mutations; {
	case txn.Op() != wire.OpMulti:
		d.mutate(header, &parts[0], o)
	case slices.ContainsFunc(parts, func(m wire.Mutation) bool { return m.Op == wire.OpError }):
		replyToFailedMulti(parts, o)
	default:
		d.mutateParts(header, parts, o)
	}
	// Java may list an ephemeral node that an earlier transaction has deleted.
	if d.conflictPath != nil && txn.Op() != wire.OpCloseSession {
		return fmt.Errorf("%w: %v, at %q", ErrCannotApply, header.Zxid, d.conflictPath)
	}
	if d.body.HasDigest && d.body.Digest != d.digest {
		return fmt.Errorf("%w: %d, not %d, after transaction %v", ErrDigestMismatch, d.digest, d.body.Digest, header.Zxid)
	}
	return nil
}

// begin starts a transaction whose request or encoding is sourceBytes long.
func (d *Draft) begin(header wire.TxnHeader, sourceBytes int, o *Outcome) {
	d.zxid = max(d.zxid, header.Zxid)
	d.keepableBytes, d.offeredBytes = d.offeredBytes, 0
	if o != nil {
		o.Code = wire.OK
		o.noteSource(sourceBytes)
	}
}

func (o *Outcome) noteSource(sourceBytes int) {
	const largeBytes = 16 << 10
	if o != nil && sourceBytes > largeBytes {
		o.PinsMuch = true
	}
}

// mutateParts applies a multi that has succeeded.
func (d *Draft) mutateParts(header wire.TxnHeader, parts []wire.Mutation, o *Outcome) {
	for len(parts) > 0 {
		label, isLabel := wire.KeeperLabelOf(parts)
		if isLabel {
			d.mutateLabelled(header, label, parts[1:1+label.Parts], o)
		} else {
			d.mutatePart(header, &parts[0], o)
		}
		if label.Alone {
			return
		}
		parts = parts[1+label.Parts:]
	}
	endMultiReply(o)
}

func (d *Draft) mutatePart(header wire.TxnHeader, m *wire.Mutation, o *Outcome) {
	if o.wantsReply() {
		op := m.Op
		if op == wire.OpCreateContainer || op == wire.OpCreateTTL {
			op = wire.OpCreate2
		}
		o.Replies = wire.AppendMultiPart(o.Replies, op)
	}
	d.mutate(header, m, o)
}

func replyToFailedMulti(parts []wire.Mutation, o *Outcome) {
	if o.wantsReply() {
		for i := range parts {
			o.Replies = wire.AppendMultiError(o.Replies, parts[i].Code)
			if parts[i].Code == wire.SessionMoved {
				o.Code = wire.SessionMoved // The client must lose the connection, as with any other write.
			}
		}
	}
	endMultiReply(o)
}

func endMultiReply(o *Outcome) {
	if o.wantsReply() {
		o.Replies = wire.AppendMultiEnd(o.Replies)
	}
}

func (d *Draft) mutate(header wire.TxnHeader, m *wire.Mutation, o *Outcome) {
	switch m.Op {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		d.create(header, m, o)
	case wire.OpDelete, wire.OpDeleteContainer:
		d.delete(header.Zxid, m.Path, o)
	case wire.OpSetData, wire.OpReconfig, wire.OpSetACL:
		d.set(header, m, o)
	case wire.OpCreateSession:
		d.OpenSession(header.Session, m.Lifetime)
	case wire.OpCloseSession:
		d.closeSession(header, m.Paths, o)
	case wire.OpError:
		if o != nil {
			o.Code = m.Code
		}
	}
}

func ownerFor(header wire.TxnHeader, m *wire.Mutation) Owner {
	switch {
	case m.Op == wire.OpCreateContainer:
		return containerOwner
	case m.Op == wire.OpCreateTTL:
		return ttlOwner | Owner(m.Lifetime&maxTTL)
	case m.Ephemeral:
		return Owner(header.Session)
	}
	return 0
}

func (d *Draft) create(header wire.TxnHeader, m *wire.Mutation, o *Outcome) {
	parentPath := Parent(m.Path)
	z := header.Zxid
	above := d.visit(parentPath)
	if !above.exists() {
		d.conflictPath = m.Path
		return
	}
	p := d.visit(m.Path)
	parent, n := &above.node, &p.node
	old := parent.listingFields()
	if m.Version > parent.Cversion {
		parent.Cversion, parent.Pzxid = m.Version, z
	}
	if !p.exists() {
		parent.Children++
	}
	d.store(above, d.digester.after(parent, old))
	if p.exists() {
		d.conflictPath = m.Path
		d.set(header, &wire.Mutation{Op: wire.OpSetACL, Path: m.Path, ACLs: m.ACLs, Version: n.Aversion}, nil)
		return
	}
	n.Meta = Meta{}
	n.Czxid, n.Mzxid, n.Pzxid = z, z, z
	n.Ctime, n.Mtime, n.Owner = header.Time, header.Time, ownerFor(header, m)
	d.insert(p, d.dataOf(m), m.ACLs)
	d.report(o, wire.NodeCreated, m.Path, n.ACL, m.Data)
	d.report(o, wire.NodeChildrenChanged, parentPath, parent.ACL, nil)
	if o.wantsReply() {
		o.Replies = wire.AppendString(o.Replies, m.Path)
		if m.Op != wire.OpCreate {
			o.Replies = n.AppendStat(o.Replies)
		}
	}
	if target, is := quotaTarget(m.Path, usageName); is {
		d.recount(target)
	}
	d.addQuotaUsage(m.Path, 1, len(m.Data))
}

func (d *Draft) delete(z wire.Zxid, path []byte, o *Outcome) {
	if isBuiltIn(path) {
		return
	}
	if len(path) == 0 { // That is how the root is stored, and no leader deletes it.
		d.conflictPath = []byte{}
		return
	}
	parentPath := Parent(path)
	above := d.visit(parentPath)
	if !above.exists() {
		d.conflictPath = path
		return
	}
	p := d.visit(path)
	parent := &above.node
	old := parent.listingFields()
	parent.Pzxid = max(parent.Pzxid, z)
	if p.exists() {
		parent.Children--
	}
	d.store(above, d.digester.after(parent, old))
	if !p.exists() {
		d.conflictPath = path
		return
	}
	d.report(o, wire.NodeDeleted, path, p.node.ACL, nil)
	d.report(o, wire.NodeChildrenChanged, parentPath, parent.ACL, nil)
	if p.node.Children > 0 {
		d.conflictPath = path
		d.removeDescendants(p.node)
		p = d.visit(path)
	}
	dataBytes := len(p.node.Data)
	d.remove(p)
	d.addQuotaUsage(path, -1, -dataBytes)
}

// removeDescendants is for replay over a fuzzy snapshot, in which a deleted node can have children that belong
// to a later node of the same path. Later transactions create them again.
func (d *Draft) removeDescendants(of Node) {
	for n := range d.Freeze().Descendants(&of) {
		d.remove(d.visit(n.Path))
	}
}

func (d *Draft) set(header wire.TxnHeader, m *wire.Mutation, o *Outcome) {
	p := d.visit(m.Path)
	if !p.exists() {
		d.conflictPath = m.Path
		return
	}
	n := &p.node
	dataBytes := len(n.Data)
	if m.Op == wire.OpSetACL {
		old, oldACL := n.listingFields(), n.ACL
		n.ACL = d.retainACL(m.ACLs)
		n.Aversion = m.Version
		d.releaseACL(oldACL)
		d.store(p, d.digester.after(n, old))
	} else {
		n.Version, n.Mzxid, n.Mtime = m.Version, header.Zxid, header.Time
		d.replaceData(n, d.dataOf(m))
		d.report(o, wire.NodeDataChanged, m.Path, n.ACL, m.Data)
		d.store(p, d.digester.of(n))
	}
	if o.wantsReply() {
		if m.Op == wire.OpReconfig {
			o.Replies = wire.AppendBuffer(o.Replies, m.Data)
		}
		o.Replies = n.AppendStat(o.Replies)
	}
	if len(n.Data) != dataBytes {
		d.addQuotaUsage(m.Path, 0, len(n.Data)-dataBytes)
	}
}

func (d *Draft) closeSession(header wire.TxnHeader, listed [][]byte, o *Outcome) {
	for _, path := range listed {
		d.delete(header.Zxid, path, o)
	}
	// The list may have been cut to fit a transaction.
	for _, path := range slices.Collect(d.Ephemerals(header.Session, nil)) {
		d.delete(header.Zxid, path, o)
	}
	d.sessions.edit(d.gen).Delete(header.Session)
	if o != nil {
		o.Closed = append(o.Closed, header.Session)
		for i := len(o.Changes) - 1; i >= 0 && o.Changes[i].Zxid == header.Zxid; i-- {
			o.Changes[i].EndedSession = header.Session
		}
	}
}
