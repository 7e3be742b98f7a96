package tree

import (
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// Listing is the rest of a list of names, for a reply that is encoded in pieces. The zero value is at its end.
type Listing struct {
	// Of a node's children: the key of the next, how many are left, and the length of their keys' common start.
	nextChild         []byte
	left, prefixBytes int
	// Of a session's nodes: the ownedKey of the next, and how all their keys start.
	nextOwned, ownedPrefix string
}

// Ended reports whether no name is left.
func (l *Listing) Ended() bool { return l.left == 0 && l.nextOwned == "" }

// AppendChildren appends the names of n's children as strings, in byte order, until b is longer than limit.
func (v *View) AppendChildren(b []byte, n *Node, limit int) (_ []byte, rest Listing) {
	var buffer keyBuffer
	prefix := append(append(buffer[:0], n.Path...), keySeparator)
	return v.appendChildren(b, prefix, int(n.Children), len(prefix), limit)
}

func (v *View) appendChildren(b, from []byte, left, prefixBytes, limit int) (_ []byte, rest Listing) {
	if left == 0 {
		return b, rest
	}
	v.nodes.root.leavesFrom(from, func(leaf *page, first int) bool {
		if len(b) > limit && first < leaf.count {
			next, _ := leaf.keyAt(first)
			rest = Listing{nextChild: next, left: left, prefixBytes: prefixBytes}
			return false
		}
		end := min(leaf.count, first+left)
		b = leaf.appendNames(b, first, end, prefixBytes)
		left -= end - first
		return left > 0
	})
	return b, rest
}

// appendNames appends the keys from i up to j as strings, each without its first bytes.
func (p *page) appendNames(b []byte, i, j, prefixBytes int) []byte {
	for records := p.records(); i < j; i++ {
		b = wire.AppendString(b, keyOf(records[p.start(i):])[prefixBytes:])
	}
	return b
}

// ListEphemerals begins a listing of the paths of a session's nodes that start with prefix.
func ListEphemerals(session wire.SessionID, prefix []byte) Listing {
	key := ownedKey(Owner(session), prefix)
	return Listing{nextOwned: key, ownedPrefix: key}
}

// AppendListing goes on with a listing of this view until b is longer than limit, and says how many names it has appended.
func (v *View) AppendListing(b []byte, l *Listing, limit int) (_ []byte, count int) {
	from := *l
	*l = Listing{}
	if from.nextOwned == "" {
		b, *l = v.appendChildren(b, from.nextChild, from.left, from.prefixBytes, limit)
		return b, from.left - l.left
	}
	v.owned.entries.Ascend(from.nextOwned, func(key string, _ struct{}) bool {
		if !strings.HasPrefix(key, from.ownedPrefix) {
			return false
		}
		if len(b) > limit {
			*l = Listing{nextOwned: key, ownedPrefix: from.ownedPrefix}
			return false
		}
		b = wire.AppendString(b, key[ownerBytes:])
		count++
		return true
	})
	return b, count
}
