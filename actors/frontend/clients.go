package frontend

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/watch"
	"github.com/troupe/troupe/internal/wire"
)

// client is a loop's record of one connection. The connection's session actor shares it.
type client struct {
	conn    env.Conn
	session env.Ref
	id      zab.ConnID
	// sessionID is 0 until the connect request has been taken.
	sessionID wire.SessionID
	// lease says how long the connection may stay open. It counts once isLeased is set.
	lease    lease.Lease
	isLeased bool
	// watcher is nil until the connection sets its first watch.
	watcher *watch.Watcher[*client]
	backlog backlog
	// atRole counts its requests that the present role has, and has not answered.
	atRole int
	// isScheduled and awaitsRegistry say that it is in the slicer's queue, or the registry's.
	isScheduled, awaitsRegistry bool
	slot                        slotState
	upload                      upload
	// throttle is nil unless an operator's limit covers it.
	throttle *throttle
	// hasSentWord says that it has sent a four-letter word.
	hasSentWord   bool
	isInputPaused bool
	// isStalled says that the member keeps its input waiting, and isListedAsStalled that it is in loop.stalled.
	isStalled, isListedAsStalled bool
	// position is its place in clientTable.all.
	position int32
}

// loopBits of a ConnID name its loop.
const loopBits = 16

func loopOf(conn zab.ConnID) int { return int(conn & (1<<loopBits - 1)) }

// clientTable has the connections of one loop.
type clientTable struct {
	// all is what to range over, since the order of a map would make a simulated run unrepeatable.
	all       []*client
	byConn    map[zab.ConnID]*client
	bySession map[wire.SessionID]*client
	lastID    zab.ConnID
	cursor    *cursor
}

func newClientTable(cursor *cursor) clientTable {
	return clientTable{byConn: map[zab.ConnID]*client{}, bySession: map[wire.SessionID]*client{}, lastID: zab.ConnID(cursor.loopIndex), cursor: cursor}
}

func (t *clientTable) newID() zab.ConnID {
	t.lastID += 1 << loopBits
	return t.lastID
}

func (t *clientTable) add(c *client) {
	c.id = t.newID()
	c.position = int32(len(t.all))
	t.all = append(t.all, c)
	t.byConn[c.id] = c
}

// remove is called only at the end of a turn, when nobody is ranging over all.
func (t *clientTable) remove(c *client) {
	last := len(t.all) - 1
	t.all[c.position] = t.all[last]
	t.all[c.position].position = c.position
	t.all[last] = nil
	t.all = t.all[:last]
	delete(t.byConn, c.id)
	if t.bySession[c.sessionID] == c {
		delete(t.bySession, c.sessionID)
		t.cursor.interests.ofSession(c.sessionID).Add(-1)
	}
}

// bind makes c the connection of its session. It has asked the role for that, whose answer wakes the loop.
func (t *clientTable) bind(c *client) {
	if t.bySession[c.sessionID] == nil {
		t.cursor.interests.ofSession(c.sessionID).Add(1)
	}
	t.bySession[c.sessionID] = c
}

// isOpen reports whether a connection is there, and not being closed.
func (t *clientTable) isOpen(id zab.ConnID) bool {
	c := t.byConn[id]
	return c != nil && !c.conn.Closing()
}

// send drops the message if the connection is gone.
func (t *clientTable) send(id zab.ConnID, message any) {
	if c := t.byConn[id]; c != nil {
		c.session.Send(message)
	}
}

func (t *clientTable) sendAll(message any) {
	for _, c := range t.all {
		c.session.Send(message)
	}
}
