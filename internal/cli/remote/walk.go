package remote

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/troupe/troupe/internal/cli/dump"
	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/wire"
)

const (
	// roundNodes are read at once. That stays below the 1000 requests at which a Java server slows all its clients.
	roundNodes = 480
	// roundBytes bounds the data that a round asks for.
	roundBytes = 8 << 20
	// maxHeldBytes bounds the nodes that have been read ahead, while the walk descends below an earlier one.
	maxHeldBytes = 64 << 20
	// heldNodeBytes is about what a held node takes besides its path and data.
	heldNodeBytes = 300
	// maxAttempts bounds how often a node is read again, because it was replaced between its ACL and its data.
	maxAttempts = 20
)

// Node is a node as a server showed it.
type Node struct {
	dump.Node
	Stat wire.Stat
	// HidesHashes says that the ACL has x in the place of its password hashes, as it does for all but its admins.
	HidesHashes bool
}

// ForDump returns the node, as unreadable if its ACL is not all there. Loading that list would lock its users out.
func (n *Node) ForDump() dump.Node {
	line := n.Node
	if n.HidesHashes {
		line.Unreadable = "the password hashes in its ACL are shown only with the permission admin"
	}
	return line
}

// Walk is the reading of one subtree. It is no snapshot, but each node's data and ACL belong together, and each node
// comes after its parent. A node that is deleted before the walk reaches it is left out.
type Walk struct {
	// Top is where the walk begins. If it is missing, nothing is visited.
	Top string
	// Wants, if set, says whether to read a node below Top, and what is below that.
	Wants func(path string) bool
	// Visit gets the nodes in the byte order of their paths, also those that are unreadable.
	Visit func(*Node) error
	// Progress gets the number of nodes that have been visited.
	Progress func(nodes int)
}

// unread is a node that a listing has named.
type unread struct {
	path         string
	isSequential bool
	attempts     int
	// access is the first answer. It has the sizes that decide what to ask next.
	access *client.Access
}

type walker struct {
	Walk
	session *Session
	unread  btree.Map[string, unread]
	// held is the nodes that have been read, and wait until no unread one can come before them.
	held      btree.Map[string, *Node]
	heldBytes int
	visited   int
}

// Walk reads a subtree. Each round takes the first unread nodes of any depth, so narrow parts share their round trips.
func (s *Session) Walk(ctx context.Context, walk Walk) error {
	w := walker{Walk: walk, session: s}
	top := unread{path: walk.Top}
	if _, has := dump.SequenceNumber(walk.Top); has {
		parent, err := Ask(ctx, s, func() *client.Call[client.Access] { return s.GetACL(client.Parent(walk.Top)) })
		top.isSequential = err == nil && dump.IsSequential(walk.Top, dump.Counter(parent.Stat))
	}
	w.unread.Set(top.path, top)
	for w.unread.Len() > 0 {
		round, err := w.readACLs(ctx, w.nextRound())
		if err != nil {
			return err
		}
		if err := w.readContents(ctx, w.trim(round)); err != nil {
			return err
		}
		if err := w.visitDue(); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) nextRound() (round []unread) {
	firstHeld, _, _ := w.held.Min()
	for len(round) < roundNodes && w.unread.Len() > 0 {
		if path, _, _ := w.unread.Min(); w.heldBytes > maxHeldBytes && path > firstHeld {
			break
		}
		_, next, _ := w.unread.PopMin()
		round = append(round, next)
	}
	return round
}

// readACLs returns the nodes of the round that are there and readable, each with its access.
func (w *walker) readACLs(ctx context.Context, round []unread) ([]unread, error) {
	s := w.session
	calls := make([]*client.Call[client.Access], len(round))
	for i, u := range round {
		if u.access == nil {
			calls[i] = s.GetACL(u.path)
		}
	}
	readable := round[:0]
	for i, u := range round {
		if calls[i] != nil {
			access, err := await(ctx, s, calls[i], func() *client.Call[client.Access] { return s.GetACL(u.path) })
			if err != nil {
				if err := w.takeRefusal(u.path, err); err != nil {
					return nil, err
				}
				continue
			}
			u.access = &access
		}
		readable = append(readable, u)
	}
	return readable, nil
}

// trim puts back the nodes beyond roundBytes.
func (w *walker) trim(round []unread) []unread {
	kept := 0
	for bytes := 0; kept < len(round) && bytes < roundBytes; kept++ {
		bytes += int(round[kept].access.Stat.DataLength)
	}
	for _, u := range round[kept:] {
		w.unread.Set(u.path, u)
	}
	return round[:kept]
}

func (w *walker) readContents(ctx context.Context, round []unread) error {
	s := w.session
	values := make([]*client.Call[client.Node], len(round))
	listings := make([]*client.Call[client.Listing], len(round))
	for i, u := range round {
		values[i] = s.Get(u.path, false)
		if u.access.Stat.NumChildren > 0 {
			listings[i] = s.Children(u.path, false)
		}
	}
	for i, u := range round {
		value, err := await(ctx, s, values[i], func() *client.Call[client.Node] { return s.Get(u.path, false) })
		var listing client.Listing
		if err == nil && listings[i] != nil {
			listing, err = await(ctx, s, listings[i], func() *client.Call[client.Listing] { return s.Children(u.path, false) })
		}
		if err == nil {
			w.take(u, value, listing)
		} else if err := w.takeRefusal(u.path, err); err != nil {
			return err
		}
	}
	return nil
}

// takeRefusal returns err, unless it concerns only this node.
func (w *walker) takeRefusal(path string, err error) error {
	_, isBadPath := errors.AsType[client.PathError](err)
	switch {
	case isBadPath:
		w.hold(&Node{Node: dump.Node{Path: path, Unreadable: dump.PathProblem(path)}})
		return nil
	case client.HasCode(err, wire.NoNode):
		return nil
	case client.HasCode(err, wire.NoAuth):
		w.hold(&Node{Node: dump.Node{Path: path, Unreadable: "no permission to read it"}})
		return nil
	}
	return err
}

func (w *walker) take(u unread, value client.Node, listing client.Listing) {
	if first := u.access.Stat; first.Czxid != value.Stat.Czxid || first.Aversion != value.Stat.Aversion {
		u.access = nil
		u.attempts++
		if u.attempts < maxAttempts {
			w.unread.Set(u.path, u)
		} else {
			w.hold(&Node{Node: dump.Node{Path: u.path, Unreadable: "it was replaced each time that it was read"}})
		}
		return
	}
	n := &Node{
		Node: dump.Node{Path: u.path, Data: value.Data, ACL: dump.ShortACL(u.access.ACLs), IsSequential: u.isSequential},
		Stat: value.Stat, HidesHashes: hidesHashes(u.access.ACLs),
	}
	if value.Stat.EphemeralOwner != 0 {
		n.Kind = dump.Ephemeral
	}
	w.hold(n)
	slices.Sort(listing.Names) // The tree takes them fastest in order.
	for _, name := range listing.Names {
		if path := client.Child(u.path, name); w.Wants == nil || w.Wants(path) {
			w.unread.Set(path, unread{path: path, isSequential: dump.IsSequential(path, dump.Counter(listing.Stat))})
		}
	}
}

func hidesHashes(list []wire.ACL) (hides bool) {
	for _, entry := range list {
		isDigest := entry.Scheme == auth.SchemeDigest
		if isDigest && !strings.HasSuffix(entry.ID, ":x") || entry.Identity == wire.Anyone() && entry.Perms&wire.PermAdmin != 0 {
			return false
		}
		hides = hides || isDigest
	}
	return hides
}

func (n *Node) heldBytes() int { return heldNodeBytes + len(n.Path) + len(n.Data) }

func (w *walker) hold(n *Node) {
	w.held.Set(n.Path, n)
	w.heldBytes += n.heldBytes()
}

// visitDue visits the held nodes before the first unread one. Whatever lies below that comes later still.
func (w *walker) visitDue() error {
	firstUnread, _, hasUnread := w.unread.Min()
	for w.held.Len() > 0 {
		if path, _, _ := w.held.Min(); hasUnread && path > firstUnread {
			break
		}
		_, n, _ := w.held.PopMin()
		w.heldBytes -= n.heldBytes()
		w.visited++
		if err := w.Visit(n); err != nil {
			return err
		}
	}
	w.Progress(w.visited)
	return nil
}
