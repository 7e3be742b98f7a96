package store

import (
	"context"
	"errors"
	"slices"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal"
)

// repair is one attempt to make a restart independent of the damaged files. Its steps are:
//
//  1. Write the small files anew. If the live segment is damaged, continue in a new one.
//  2. Write a snapshot, and read it back.
//  3. If uncommitted transactions lie above that snapshot and before the cut, log them again.
//  4. Set the damaged files aside.
//
// Nothing is removed before its replacement is durable, so a crash never leaves less than there was.
type repair struct {
	generation wal.Generation
	// cut is where the log is sound from. It is zero if no segment is damaged.
	cut         wal.Cut
	hasSnapshot bool
	// task runs job. Both are nil between two steps.
	task *task[snapshotResult]
	job  *repairJob
}

func (s *Store) wantsRepair() bool {
	c := &s.scrub
	if c.repair != nil {
		return c.repair.task == nil
	}
	return len(c.damage) > 0 && c.pass == nil && c.backoff.allows(s.options.Now())
}

// Repair takes the next step, if Scrub has asked for one. View must never be undone, tail all that is logged above it,
// and the log synced. A step that fails is logged and tried again later: an error is the log's, as from Sync.
func (s *Store) Repair(view *tree.View, tail []wire.Batch) error {
	s.collect()
	s.collectRepair()
	if !s.wantsRepair() || view.Zxid() < s.schedule.newest.zxid || !s.log.EndsWith(view.Zxid(), tail) {
		return nil
	}
	var err error
	if s.scrub.repair == nil {
		err = s.beginRepair()
	} else {
		err = s.continueRepair(view, tail)
	}
	if err != nil {
		s.endRepair(err)
	}
	return s.Sync()
}

// beginRepair leaves the snapshot to the next step. By then all that lies before the cut is usually committed.
func (s *Store) beginRepair() (err error) {
	c := &s.scrub
	c.repair = &repair{generation: s.log.Position().Generation}
	if err := s.repairSmallFiles(); err != nil {
		return err
	}
	s.forgetPurgedDamage()
	if len(c.damage) == 0 {
		s.endRepair(nil)
		return nil
	}
	var last wal.End
	for _, d := range c.damage {
		if d.generation == c.repair.generation && d.end.Sequence > last.Sequence {
			last = d.end
		}
	}
	if last.Sequence == 0 {
		return nil
	}
	var found bool
	if c.repair.cut, found = s.logDir.CutAfter(last); !found {
		c.repair.cut, err = s.log.Renew()
	}
	return err
}

// forgetPurgedDamage is for segments that a purge has removed since the pass, with the next one. There is no cut behind such a
// segment, and one at the end of the log would cost all the sound history before it.
func (s *Store) forgetPurgedDamage() {
	for _, d := range slices.Clone(s.scrub.damage) {
		if d.kind != segmentFile {
			continue
		}
		present := d
		_, present.cause = s.options.FS.Stamp(d.path)
		if _, hasCut := s.logDir.CutAfter(d.end); !hasCut && s.isObsolete(present) {
			s.noteRepaired(d, "", "a purge has removed a damaged file")
		}
	}
}

func (s *Store) repairSmallFiles() error {
	for _, d := range slices.Clone(s.scrub.damage) {
		if d.kind != recordFile && d.kind != endFile {
			continue
		}
		kept := copyEvidence(s.options.FS, d)
		var err error
		if d.kind == recordFile {
			err = s.writeRecord(s.record)
		} else {
			err = s.rewriteEnd()
		}
		if err != nil {
			return err
		}
		s.noteRepaired(d, kept, "repaired a damaged file by writing it anew")
	}
	return nil
}

func (s *Store) rewriteEnd() error {
	s.end.writing.Lock()
	defer s.end.writing.Unlock()
	return s.logDir.RecordEnd(s.log.End())
}

func (s *Store) continueRepair(view *tree.View, tail []wire.Batch) (err error) {
	r := s.scrub.repair
	if s.snapshotting != nil && s.snapshotting == s.scrub.confirming {
		return nil
	}
	if err := s.log.Commit(view.Zxid()); err != nil {
		return err
	}
	if !r.hasSnapshot || view.Zxid() > s.schedule.newest.zxid {
		// Ours is at least as new. Waiting would not do, since regular snapshots may follow each other without a gap.
		s.snapshotting.stop()
		s.collect()
		s.startRepairJob(view, view.Zxid() >= r.cut.Base)
		return nil
	}
	if s.snapshotting != nil {
		return nil
	}
	if r.cut, err = s.log.Rewrite(view.Zxid(), tail); err != nil {
		return err
	}
	s.startRepairJob(nil, true)
	return nil
}

// startRepairJob takes the place of a snapshot, so that no purge and no Install runs beside it.
func (s *Store) startRepairJob(view *tree.View, setsAside bool) {
	r := s.scrub.repair
	r.job = s.newRepairJob(view, slices.Clone(s.scrub.damage))
	r.job.cut, r.job.setsAside = r.cut, setsAside
	r.task = startTask(s.runSnapshot, r.job.run)
	s.snapshotting = r.task
}

// collectRepair takes in what a finished job has done.
func (s *Store) collectRepair() {
	r := s.scrub.repair
	if r == nil {
		return
	}
	if r.task.finished() {
		s.collect()
		job := r.job
		r.hasSnapshot = r.hasSnapshot || r.task.result.written
		r.task, r.job = nil, nil
		for _, done := range job.repaired {
			s.noteRepaired(done.damage, done.kept, repairedBySnapshot)
		}
		hasFailed := job.err != nil && !errors.Is(job.err, context.Canceled)
		if hasFailed || len(s.scrub.damage) == 0 {
			s.endRepair(job.err)
			return
		}
	}
	if r.task == nil && r.generation != s.log.Position().Generation {
		s.scrub.repair = nil // An Install has voided the cut.
	}
}

const repairedBySnapshot = "repaired a damaged file by writing a fresh snapshot"

func (s *Store) noteRepaired(d damage, kept, how string) {
	s.logRepair(d, kept, how)
	s.scrub.damage = slices.DeleteFunc(s.scrub.damage, func(other damage) bool { return other.path == d.path })
	s.scrub.count(func(i *Integrity) {
		i.Repaired++
		i.Unrepaired--
	})
}

func (s *Store) logRepair(d damage, kept, how string) {
	line := s.options.Log.Warn().AnErr("damage", d.cause).Str("file", d.path)
	if kept != "" {
		line = line.Str("kept", kept)
	}
	line.Msg(how + "; check this disk")
}

func (s *Store) endRepair(err error) {
	c, now := &s.scrub, s.options.Now()
	c.repair = nil
	leastWait := min(retryDelay, c.interval)
	if vfs.IsFull(err) {
		c.backoff.notBefore = now.Add(leastWait) // The operator who frees some space should not wait for an hour.
	} else {
		c.backoff.double(now, leastWait)
	}
	if err == nil {
		c.nextPass = now // The new files are on the same disk.
		return
	}
	s.options.Log.Error().Err(err).Stringer("retryIn", c.backoff.notBefore.Sub(now)).
		Msg("cannot repair the damaged files; this member may not start again from its own disk")
}
