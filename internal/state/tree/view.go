// Package tree is the replicated state machine: the znodes and the sessions.
//
// A View is one state and never changes, so any number of goroutines read it without locks, and a
// snapshot of it is exact. A Draft belongs to one goroutine and leads from one view to the next. It
// copies a page the first time that it changes it, so the cost of a view is shared by all the writes
// since the one before. Every member calls Apply with the same transactions. The leader makes them
// with Prepare, which applies them by the same code.
//
// The package is not offered to other programs.
package tree

import (
	"bytes"
	"encoding/binary"
	"iter"
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// View is the whole state after one transaction.
type View struct {
	gen       generation
	zxid      wire.Zxid
	digest    wire.Digest
	nodeCount int
	dataBytes int64
	nodes     index
	largeData table[string, []byte] // data too long for a page, by path
	sessions  table[wire.SessionID, wire.Millis]
	owned     table[string, struct{}] // the ownedKey of each node that has an owner
	quotas    table[string, struct{}] // the paths that have limits
	acls      table[ACLID, aclUse]
	aclIDs    table[string, ACLID]
	lastACL   ACLID
}

func emptyView() *View {
	return &View{
		nodes: emptyIndex(), largeData: newTable[string, []byte](), sessions: newTable[wire.SessionID, wire.Millis](),
		owned: newTable[string, struct{}](), acls: newTable[ACLID, aclUse](), aclIDs: newTable[string, ACLID](),
		quotas: newTable[string, struct{}](),
	}
}

// New returns the state before any transaction.
func New() *View {
	d := Blank()
	d.AddBuiltIns()
	return d.Freeze()
}

// Zxid returns the position in history that v stands for.
func (v *View) Zxid() wire.Zxid { return v.zxid }

// Digest returns the checksum of all nodes that Java would compute.
func (v *View) Digest() wire.Digest { return v.digest }

// NodeCount returns the number of nodes, the root included.
func (v *View) NodeCount() int { return v.nodeCount }

// Get fills n with the node at path, if there is one. Both "/" and "" name the root.
func (v *View) Get(path []byte, n *Node) bool {
	var key keyBuffer
	path = canonical(path)
	value, found := v.nodes.get(appendKey(key[:0], path))
	if found {
		n.Path = path
		v.unpack(value, n)
	}
	return found
}

// Descendants yields the nodes at every depth below n, parents first. It reuses the node.
func (v *View) Descendants(n *Node) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		var below Node
		more := true
		for _, separator := range [...]byte{keySeparator, '/'} {
			prefix := append(bytes.Clone(n.Path), separator)
			v.nodes.ascend(prefix, func(key, value []byte) bool {
				if !more || !bytes.HasPrefix(key, prefix) {
					return false
				}
				below.Path = keyToPath(key)
				v.unpack(value, &below)
				more = yield(&below)
				return more
			})
		}
	}
}

// CountDescendants returns how many nodes Descendants would yield, without visiting them.
func (v *View) CountDescendants(n *Node) (count int) {
	var buffer keyBuffer
	path := buffer[:0]
	path = append(path, n.Path...)
	for _, separator := range [...]byte{keySeparator, '/'} {
		count += v.nodes.rank(append(path, separator+1))
		count -= v.nodes.rank(append(path, separator))
	}
	return count
}

// Nodes yields every node in (parent, name) order, which has parents first. It reuses the node.
func (v *View) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		var root Node
		if v.Get(nil, &root) && yield(&root) {
			v.Descendants(&root)(yield)
		}
	}
}

// Sessions yields the open sessions with their timeouts, in order of id.
func (v *View) Sessions() iter.Seq2[wire.SessionID, wire.Millis] { return v.sessions.all() }

// SessionCount returns the number of open sessions.
func (v *View) SessionCount() int { return v.sessions.entries.Len() }

// SessionTimeout returns the timeout that a session was opened with, if it is open.
func (v *View) SessionTimeout(id wire.SessionID) (wire.Millis, bool) {
	return v.sessions.entries.Get(id)
}

// HasSession reports whether the session is open.
func (v *View) HasSession(id wire.SessionID) bool {
	_, open := v.sessions.get(id)
	return open
}

// ownerBytes of an ownedKey come before the path.
const ownerBytes = 8

func ownedKey(owner Owner, path []byte) string {
	return string(append(binary.BigEndian.AppendUint64(make([]byte, 0, 128), uint64(owner)), path...))
}

func ownerIn(key string) Owner { return Owner(binary.BigEndian.Uint64([]byte(key[:ownerBytes]))) }

// Ephemerals yields the paths of a session's nodes that start with prefix.
func (v *View) Ephemerals(session wire.SessionID, prefix []byte) iter.Seq[[]byte] {
	first := ownedKey(Owner(session), prefix)
	return func(yield func([]byte) bool) {
		v.owned.entries.Ascend(first, func(key string, _ struct{}) bool {
			return strings.HasPrefix(key, first) && yield([]byte(key[ownerBytes:]))
		})
	}
}
