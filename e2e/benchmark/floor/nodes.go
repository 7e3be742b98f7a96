package main

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// nodes is the least that the clients of a lock, a queue and a list of providers need: the names under each parent, as
// they go on the wire, and the watches. A multi changes nothing, and all nodes have the value that was created last.
type nodes struct {
	value    []byte
	parents  map[string]*children
	watchers map[string][]*client
}

type children struct {
	// The bytes in names never change, since output may refer to them.
	names          []byte
	count, created int
	watchers       []*client
}

type firedWatch struct {
	client *client
	event  wire.EventType
	path   []byte
}

func newNodes() nodes {
	return nodes{parents: map[string]*children{}, watchers: map[string][]*client{}}
}

func (n *nodes) under(parent []byte) *children {
	found := n.parents[string(parent)]
	if found == nil {
		found = &children{}
		n.parents[string(parent)] = found
	}
	return found
}

func (n *nodes) list(c *client, path []byte, watches bool) *children {
	listed := n.under(path)
	if watches {
		listed.watchers = append(listed.watchers, c)
	}
	return listed
}

func nameOf(path []byte) []byte { return path[bytes.LastIndexByte(path, '/')+1:] }

// watchNode reports whether the node exists.
func (n *nodes) watchNode(c *client, path []byte) bool {
	exists := bytes.Contains(n.under(tree.Parent(path)).names, wire.AppendString(nil, nameOf(path)))
	if exists {
		n.watchers[string(path)] = append(n.watchers[string(path)], c)
	}
	return exists
}

// change carries out a write, and returns its path and the watches that it fires.
func (n *nodes) change(op wire.Op, body []byte) (path []byte, fired []firedWatch) {
	if op != wire.OpCreate && op != wire.OpDelete && (op != wire.OpSetData || len(n.watchers) == 0) {
		return nil, nil
	}
	var w wire.Write
	d := wire.NewDecoder(body)
	d.Write(op, &w)
	if op == wire.OpSetData {
		return w.Path, n.fireNode(w.Path, wire.NodeDataChanged)
	}
	parentPath := tree.Parent(w.Path)
	parent := n.under(parentPath)
	if op == wire.OpCreate {
		path = parent.add(&w)
		if len(w.Data) != len(n.value) {
			n.value = bytes.Clone(w.Data)
		}
	} else {
		parent.remove(w.Path)
		fired = n.fireNode(w.Path, wire.NodeDeleted)
	}
	for _, c := range parent.watchers {
		fired = append(fired, firedWatch{c, wire.NodeChildrenChanged, parentPath})
	}
	parent.watchers = parent.watchers[:0]
	return path, fired
}

func (n *nodes) fireNode(path []byte, event wire.EventType) (fired []firedWatch) {
	for _, c := range n.watchers[string(path)] {
		fired = append(fired, firedWatch{c, event, path})
	}
	delete(n.watchers, string(path))
	return fired
}

func (c *children) add(w *wire.Write) (path []byte) {
	path = w.Path
	if w.Mode.IsSequential() {
		path = fmt.Appendf(slices.Clip(path), "%010d", c.created)
	}
	c.names = wire.AppendString(c.names, nameOf(path))
	c.count++
	c.created++
	return path
}

func (c *children) remove(path []byte) {
	if before, after, found := bytes.Cut(c.names, wire.AppendString(nil, nameOf(path))); found {
		c.names = slices.Concat(before, after)
		c.count--
	}
}
