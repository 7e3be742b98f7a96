package tree

import (
	"github.com/troupe/troupe/internal/wire"
)

// This file turns ClickHouse Keeper's writes into plain parts of a multi, and makes their replies from those.
// internal/wire/keeperwrites.go has the form that they take in the log.

// MaxRemovedNodes is how many nodes the recursive deletes of one request may remove. It bounds the time for which a
// request of a few bytes can occupy the leader, however high jute.maxbuffer is.
const MaxRemovedNodes = 100_000

// allowance is what the rest of a request may still use.
type allowance struct{ txnBytes, removedNodes int }

// checkKeeperWrite returns the plain parts that w comes to, or an error.
func (c *checker) checkKeeperWrite(w *wire.Write, left allowance) ([]wire.Mutation, wire.Code) {
	switch w.Op {
	case wire.OpCheckNotExists:
		return nil, c.checkNotExists(w)
	case wire.OpCheckStat:
		return nil, c.checkStat(w)
	case wire.OpCreateIfNotExists:
		return c.checkCreateIfNotExists(w)
	case wire.OpTryRemove:
		return c.checkTryRemove(w)
	default:
		return c.checkRemoveRecursive(w, left)
	}
}

func (c *checker) checkNotExists(w *wire.Write) wire.Code {
	switch code := c.checkVersion(w); code {
	case wire.OK:
		return wire.NodeExists
	case wire.NoNode, wire.BadVersion:
		return wire.OK
	default:
		return code
	}
}

func (c *checker) checkStat(w *wire.Write) wire.Code {
	if code := c.checkVersion(w); code != wire.OK {
		return code
	}
	var n Node
	c.view.Get(w.Path, &n)
	stat := n.Stat()
	if !w.MatchesStat(&stat) {
		return wire.BadVersion
	}
	return wire.OK
}

// checkVersion returns the result of a plain check with w's path and version.
func (c *checker) checkVersion(w *wire.Write) wire.Code {
	return c.checkVersioned(&wire.Write{Op: wire.OpCheck, Path: w.Path, Version: w.Version}, &wire.Mutation{})
}

func (c *checker) checkCreateIfNotExists(w *wire.Write) ([]wire.Mutation, wire.Code) {
	if w.Mode.IsTTL() {
		return nil, wire.BadArguments // The request has no field for a TTL.
	}
	create := *w
	create.Op = wire.OpCreate
	if w.Mode == wire.Container {
		create.Op = wire.OpCreateContainer
	}
	m := wire.Mutation{Op: create.Op, Path: w.Path, Data: w.Data}
	switch code := c.checkCreate(&create, &m); {
	case code != wire.OK && code != wire.NodeExists:
		return nil, code
	case w.Mode.IsSequential():
		return nil, wire.BadArguments
	case code == wire.NodeExists:
		m = wire.Mutation{Op: wire.OpCheck, Path: w.Path, Version: wire.AnyVersion}
	}
	return []wire.Mutation{m}, wire.OK
}

func (c *checker) checkTryRemove(w *wire.Write) ([]wire.Mutation, wire.Code) {
	switch code := c.checkDelete(w); code {
	case wire.OK:
		return []wire.Mutation{{Op: wire.OpDelete, Path: w.Path}}, wire.OK
	case wire.NoNode, wire.BadVersion, wire.NotEmpty:
		return nil, wire.OK
	default:
		return nil, code
	}
}

// checkRemoveRecursive refuses a subtree that is too large with NotEmpty, whether the limit is the client's or ours.
// On that code ClickHouse deletes the subtree in batches.
func (c *checker) checkRemoveRecursive(w *wire.Write, left allowance) ([]wire.Mutation, wire.Code) {
	var parent, top Node
	switch code := c.checkSessionAndPath(w.Path); {
	case code != wire.OK:
		return nil, code
	case isBuiltIn(w.Path):
		return nil, wire.BadArguments
	case !c.view.Get(Parent(w.Path), &parent), !c.view.Get(w.Path, &top):
		return nil, wire.OK
	case !c.permits(&parent, wire.PermDelete), !c.permits(&top, wire.PermDelete):
		return nil, wire.NoAuth
	}
	// Counting visits no node, and no path in the subtree is shorter than its top's.
	count := 1 + c.view.CountDescendants(&top)
	topBytes := wire.DeletePartBytes(len(w.Path))
	if int64(count) > w.NodeLimit() || count > left.removedNodes || int64(count)*int64(topBytes) > int64(left.txnBytes) {
		return nil, wire.NotEmpty
	}
	paths, code := c.removableBelow(&top, left.txnBytes-topBytes)
	if code != wire.OK {
		return nil, code
	}
	parts := make([]wire.Mutation, count)
	parts[count-1] = wire.Mutation{Op: wire.OpDelete, Path: w.Path}
	list := wire.NewDecoder(paths)
	for i := count - 2; i >= 0; i-- {
		parts[i] = wire.Mutation{Op: wire.OpDelete, Path: list.Buffer()}
	}
	return parts, wire.OK
}

// removableBelow returns the paths below top as jute strings, parents first. It stops at the first node that the caller
// may not delete, or whose delete does not fit.
func (c *checker) removableBelow(top *Node, roomBytes int) (paths []byte, _ wire.Code) {
	for n := range c.view.Descendants(top) {
		roomBytes -= wire.DeletePartBytes(len(n.Path))
		if roomBytes < 0 {
			return nil, wire.NotEmpty
		}
		if !c.permits(n, wire.PermDelete) {
			return nil, wire.NoAuth
		}
		paths = wire.AppendString(paths, n.Path)
	}
	return paths, wire.OK
}

// prepareKeeperWrite checks one of Keeper's writes, and if it passes adds it to the multi and applies it.
func (d *Draft) prepareKeeperWrite(multi *multiTxn, c *checker, w *wire.Write, o *Outcome) wire.Code {
	parts, code := c.checkKeeperWrite(w, allowance{
		txnBytes:     c.rules.room(multi.txn(), multi.javaGrowth) - wire.KeeperLabelBytes(w.Op),
		removedNodes: MaxRemovedNodes - multi.removedNodes,
	})
	if code != wire.OK {
		return code
	}
	label := wire.KeeperLabel{Op: w.Op, Parts: len(parts), Alone: c.request.Op != wire.OpMulti}
	bytesBefore := len(multi.b)
	multi.b = label.AppendPart(multi.b)
	multi.parts++
	for i := range parts {
		multi.add(&parts[i])
	}
	if !c.rules.fits(multi.txn(), multi.javaGrowth) {
		return wire.BadArguments
	}
	if w.Op == wire.OpRemoveRecursive {
		multi.removedNodes += len(parts)
		o.noteSource(len(multi.b) - bytesBefore)
	}
	d.mutateLabelled(c.request.TxnHeader, label, parts, o)
	return wire.OK
}

// mutateLabelled applies the parts that one of Keeper's writes has come to, and gives them one result.
func (d *Draft) mutateLabelled(header wire.TxnHeader, label wire.KeeperLabel, parts []wire.Mutation, o *Outcome) {
	wantsReply := o.wantsReply()
	if wantsReply {
		o.WantReply = false
	}
	for i := range parts {
		d.mutate(header, &parts[i], o)
	}
	if !wantsReply {
		return
	}
	o.WantReply = true
	if !label.Alone {
		o.Replies = wire.AppendMultiPart(o.Replies, label.Op)
	}
	if label.Op == wire.OpCreateIfNotExists && len(parts) > 0 {
		o.Replies = wire.AppendString(o.Replies, parts[0].Path)
	}
}

// prepareLoneKeeperWrite makes a multi of a write that came alone, or an error transaction.
func (d *Draft) prepareLoneKeeperWrite(b []byte, c *checker, w *wire.Write, o *Outcome) []byte {
	r, rules := c.request, c.rules
	multi := beginMultiTxn(b, r.TxnHeader)
	code := d.prepareKeeperWrite(&multi, c, w, o)
	if code != wire.OK {
		m := refusal(code)
		return d.applyWhole(b, r, rules, &m, o)
	}
	return d.endWrite(multi.end(), len(b), r, rules, multi.javaGrowth)
}
