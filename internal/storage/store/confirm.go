package store

import (
	"context"

	"github.com/troupe/troupe/internal/state/tree"
)

// ConfirmSnapshot is Snapshot for a view that the newest snapshot holds already. In the background it verifies that
// file, and writes it anew if it is damaged or gone. No snapshot may be under way.
func (s *Store) ConfirmSnapshot(v *tree.View) {
	id, newest, job := s.newestID(), s.schedule.newest, s.newRepairJob(v, nil)
	s.snapshotting = startTask(s.runSnapshot, func(ctx context.Context) snapshotResult {
		onMedium := job.snapshots
		onMedium.FS = &medium{FS: onMedium.FS, ctx: ctx, bytesPerSecond: urgentBytesPerSecond}
		found := damage{kind: snapshotFile, path: onMedium.File(id)}
		found.cause = checkTwice(func() error { return onMedium.Verify(id) })
		switch {
		case found.cause == nil:
			return snapshotResult{written: true, mark: newest}
		case !blamesFile(found.cause) || v.Zxid() != id.Zxid:
			s.options.Log.Warn().Err(found.cause).Msg("cannot confirm the newest snapshot")
			return snapshotResult{}
		}
		return s.replaceNewest(ctx, job, found)
	})
	s.scrub.confirming = s.snapshotting
}

// replaceNewest runs in the background.
func (s *Store) replaceNewest(ctx context.Context, job *repairJob, found damage) snapshotResult {
	job.damage = []damage{found}
	result, err := job.writeSnapshot(ctx)
	if err != nil {
		s.options.Log.Error().Err(err).AnErr("damage", found.cause).Msg("cannot replace the newest snapshot")
		return snapshotResult{}
	}
	s.logRepair(found, job.repaired[0].kept, repairedBySnapshot)
	s.scrub.count(func(i *Integrity) {
		i.Damaged++
		i.Repaired++
	})
	return result
}

// SnapshotConfirmed reports whether the last ConfirmSnapshot has ended with a sound file.
func (s *Store) SnapshotConfirmed() bool {
	return s.scrub.confirming.finished() && s.scrub.confirming.result.written
}
