package store

import (
	"context"
	"errors"
	"time"

	"github.com/troupe/troupe/internal/invariant"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal"
)

const (
	// A snapshot is due when the log has grown by half the size of the last one, which balances what
	// is written against what a restart replays, and by at least this much, which replays in under a second.
	minSnapshotGapBytes = 64 << 20
	// Replay takes its time by transactions more than by bytes. So while they are few, the log may grow by up to
	// longSnapshotGapBytes, and by one part in freeBytesPerGapByte of the disk's free room.
	fewTxns, longSnapshotGapBytes, freeBytesPerGapByte = 20_000, 256 << 20, 100
	// retryDelay keeps a full disk from being filled again and again, and the log readable.
	retryDelay = 10 * time.Second
)

// mark describes a snapshot.
type mark struct {
	zxid      wire.Zxid
	fileBytes int64
	// growth is what the log reported when the snapshot began.
	growth wal.Growth
}

// schedule is what decides when to snapshot and to purge.
type schedule struct {
	newest    mark
	retry     retry
	nextPurge time.Time
}

// retry holds back work that has failed.
type retry struct{ notBefore time.Time }

func (r *retry) postpone(now func() time.Time) { r.notBefore = now().Add(retryDelay) }

func (r *retry) allowed(now func() time.Time) bool {
	return r.notBefore.IsZero() || !now().Before(r.notBefore)
}

type spareResult struct {
	spare wal.Spare
	err   error
}

// WantsSnapshot reports whether a snapshot is due and none is being written.
func (s *Store) WantsSnapshot() bool {
	s.collect()
	if s.snapshotting != nil {
		return false
	}
	return s.isSnapshotDue() && s.schedule.retry.allowed(s.options.Now)
}

func (s *Store) isSnapshotDue() bool {
	now, newest := s.log.Growth(), s.schedule.newest
	txns, bytes := now.Txns-newest.growth.Txns, now.Bytes-newest.growth.Bytes
	switch {
	case s.options.SnapCount > 0:
		return txns >= int64(s.options.SnapCount)
	case bytes < max(minSnapshotGapBytes, newest.fileBytes/2):
		return false
	case txns >= fewTxns || s.options.Space == nil:
		return true
	}
	return bytes >= min(longSnapshotGapBytes, s.options.Space(s.logDir.Path).FreeBytes/freeBytesPerGapByte)
}

// Snapshot writes v in the background and then purges. V must be committed, and synced in the log.
// The call does nothing if a snapshot is being written, or if v is no newer than the last one.
func (s *Store) Snapshot(v *tree.View) {
	s.collect()
	if s.snapshotting != nil || v.Zxid() <= s.schedule.newest.zxid {
		return
	}
	if err := s.log.Commit(v.Zxid()); err != nil {
		invariant.Violated("store: snapshot ahead of the log: %v", err)
	}
	job := snapshotJob{
		options: s.options, snapshots: s.snapshots, purger: s.purger, stopwatch: &s.stopwatch,
		view: v, generation: s.log.Position().Generation, growth: s.log.Growth(),
		purge:     s.options.Purge && !s.options.Now().Before(s.schedule.nextPurge),
		spareRoom: s.log.SpareRoom(),
	}
	job.snapshots.Pace = newSnapshotPace(&s.logBytes, time.Now()).afterBlock
	s.snapshotting = startTask(s.runSnapshot, job.run)
}

func (s *Store) runSnapshot(work func()) {
	ended := s.snapshotEnded
	s.options.Go(func() {
		work()
		if ended != nil {
			ended()
		}
	})
}

// OnSnapshotEnd has ended called in the background after each snapshot, whether that was written or not.
func (s *Store) OnSnapshotEnd(ended func()) { s.snapshotEnded = ended }

// NewestSnapshot returns the zxid of the newest snapshot on disk, and whether another is being written.
func (s *Store) NewestSnapshot() (newest wire.Zxid, writing bool) {
	s.collect()
	return s.schedule.newest.zxid, s.snapshotting != nil
}

func (s *Store) prepareSpare() {
	size := s.log.WantsSpare()
	if size == 0 || s.preparing != nil || !s.prepareRetry.allowed(s.options.Now) {
		return
	}
	dir, logger := s.logDir, s.options.Log
	pace := sparePace{logBytes: &s.logBytes, roomBytes: &s.roomBytes, logBegan: s.logBytes.Load(), sizeBytes: size}
	s.preparing = startTask(s.options.Go, func(ctx context.Context) spareResult {
		dir.Pace = func(filledBytes int64) { pace.wait(ctx, filledBytes) }
		spare, err := dir.Prepare(ctx, size)
		if err != nil && !errors.Is(err, context.Canceled) {
			logger.Warn().Err(err).Msg("cannot prepare the next log segment; writes are slower until a retry succeeds")
		}
		return spareResult{spare, err}
	})
}

// collect takes in the results of finished tasks.
func (s *Store) collect() {
	if s.preparing.finished() {
		if result := s.preparing.result; result.err == nil {
			s.log.AddSpares(result.spare)
		} else {
			s.prepareRetry.postpone(s.options.Now)
		}
		s.preparing = nil
	}
	if s.snapshotting.finished() {
		result := s.snapshotting.result
		if result.written {
			s.schedule.newest = result.mark
		}
		if result.failed {
			s.schedule.retry.postpone(s.options.Now)
		}
		if result.purged {
			s.schedule.nextPurge = s.options.Now().Add(s.options.PurgeInterval)
		}
		s.log.AddSpares(result.spares...)
		s.snapshotting = nil
	}
}
