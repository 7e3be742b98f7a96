package journal

import (
	"time"

	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// Scrubber is the part of the store that verifies its files, and repairs them.
type Scrubber interface {
	Scrub(interval time.Duration) (wantsRepair bool)
	Repair(view *tree.View, tail []wire.Batch) error
	ConfirmSnapshot(view *tree.View)
	SnapshotConfirmed() bool
}

// scrubTick lets the store take its next step.
type scrubTick struct{}

// scrub asks for the replica's history at each tick for as long as the store wants it, since a role that is ending
// does not answer. The journal keeps no view of its own, which would hold an old tree in memory.
func (j *journal) scrub() {
	interval := j.member.Config.VerifyInterval
	if interval == 0 || j.failed {
		return
	}
	j.member.After(min(time.Second, max(interval/4, time.Millisecond)), j.self, scrubTick{})
	// After a call that found the disk full, the store takes only that call again.
	if len(j.held) == 0 && j.storage.Scrub(interval) {
		j.directory.Elector.Send(msg.GetHistory{})
	}
}

func (j *journal) repair(history msg.History) error {
	if err := j.sync(); err != nil {
		return err
	}
	return j.storage.Repair(history.View, history.Tail)
}
