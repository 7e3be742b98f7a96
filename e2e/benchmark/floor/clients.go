package main

import (
	"bytes"

	"github.com/panjf2000/gnet/v2"

	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/internal/wire"
)

type clientID int64

// client is a connection. Its session is a write at each end, and nothing in between.
type client struct {
	id        clientID
	conn      gnet.Conn
	isGreeted bool
	// waiting begins with a write. The reads behind it keep their bodies.
	waiting ring.Queue[request]
	// out and shared are its output of this turn.
	out    []byte
	shared wire.Insertions
}

type request struct {
	xid  wire.Xid
	op   wire.Op
	body []byte
}

// clients answers the requests of one member's connections.
type clients struct {
	self    wire.ServerID
	replica *replica
	nodes   nodes
	byID    map[clientID]*client
	lastID  clientID
	toFlush []*client
	parts   []wire.Write
	pieces  [][]byte
}

func newClients(self wire.ServerID) clients {
	return clients{self: self, nodes: newNodes(), byID: map[clientID]*client{}}
}

func (all *clients) open(conn gnet.Conn) *client {
	all.lastID++
	c := &client{id: all.lastID, conn: conn}
	all.byID[c.id] = c
	return c
}

func (all *clients) close(c *client) { delete(all.byID, c.id) }

func isRead(op wire.Op) bool {
	return op == wire.OpGetData || op == wire.OpExists || op == wire.OpGetChildren || op == wire.OpGetChildren2 || op == wire.OpPing
}

func (all *clients) take(c *client, frame []byte) {
	r := request{op: wire.OpCreateSession, body: frame}
	if c.isGreeted {
		d := wire.NewDecoder(frame)
		r = request{wire.Xid(d.Int()), wire.Op(d.Int()), d.Rest()}
	}
	c.isGreeted = true
	switch {
	case !isRead(r.op):
		c.waiting.Push(request{xid: r.xid, op: r.op})
		all.replica.submit(write{all.self, c.id, r.op, r.body})
	case c.waiting.Len() > 0:
		c.waiting.Push(request{r.xid, r.op, bytes.Clone(r.body)})
	default:
		all.answerRead(c, r)
	}
}

// output returns the buffer to append to.
func (all *clients) output(c *client) []byte {
	if len(c.out) == 0 {
		all.toFlush = append(all.toFlush, c)
	}
	return c.out
}

func (all *clients) answerRead(c *client, r request) {
	d := wire.NewDecoder(r.body)
	path, watches := d.Buffer(), d.Bool()
	b, start := wire.BeginReply(all.output(c), r.xid, 0)
	sharedBefore := c.shared.Bytes()
	var content []byte
	switch r.op {
	case wire.OpGetData:
		if watches && !all.nodes.watchNode(c, path) {
			c.out = wire.EndReply(b, start, wire.NoNode)
			return
		}
		content = all.nodes.value
		b = wire.AppendInt(b, len(content))
	case wire.OpGetChildren, wire.OpGetChildren2:
		listed := all.nodes.list(c, path, watches)
		content = listed.names
		b = wire.AppendInt(b, listed.count)
	}
	b = c.shared.Append(b, content)
	if r.op != wire.OpGetChildren && r.op != wire.OpPing {
		b = appendStat(b)
	}
	wire.SetInt(b, start, len(b)-start-lengthBytes+c.shared.Bytes()-sharedBefore)
	c.out = b
}

func appendStat(b []byte) []byte {
	const statBytes = 68
	return append(b, make([]byte, statBytes)...)
}

// apply takes a committed write, on every member.
func (all *clients) apply(w write) {
	path, watchers := all.nodes.change(w.op, w.body)
	for _, fired := range watchers {
		if all.byID[fired.client.id] != nil {
			fired.client.out = wire.AppendEvent(all.output(fired.client), 0, fired.event, fired.path)
		}
	}
	if w.member != all.self {
		return
	}
	c := all.byID[w.client]
	if c == nil {
		return
	}
	c.out = all.appendResult(all.output(c), c.waiting.Pop().xid, w, path)
	for c.waiting.Len() > 0 && isRead(c.waiting.At(0).op) {
		all.answerRead(c, c.waiting.Pop())
	}
}

func (all *clients) appendResult(b []byte, xid wire.Xid, w write, path []byte) []byte {
	if w.op == wire.OpCreateSession {
		handshake, _ := wire.DecodeConnectRequest(w.body) // Of a broken one the client makes what it can.
		handshake.Session = wire.SessionID(w.client)
		return handshake.AppendReply(b)
	}
	b, start := wire.BeginReply(b, xid, 0)
	if w.op != wire.OpMulti {
		return wire.EndReply(appendPartResult(b, w.op, path), start, wire.OK)
	}
	d := wire.NewDecoder(w.body)
	all.parts = d.Multi(all.parts[:0])
	for i := range all.parts {
		part := &all.parts[i]
		b = appendPartResult(wire.AppendMultiPart(b, part.Op), part.Op, part.Path)
	}
	return wire.EndReply(wire.AppendMultiEnd(b), start, wire.OK)
}

func appendPartResult(b []byte, op wire.Op, path []byte) []byte {
	switch op {
	case wire.OpCreate:
		return wire.AppendString(b, path)
	case wire.OpSetData:
		return appendStat(b)
	}
	return b
}

// flush writes each connection's output with one system call.
func (all *clients) flush() {
	for _, c := range all.toFlush {
		all.pieces = c.shared.Pieces(all.pieces[:0], c.out)
		_, _ = c.conn.Writev(all.pieces) // A failure closes the connection.
		c.out = c.out[:0]
		c.shared.DropAfter(0)
	}
	all.toFlush = all.toFlush[:0]
}
