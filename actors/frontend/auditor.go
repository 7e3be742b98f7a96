package frontend

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/internal/security/audit"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// maxUnloggedBytes is how far a loop may get ahead of the audit log. Beyond it no request is taken,
// because a client that could make us drop lines could hide a write.
const maxUnloggedBytes = 4 << 20

// auditWritten tells a loop that a batch of this size is in the audit log.
type auditWritten struct{ bytes int }

// auditor pairs the writes of one loop with their results, and logs them off the loop. It is the
// loop's and not a session's, since a write takes effect also if its client has hung up.
// The methods of a nil auditor do nothing, expect aside.
type auditor struct {
	loop *loop
	log  *audit.Log
	// open holds the requests that are with the role.
	open map[zab.ConnID]*ring.Queue[audit.Entry]

	due []audit.Entry
	// unloggedBytes counts due and the batch that is being written.
	unloggedBytes int
	isWriting     bool
	writer        sync.WaitGroup
	waiting       map[zab.ConnID]bool
}

// newAuditor returns nil if there is no audit log.
func newAuditor(l *loop) *auditor {
	if !l.member.Config.Auth.Audit {
		return nil
	}
	return &auditor{loop: l, log: audit.New(l.member.Log), open: map[zab.ConnID]*ring.Queue[audit.Entry]{}, waiting: map[zab.ConnID]bool{}}
}

// admits reports false if the log is too far behind. The session is then told when it has moved on.
func (a *auditor) admits(c *client) bool {
	if a == nil || a.unloggedBytes < maxUnloggedBytes {
		return true
	}
	a.waiting[c.id] = true
	return false
}

func (a *auditor) expect(conn zab.ConnID, request audit.Entry) {
	if a.open[conn] == nil {
		a.open[conn] = &ring.Queue[audit.Entry]{}
	}
	a.open[conn].Push(request)
}

func (a *auditor) note(commit *zab.Commit) {
	if a == nil {
		return
	}
	var changes []tree.Change
	if a.loop.index == 0 { // All loops see them, and one is to log them.
		changes = commit.Changes
	}
	for _, result := range commit.Results {
		queue := a.open[result.Conn]
		if queue == nil {
			continue // Another loop's, or that of a connect request.
		}
		entry := queue.Pop()
		if queue.Len() == 0 {
			delete(a.open, result.Conn)
		}
		entry.Answered = result.Code != zab.Lost
		entry.Code, entry.Zxid, entry.Reply = result.Code, result.Zxid, result.Body
		changes = a.noteEphemerals(changes, result.Zxid)
		a.add(entry)
	}
	a.noteEphemerals(changes, math.MaxInt64)
	a.write()
}

// noteEphemerals takes the changes up to a zxid, and returns the rest.
func (a *auditor) noteEphemerals(changes []tree.Change, through wire.Zxid) []tree.Change {
	for ; len(changes) > 0 && changes[0].Zxid <= through; changes = changes[1:] {
		if change := &changes[0]; change.EndedSession != 0 && change.Type == wire.NodeDeleted {
			a.add(audit.Entry{Session: change.EndedSession, Zxid: change.Zxid, Ephemeral: change.Path})
		}
	}
	return changes
}

// logUnanswered logs the writes that an ended role has left without a result, unless their connections
// send them again. They may take effect all the same.
func (a *auditor) logUnanswered() {
	if a != nil {
		a.giveUpOn(func(conn zab.ConnID) bool { return !a.loop.clients.isOpen(conn) })
		a.write()
	}
}

func (a *auditor) giveUpOn(chosen func(zab.ConnID) bool) {
	for _, conn := range slices.Sorted(maps.Keys(a.open)) {
		if !chosen(conn) {
			continue
		}
		for queue := a.open[conn]; queue.Len() > 0; {
			a.add(queue.Pop())
		}
		delete(a.open, conn)
	}
}

func (a *auditor) add(entry audit.Entry) {
	a.due = append(a.due, entry)
	a.unloggedBytes += entry.Size()
}

func (a *auditor) write() {
	if a.isWriting || len(a.due) == 0 {
		return
	}
	batch, bytes := a.due, a.unloggedBytes
	a.due = nil
	a.isWriting = true
	a.writer.Add(1)
	a.loop.member.Offload(func(context.Context) any {
		defer a.writer.Done()
		a.log.Write(batch)
		return auditWritten{bytes}
	}, a.loop.self)
}

func (a *auditor) written(batch auditWritten) {
	a.unloggedBytes -= batch.bytes
	a.isWriting = false
	a.write()
	waiting := slices.Sorted(maps.Keys(a.waiting))
	clear(a.waiting)
	for _, conn := range waiting {
		if c := a.loop.clients.byConn[conn]; c != nil {
			a.loop.slicer.schedule(c)
		}
	}
}

// finish logs all that is left, once the loop has stopped.
func (a *auditor) finish() {
	if a != nil {
		a.writer.Wait()
		a.giveUpOn(func(zab.ConnID) bool { return true })
		a.log.Write(a.due)
	}
}
