package load

import (
	"context"

	"github.com/troupe/troupe/internal/cli/dump"
	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

const (
	// A multi is one transaction, and other clients' writes wait behind it. These sizes keep that to milliseconds.
	batchWrites   = 500
	maxBatchBytes = 128 << 10
	// partBytes is what a write takes in a multi besides its path, data and ACL, at least.
	partBytes = 17
	// createBytes is the most that a create takes besides those, with the header and the end of a multi.
	createBytes = 8 + partBytes + 4 + 4 + 8 + 9
)

type op uint8

const (
	create op = iota
	setData
	// fill gives a node the data that did not fit into its create.
	fill
	// unlock gives a node the ACL that it has during the load.
	unlock
	setACL
	move
)

// step is one write, or some moves of one counter.
type step struct {
	entry int
	op    op
	// holdsNext keeps the next step in the same multi.
	holdsNext bool
	moves     int32
}

func countWrites(steps []step) (writes int) {
	for _, s := range steps {
		writes += max(1, int(s.moves))
	}
	return writes
}

// isAlone reports whether the step cannot be part of a multi.
func (s step) isAlone() bool { return s.op == unlock || s.op == setACL }

func aclBytes(list []wire.ACL) (size int) {
	for _, entry := range list {
		size += 12 + len(entry.Scheme) + len(entry.ID)
	}
	return max(size, len(wire.OpenACLs))
}

// size is about what the step adds to a request.
func (l *Loader) size(s step) int {
	e := &l.entries[s.entry]
	switch {
	case s.op == move:
		return int(s.moves) * moveBytes(e.Path)
	case s.isAlone(), s.op == create && l.needsTwoWrites(e.Node):
		return createBytes + len(e.Path) + aclBytes(e.ACL)
	}
	return createBytes + len(e.Path) + aclBytes(e.ACL) + len(e.Data)
}

// nextBatch returns the first steps that go into one request, and its size.
func (l *Loader) nextBatch(steps []step) (batch []step, bytes int) {
	count, writes := 0, 0
	for ; count < len(steps); count++ {
		s := steps[count]
		size := l.size(s)
		writes += max(1, 2*int(s.moves))
		if count > 0 {
			isFull := writes > batchWrites || bytes+size > l.limit.batchBytes()
			if steps[count-1].holdsNext {
				isFull = bytes+size > l.limit.heldBatchBytes()
			}
			if isFull || s.isAlone() || steps[0].isAlone() {
				break
			}
		}
		bytes += size
	}
	return steps[:count], bytes
}

func (l *Loader) newNode(e *entry) client.NewNode {
	node := client.NewNode{Path: e.Path, Data: e.Data, ACLs: l.workingACL(e), TTL: e.Lifetime}
	switch e.Kind {
	case dump.Container:
		node.Mode = wire.Container
	case dump.TTL:
		node.Mode = wire.TTL
	}
	if l.needsTwoWrites(e.Node) {
		node.Data = nil
	}
	return node
}

// reply waits for the outcome of a request.
type reply func(context.Context) error

func (l *Loader) send(steps []step) reply {
	if len(steps) == 1 && steps[0].op != move {
		return l.sendAlone(steps[0])
	}
	batch := l.session.NewBatch()
	for _, s := range steps {
		switch e := &l.entries[s.entry]; s.op {
		case create:
			batch.Create(l.newNode(e))
		case move:
			addMoves(batch, e.Path, s.moves)
		default:
			batch.Set(e.Path, e.Data, s.version())
		}
	}
	return l.session.Commit(batch).Err
}

// sendAlone makes no multi, whose extra bytes could take a large node beyond the servers' limit.
func (l *Loader) sendAlone(s step) reply {
	switch e := &l.entries[s.entry]; s.op {
	case create:
		return l.session.Create(l.newNode(e)).Err
	case unlock:
		return l.session.SetACL(e.Path, l.workingACL(e), wire.AnyVersion).Err
	case setACL:
		return l.session.SetACL(e.Path, e.finalACL(), wire.AnyVersion).Err
	default:
		return l.session.Set(e.Path, e.Data, s.version()).Err
	}
}

// version keeps a fill from replacing what a client has written since the create.
func (s step) version() int32 {
	if s.op == fill {
		return 0
	}
	return wire.AnyVersion
}
