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
// Long stretches of names that are encoded already go into shared, which may be nil. They count towards the limit.
func (v *View) AppendChildren(b []byte, shared *wire.Insertions, n *Node, limit int) (_ []byte, rest Listing) {
	var buffer keyBuffer
	prefix := append(append(buffer[:0], n.Path...), keySeparator)
	l := lister{b: b, shared: shared, left: int(n.Children), prefixBytes: len(prefix), limit: limit}
	return l.listFrom(v, prefix)
}

func (l *lister) listFrom(v *View, from []byte) (_ []byte, rest Listing) {
	if l.left > 0 {
		l.list(v.nodes.root, from)
	}
	return l.b, l.rest
}

// lister appends the names of siblings.
type lister struct {
	b                        []byte
	shared                   *wire.Insertions
	left, prefixBytes, limit int
	rest                     Listing
}

// list takes the names under b from a key on, or all of them. It reports whether more are to follow.
func (l *lister) list(b *branch, from []byte) (goesOn bool) {
	if b.leaves != nil {
		return l.listTwig(b, from)
	}
	for _, below := range b.branches[b.firstFrom(from):] {
		if !l.list(below, from) {
			return false
		}
		from = nil
	}
	return true
}

func (l *lister) listTwig(twig *branch, from []byte) (goesOn bool) {
	i := 0
	if from != nil {
		i = twig.firstFrom(from)
		if !l.listLeaf(twig.leaves[i], twig.leaves[i].countBelow(from)) {
			return false
		}
		i++
	}
	const leastWorthCaching = 32
	if i < len(twig.leaves) && l.left >= leastWorthCaching {
		i = l.listCached(twig, i)
	}
	for ; i < len(twig.leaves) && l.left > 0; i++ {
		if !l.listLeaf(twig.leaves[i], 0) {
			return false
		}
	}
	return l.left > 0
}

// listCached takes as many whole leaves as it can from the given one on, and returns the next.
func (l *lister) listCached(twig *branch, first int) (next int) {
	names := twig.cachedNames(l.left)
	if names == nil {
		return first
	}
	start := names.leaves[first]
	next = first
	for next < len(twig.leaves) && names.leaves[next+1].namesBefore-start.namesBefore <= l.left && len(l.b)+names.leaves[next].at-start.at <= l.limit {
		next++
	}
	sharedBefore := l.shared.Bytes()
	l.b = l.shared.Append(l.b, names.bytes[start.at:names.leaves[next].at])
	l.limit -= l.shared.Bytes() - sharedBefore
	l.left -= names.leaves[next].namesBefore - start.namesBefore
	return next
}

func (l *lister) listLeaf(from *leaf, first int) (goesOn bool) {
	if len(l.b) > l.limit && first < int(from.count) {
		l.rest = Listing{nextChild: from.appendKey(nil, first), left: l.left, prefixBytes: l.prefixBytes}
		return false
	}
	end := min(int(from.count), first+l.left)
	for i := first; i < end; i++ {
		l.b = appendName(l.b, from.prefix(), from.suffixAt(i), l.prefixBytes)
	}
	l.left -= end - first
	return l.left > 0
}

// appendName appends the end of a key as a string.
func appendName(b, prefix, suffix []byte, skippedBytes int) []byte {
	return appendKeyFrom(wire.AppendInt(b, len(prefix)+len(suffix)-skippedBytes), prefix, suffix, skippedBytes)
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
		children := lister{b: b, left: from.left, prefixBytes: from.prefixBytes, limit: limit}
		b, *l = children.listFrom(v, from.nextChild)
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
