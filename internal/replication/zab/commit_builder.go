package zab

import (
	"slices"

	"github.com/troupe/troupe/internal/inplace"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// commitBuilder applies transactions to a draft of the tree, and groups their effects into Commits. Each Commit costs a
// frozen view, so one is cut only where a client needs to see that state.
type commitBuilder struct {
	draft            *tree.Draft
	frozen           *tree.View // the view of the last Commit
	outcome          tree.Outcome
	results          []Result
	moved, elsewhere []wire.SessionID
	commits          []Commit
	// lastChanges and lastResults are how many the last Commit had.
	lastChanges, lastResults int
}

func newCommitBuilder(from *tree.View) *commitBuilder {
	return &commitBuilder{draft: from.Edit(), frozen: from}
}

// makeRoom grows s by at least chunk when fewer than need items fit, so that many Commits share one allocation.
func makeRoom[T any](s *[]T, need, chunk int) {
	if cap(*s)-len(*s) < need {
		*s = slices.Grow(*s, max(len(*s), chunk))
	}
}

// makeRoomLikeLast expects a new Commit to have about as many items as the last, since growing later would copy them.
func makeRoomLikeLast[T any](s *[]T, need, lastCount int) {
	const maxExpectedItems = 2048
	if len(*s) == 0 {
		need += min(lastCount*5/4, maxExpectedItems)
	}
	makeRoom(s, need, max(256, 2*need))
}

// detach returns the items in s, and leaves s empty with the capacity behind them.
func detach[T any](s *[]T) []T {
	held := slices.Clip(*s)
	*s = (*s)[len(held):]
	return held
}

// begin returns the outcome for the next transaction to fill in. local says that a client of this member waits for its
// result.
func (b *commitBuilder) begin(local, cutBefore bool) *tree.Outcome {
	if cutBefore {
		b.cut()
	}
	o := &b.outcome
	o.WantReply = local
	makeRoomLikeLast(&o.Changes, 2, b.lastChanges)
	if local {
		makeRoom(&o.Replies, 256, 16<<10)
	}
	return o
}

// answer records the result of the transaction just applied.
func (b *commitBuilder) answer(conn ConnID) {
	b.result(conn, b.outcome.Code, detach(&b.outcome.Replies))
}

// result answers a request at the draft's present zxid.
func (b *commitBuilder) result(conn ConnID, code wire.Code, body []byte) {
	makeRoomLikeLast(&b.results, 1, b.lastResults)
	result := inplace.Append(&b.results)
	result.Conn, result.Zxid, result.Code, result.Body = conn, b.draft.Zxid(), code, body
}

// movedAway notes that a client has left this leader for a learner.
func (b *commitBuilder) movedAway(id wire.SessionID) { b.moved = append(b.moved, id) }

func (b *commitBuilder) seenElsewhere(id wire.SessionID) {
	if last := len(b.elsewhere) - 1; last < 0 || b.elsewhere[last] != id {
		makeRoom(&b.elsewhere, 1, 256)
		b.elsewhere = append(b.elsewhere, id)
	}
}

// resumedElsewhere also cuts the Commit. Otherwise a later resume on this member could fall into the same one, and its
// new connection would be taken for the stale one.
func (b *commitBuilder) resumedElsewhere(id wire.SessionID) {
	b.seenElsewhere(id)
	b.cut()
}

func (b *commitBuilder) changed() bool { return b.draft.Zxid() != b.frozen.Zxid() }

func (b *commitBuilder) hasUncutChanges() bool {
	return b.changed() || len(b.results)+len(b.moved)+len(b.elsewhere)+len(b.outcome.Closed) > 0
}

// isEmpty reports whether take would return nothing.
func (b *commitBuilder) isEmpty() bool { return !b.hasUncutChanges() && len(b.commits) == 0 }

// cut ends the current Commit, unless it is empty.
func (b *commitBuilder) cut() {
	if !b.hasUncutChanges() {
		return
	}
	if b.changed() {
		b.frozen = b.draft.Freeze()
	}
	b.lastChanges, b.lastResults = len(b.outcome.Changes), len(b.results)
	b.commits = append(b.commits, Commit{
		b.frozen, detach(&b.outcome.Changes), detach(&b.results), detach(&b.outcome.Closed), detach(&b.moved), detach(&b.elsewhere),
	})
	if b.outcome.PinsMuch {
		// Later Commits get another array, or large transactions would accumulate in this one.
		b.outcome.Changes, b.outcome.PinsMuch = nil, false
	}
}

// take cuts the current Commit, and removes and returns all that have been built.
func (b *commitBuilder) take() []Commit {
	b.cut()
	commits := b.commits
	b.commits = nil
	return commits
}
