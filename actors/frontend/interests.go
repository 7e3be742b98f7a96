package frontend

import (
	"hash/crc32"
	"slices"
	"sync/atomic"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// interests tells the role which commits a loop must be woken for. It counts the loop's watched paths and its sessions by
// their hashes. So it may wake the loop in vain, but never lets it sleep through what a client has to be told.
// Only the loop changes it.
type interests struct {
	paths, sessions [interestSlots]atomic.Int32
	// allPaths stands in for the paths while those do not say which changes fire a watch.
	allPaths atomic.Bool
}

// With many more watches or sessions than this, a loop is seldom asleep.
const interestSlots = 1024

func (in *interests) ofPath(path []byte) *atomic.Int32 {
	return &in.paths[crc32.ChecksumIEEE(path)%interestSlots]
}

func (in *interests) ofSession(id wire.SessionID) *atomic.Int32 {
	const serverShift = 56 // An id begins with its server, and ends with a counter.
	return &in.sessions[(uint64(id)+uint64(id)>>serverShift*interestSlots/7)%interestSlots]
}

func (in *interests) mayConcern(commit *zab.Commit) bool {
	isWatched := func(change tree.Change) bool { return in.allPaths.Load() || in.ofPath(change.Path).Load() > 0 }
	isHere := func(id wire.SessionID) bool { return in.ofSession(id).Load() > 0 }
	return slices.ContainsFunc(commit.Changes, isWatched) || slices.ContainsFunc(commit.Closed, isHere) || slices.ContainsFunc(commit.Moved, isHere)
}
