package frontend

import (
	"slices"
	"sync/atomic"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
)

// maxSleptThrough is how many changes and entries together a loop may sleep through. It keeps their views alive meanwhile.
const maxSleptThrough = 32

// maxLittleWork is the most changes, results and sessions in commits that take a loop only a moment.
const maxLittleWork = 128

// commitQueue takes what the role has to say to all loops at once. With a message for each, one loop could
// acknowledge a write before another had it, and a second client of this member could then miss that
// write. On a Java server that cannot happen, and applications count on it.
//
// It is a linked list that the role appends to, and that each loop follows with a cursor of its own.
type commitQueue struct {
	last         *entry
	cursors      []*cursor
	sleptThrough int
}

// entry is commits, or another message. Loops share it, and only read it, apart from the fan-outs.
type entry struct {
	commits []zab.Commit
	// fanOuts has one for each commit.
	fanOuts []fanOut
	message any
	next    atomic.Pointer[entry]
}

// cursor is one loop's place in the queue.
type cursor struct {
	loopIndex int
	// loop is set before the first entry.
	loop      env.EventLoop
	seen      *entry
	interests interests
}

func newCommitQueue() *commitQueue { return &commitQueue{last: &entry{}} }

// addCursor must come before the first entry.
func (q *commitQueue) addCursor() *cursor {
	c := &cursor{loopIndex: len(q.cursors), seen: q.last}
	q.cursors = append(q.cursors, c)
	return c
}

func (q *commitQueue) add(e *entry) {
	q.last.next.Store(e)
	q.last = e
}

func (q *commitQueue) Announce(message any) {
	q.add(&entry{message: message})
	q.wakeAll()
}

func (q *commitQueue) wakeAll() {
	q.sleptThrough = 0
	for _, c := range q.cursors {
		c.loop.Wake()
	}
}

// Publish wakes only the loops that have something to tell a client. The others read the queue before they
// next answer anything, so no client can tell that they slept.
func (q *commitQueue) Publish(commits []zab.Commit, role env.Ref) {
	e := &entry{commits: commits, fanOuts: make([]fanOut, len(commits))}
	for i := range commits {
		e.fanOuts[i].changes = commits[i].Changes
		e.fanOuts[i].loopsLeft.Store(int32(len(q.cursors)))
	}
	q.add(e)
	q.sleptThrough++
	work := 0
	for i := range commits {
		commit := &commits[i]
		q.sleptThrough += len(commit.Changes)
		work += len(commit.Changes) + len(commit.Results) + len(commit.Closed) + len(commit.Moved)
	}
	if work > maxLittleWork {
		q.wakeAll()
		return
	}
	areAllDue := q.sleptThrough > maxSleptThrough
	if areAllDue {
		q.sleptThrough = 0
	}
	for _, c := range q.cursors {
		switch {
		case slices.ContainsFunc(commits, c.isConcerned):
			c.loop.WakeAfter(role)
		case areAllDue:
			c.loop.Wake()
		}
	}
}

func (c *cursor) isConcerned(commit zab.Commit) bool {
	isOurs := func(result zab.Result) bool { return loopOf(result.Conn) == c.loopIndex }
	return slices.ContainsFunc(commit.Results, isOurs) || c.interests.mayConcern(&commit)
}

// lookAgain must follow each new interest. The role appends an entry and then reads the interests. We add one and then look
// at the queue, so one of us sees the other.
func (c *cursor) lookAgain() {
	if c.seen.next.Load() != nil {
		c.loop.Wake()
	}
}

// next returns nil at the end of the queue.
func (c *cursor) next() *entry {
	e := c.seen.next.Load()
	if e != nil {
		c.seen = e
	}
	return e
}
