// Package query answers the requests that need only a view. A reply depends only on the view and the caller, so
// it can be encoded later, or twice. The package is not offered to other programs.
package query

import (
	"bytes"
	"math"

	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/state/watch"
	"github.com/troupe/troupe/internal/wire"
)

// Caller is the connection that asks.
type Caller struct {
	Session    wire.SessionID
	Identities []wire.Identity
	SkipACL    bool
	// AnySASLUser is that of auth.Providers.
	AnySASLUser string
	// Reads, if set, is told of the nodes that the caller reads.
	Reads *Reads
}

// May reports whether the list gives the caller one of the wanted permissions.
func (c *Caller) May(wanted wire.Perms, acl *tree.ACL) bool {
	return acl == nil || c.SkipACL || auth.Permits(acl.Entries(), wanted, c.Identities, c.AnySASLUser)
}

// Watch is a watch that a request sets. Its Kinds is 0 if there is none.
type Watch struct {
	Path  []byte
	Kinds watch.Kinds
}

// Answers reports whether Answer takes ZooKeeper's requests of that type. It also takes Keeper's reads.
func Answers(op wire.Op) bool {
	switch op {
	case wire.OpPing, wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetACL,
		wire.OpGetAllChildrenNumber, wire.OpGetEphemerals, wire.OpWhoAmI, wire.OpMultiRead, wire.OpAddWatch:
		return true
	default:
		return false
	}
}

// Answer appends the framed reply to a request.
func Answer(b []byte, v *tree.View, caller *Caller, xid wire.Xid, op wire.Op, body []byte) ([]byte, Watch) {
	b, w, _ := AnswerWithin(b, math.MaxInt32, v, caller, xid, op, body)
	return b, w
}

// AnswerWithin is Answer, unless the data or the names in the reply go well beyond mostBytes. Then it appends
// nothing, and the request needs a LongReply. The watch holds either way.
func AnswerWithin(b []byte, mostBytes int, v *tree.View, caller *Caller, xid wire.Xid, op wire.Op, body []byte) (_ []byte, _ Watch, fits bool) {
	return AnswerSharing(b, nil, mostBytes, v, caller, xid, op, body)
}

// AnswerSharing is AnswerWithin, but does not copy the long data or the long list of one node. Those go into shared.
func AnswerSharing(
	b []byte, shared *wire.Insertions, mostBytes int, v *tree.View, caller *Caller, xid wire.Xid, op wire.Op, body []byte,
) (_ []byte, _ Watch, fits bool) {
	if op == wire.OpPing {
		xid = wire.XidPing
	}
	var q query // A literal would be built elsewhere and copied, which shows in the time of a read.
	q.view, q.caller, q.request = v, caller, wire.NewDecoder(body)
	q.limit, q.earlierBytes = len(b)+mostBytes, -len(b)
	if op == wire.OpGetData || isListing(op) {
		q.shared = shared
	}
	sharedBefore := shared.Bytes()
	b, start := wire.BeginReply(b, xid, v.Zxid())
	b, code := q.answer(b, op)
	switch {
	case q.request.Err() != nil:
		caller.Reads.discard()
		shared.DropAfter(start)
		return wire.EndReply(b, start, wire.MarshallingError), Watch{}, true
	case !q.rest.isEmpty():
		caller.Reads.discard()
		shared.DropAfter(start)
		return b[:start], q.watch, false
	}
	b = wire.EndReply(b, start, code)
	if sharedBytes := shared.Bytes() - sharedBefore; sharedBytes > 0 {
		wire.SetInt(b, start, len(b)-start-lengthBytes+sharedBytes)
	}
	return b, q.watch, true
}

// WatchOf returns the watch that Answer would, without the cost of the reply.
func WatchOf(v *tree.View, caller *Caller, op wire.Op, body []byte) Watch {
	q := query{view: v, caller: caller, request: wire.NewDecoder(body)}
	switch op {
	case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
		q.lookUp(op, &tree.Node{})
	case wire.OpFilteredList, wire.OpListWithStatsAndData:
		r := decodeKeeperRead(&q.request, op)
		q.watch = q.watchOf(&r)
	case wire.OpAddWatch:
		q.answer(nil, op)
	}
	if q.request.Err() != nil {
		return Watch{}
	}
	return q.watch
}

type query struct {
	view    *tree.View
	caller  *Caller
	request wire.Decoder
	watch   Watch
	// shared is nil unless the request is for the data or the children of one node.
	shared *wire.Insertions

	// limit is the length of the buffer beyond which data and names are left in rest.
	limit int
	rest  remainder
	// earlierBytes, plus the length of the buffer, is how much of the frame has been encoded.
	earlierBytes int
	// names counts those that appendNames has appended.
	names int
	// read is the node that is being encoded.
	read NodeRead

	isKeeperMulti bool
	// scanCode is the error of a lone list of Keeper's, which may show only late in its scan.
	scanCode wire.Code
	// visits counts the nodes that its scans have looked at.
	visits        int
	watchingParts int
}

// path reads a field that must not be null.
func (q *query) path() []byte {
	path := q.request.Buffer()
	if path == nil {
		q.request.Fail()
	}
	return path
}

func (q *query) find(path []byte, wanted wire.Perms, n *tree.Node) wire.Code {
	switch {
	case !q.view.Get(path, n):
		return wire.NoNode
	case !q.caller.May(wanted, q.view.ACL(n.ACL)):
		return wire.NoAuth
	}
	return wire.OK
}

func (q *query) answer(b []byte, op wire.Op) ([]byte, wire.Code) {
	switch op {
	case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
		return q.node(b, op)
	case wire.OpGetACL:
		return q.acl(b)
	case wire.OpGetAllChildrenNumber:
		return q.countDescendants(b)
	case wire.OpGetEphemerals:
		return q.ephemerals(b), wire.OK
	case wire.OpWhoAmI:
		b = wire.AppendInt(b, len(q.caller.Identities))
		for _, id := range q.caller.Identities {
			b = wire.AppendString(wire.AppendString(b, id.Scheme), auth.UserName(id))
		}
	case wire.OpMultiRead:
		return q.multi(b), wire.OK
	case wire.OpFilteredList, wire.OpListWithStatsAndData, wire.OpListRecursive:
		return q.keeperRead(b, op)
	case OpKeeperMultiRead:
		return q.keeperMulti(b), wire.OK
	case wire.OpAddWatch:
		q.watch.Path = q.request.Buffer()
		switch q.request.Int() {
		case 0:
			q.watch.Kinds = watch.Persistent
		case 1:
			q.watch.Kinds = watch.Recursive
		default:
			q.request.Fail()
		}
		b = wire.AppendInt(b, wire.OK)
	}
	return b, wire.OK
}

func (q *query) ephemerals(b []byte) []byte {
	prefix := q.request.Buffer()
	if trimmed := bytes.TrimFunc(prefix, func(r rune) bool { return r <= ' ' }); len(trimmed) == 0 || string(trimmed) == "/" {
		prefix = nil
	}
	q.rest.names = tree.ListEphemerals(q.caller.Session, prefix)
	b, countAt := wire.Reserve(b)
	b = q.appendNames(b)
	wire.SetInt(b, countAt, q.names)
	return b
}

func (q *query) appendNames(b []byte) []byte {
	start := len(b)
	b, count := q.view.AppendListing(b, &q.rest.names, q.limit)
	q.read.Bytes += len(b) - start
	q.names += count
	return b
}

func isListing(op wire.Op) bool { return op == wire.OpGetChildren || op == wire.OpGetChildren2 }

// lookUp decodes a request that consists of a path and a watch flag, finds its node and works out its watch.
func (q *query) lookUp(op wire.Op, n *tree.Node) wire.Code {
	path := q.path()
	wantsWatch := q.request.Bool()
	if op == wire.OpExists && bytes.IndexByte(path, 0) >= 0 {
		return wire.BadArguments
	}
	code := q.find(path, wire.PermRead, n)
	if wantsWatch && (code == wire.OK || code == wire.NoNode && op == wire.OpExists) {
		q.watch = (Watch{path, watch.Data})
		if isListing(op) {
			q.watch.Kinds = watch.Child
		}
	}
	return code
}

func (q *query) node(b []byte, op wire.Op) ([]byte, wire.Code) {
	var n tree.Node
	if code := q.lookUp(op, &n); code != wire.OK {
		return b, code
	}
	q.read.Path, q.read.Bytes = n.Path, 0
	if op == wire.OpGetData {
		q.read.Bytes = len(n.Data)
	}
	switch {
	case isListing(op):
		b = wire.AppendInt(b, n.Children)
		start := len(b) + q.shared.Bytes()
		b, q.rest.names = q.view.AppendChildren(b, q.shared, &n, q.limit)
		q.read.Bytes = len(b) + q.shared.Bytes() - start - lengthBytes*int(n.Children) // Each name comes with its length.
	case op == wire.OpGetData && len(b)+len(n.Data) > q.limit && len(n.Data) > 0:
		b, q.rest.data = wire.AppendInt(b, len(n.Data)), n.Data
	case op == wire.OpGetData && n.Data == nil:
		b = wire.AppendBuffer(b, nil)
	case op == wire.OpGetData:
		b = q.shared.Append(wire.AppendInt(b, len(n.Data)), n.Data)
	}
	switch {
	case op == wire.OpGetChildren:
	case q.rest.isInNode():
		q.rest.stat = n.AppendStat(nil)
	default:
		b = n.AppendStat(b)
	}
	if !q.rest.isInNode() {
		q.endRead()
	}
	return b, wire.OK
}

func (q *query) acl(b []byte) ([]byte, wire.Code) {
	var n tree.Node
	if code := q.find(q.path(), wire.PermRead|wire.PermAdmin, &n); code != wire.OK {
		return b, code
	}
	if acl := q.view.ACL(n.ACL); q.caller.May(wire.PermAdmin, acl) {
		b = append(b, acl.Raw()...)
	} else {
		b = wire.AppendACLs(b, auth.Redact(acl.Entries()))
	}
	return n.AppendStat(b), wire.OK
}

func (q *query) countDescendants(b []byte) ([]byte, wire.Code) {
	var n tree.Node
	if code := q.find(q.path(), wire.PermRead, &n); code != wire.OK {
		return b, code
	}
	return wire.AppendInt(b, q.view.CountDescendants(&n)), wire.OK
}

// maxMultiReplyBytes bounds a multiRead, which could otherwise ask for 60 GB in one request.
// Clients take 1 MB by default, and Kafka 4 MB.
const maxMultiReplyBytes = 64 << 20

// multi appends parts until the limit is reached, or the end.
func (q *query) multi(b []byte) []byte {
	q.rest.hasParts = true
	for {
		op, more := q.request.MultiPart()
		if more && (op != wire.OpGetData && op != wire.OpGetChildren || q.earlierBytes+len(b) > wire.ReplyHeaderBytes+maxMultiReplyBytes) {
			q.request.Fail()
			more = false
		}
		if !more {
			q.rest.hasParts = false
			return wire.AppendMultiEnd(b)
		}
		if part, code := q.node(wire.AppendMultiPart(b, op), op); code == wire.OK {
			b = part
		} else {
			b = wire.AppendMultiError(b, code)
		}
		q.watch = Watch{} // Java ignores watch flags in a multiRead.
		if len(b) > q.limit || q.rest.isInNode() {
			return b
		}
	}
}
