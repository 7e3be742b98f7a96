package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/snapshot"
	"github.com/troupe/troupe/wal"
	"github.com/troupe/troupe/wal/frame"
)

const (
	minRetainedSnapshots = 3
	// Starting a segment costs two syncs, so a segment should last for many writes. Recovery and purge work in
	// whole segments, so it should be well below the log between two snapshots.
	defaultSegmentBytes = 32 << 20
	// While the history grows, no segment is reused. From frames of this size on, filling each with zeros would write several
	// times as much as the file system's records of a growing file do.
	largeFrameBytes = 32 << 10
)

// Open takes over the directories and recovers what they hold. All of that is durable on return.
func Open(o Options) (*Store, State, error) {
	for {
		s := newStore(o)
		state, err := s.open()
		if err == nil {
			s.purger.endAtStart = s.log.End()
			if o.keepsHistory() {
				s.purger.watch()
			}
			return s, state, nil
		}
		ownsFiles := len(s.locks) == 2
		hasRoomNow := vfs.IsFull(err) && ownsFiles && !s.isHalfAside() && s.DropHistory(err)
		if closeErr := s.Close(); !hasRoomNow {
			return nil, State{}, errors.Join(err, closeErr)
		}
	}
}

func (s *Store) openOrClose() (*Store, State, error) {
	state, err := s.open()
	if err != nil {
		return nil, State{}, errors.Join(err, s.Close())
	}
	return s, state, nil
}

// OpenExisting is Open for a tool, which must neither begin a history where it finds none nor set one aside.
func OpenExisting(o Options) (*Store, State, error) {
	s := newStore(o)
	s.forTool = true
	if err := s.refuseEmpty(); err != nil {
		return nil, State{}, err
	}
	return s.openOrClose()
}

func (s *Store) refuseEmpty() error {
	paths, err := ownFiles(s.options.FS, s.snapshots.Path)
	if err == nil && len(paths) == 0 {
		return fmt.Errorf("%s holds no data of troupe's; check dataDir", s.options.DataDir)
	}
	return err
}

func newStore(o Options) *Store {
	o.DataDir, o.LogDir = filepath.Clean(o.DataDir), filepath.Clean(o.LogDir)
	o.RetainSnapshots = max(o.RetainSnapshots, minRetainedSnapshots)
	if o.Go == nil {
		o.Go = func(work func()) { go work() }
	}
	if o.After == nil {
		o.After = func(delay time.Duration, work func()) { time.AfterFunc(delay, work) }
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Store{
		options:     o,
		endWarnings: o.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: retryDelay}),
		snapshots:   snapshot.Dir{FS: o.FS, Path: filepath.Join(o.DataDir, FolderName)},
		logDir: wal.Dir{
			FS: o.FS, Path: filepath.Join(o.LogDir, FolderName),
			SegmentBytes: cmp.Or(o.SegmentBytes, defaultSegmentBytes),
		},
	}
	if o.keepsHistory() {
		s.logDir.LargeFrameBytes = largeFrameBytes
	}
	s.purger = s.newPurger()
	return s
}

func (s *Store) open() (State, error) {
	began := time.Now()
	defer s.stopwatch.note(func(t *Timings) { t.Open.Add(microsSince(began)) })
	if err := s.claim(); err != nil {
		return State{}, err
	}
	if err := s.applyInitializeFile(); err != nil {
		return State{}, err
	}
	state, err := s.loadOrHeal()
	if err != nil {
		return State{}, err
	}
	if state.Healing || !state.IsBlank() {
		if err := s.consumeInitializeFile(); err != nil {
			return State{}, err
		}
	}
	s.readers.noteSynced(s.log.End())
	state.Record = s.record
	state.DeclaredNew = s.declaredNew
	return state, s.logDir.RecordEnd(s.log.End())
}

func (s *Store) loadOrHeal() (State, error) {
	state, err := s.loadMarked()
	if !errors.Is(err, frame.ErrDamaged) {
		return state, err
	}
	if !s.mayHeal() || s.forTool {
		return State{}, fmt.Errorf("%w; %s", err, restoreRemedy)
	}
	if err := s.markDamaged(err); err != nil {
		return State{}, err
	}
	return s.loadMarked()
}

// load recovers what the files hold. If they are at fault, the error wraps frame.ErrDamaged, and no log is open.
func (s *Store) load() (State, error) {
	if err := s.snapshots.Settle(); err != nil {
		return State{}, fmt.Errorf("store: %w", err)
	}
	if err := s.loadRecord(); err != nil {
		return State{}, err
	}
	ids, err := s.snapshots.List()
	if err != nil {
		return State{}, fmt.Errorf("store: %w", err)
	}
	if len(ids) == 0 {
		return s.initialize()
	}
	recovery, err := s.logDir.Recover()
	if err != nil {
		return State{}, err
	}
	// An Install writes one snapshot before it moves the log on. A second one proves that the log did move on, so
	// this log is an older one, which lacks the writes since.
	isFirstOfGeneration := len(ids) == 1 || ids[1].Generation != ids[0].Generation
	switch {
	case ids[0].Generation == recovery.Generation():
		return s.replay(recovery, ids)
	case ids[0].Generation == recovery.Generation()+1 && isFirstOfGeneration:
		return s.finishInstall(recovery, ids[0])
	default:
		return State{}, fmt.Errorf("store: the history is %w: %s does not belong to the log in %s, which is of generation %d",
			frame.ErrDamaged, s.snapshots.File(ids[0]), s.logDir.Path, recovery.Generation())
	}
}

// initialize begins an empty history. It writes a snapshot of the empty tree as well as a log, so that a later
// start notices the loss of either directory.
func (s *Store) initialize() (State, error) {
	if err := s.openBlankLog(); err != nil {
		return State{}, err
	}
	view := tree.New()
	_, err := s.stopwatch.writeSnapshot(context.Background(), &s.options, s.snapshots, 0, view)
	return State{View: view}, err
}

// openBlankLog creates a log, or takes over one that a crash during initialize has left.
func (s *Store) openBlankLog() error {
	hasLog, logErr := s.logDir.Exists()
	hadLog, endErr := exists(s.options.FS, s.endPath())
	err := errors.Join(logErr, endErr)
	switch {
	case err != nil:
		return fmt.Errorf("store: %w", err)
	case hadLog && !hasLog:
		return fmt.Errorf("store: the history is %w: the log and the snapshots are gone, and only %s is left of them", frame.ErrDamaged, s.endPath())
	case !hasLog:
		s.log, err = s.logDir.Create()
		return err
	}
	recovery, err := s.logDir.Recover()
	if err != nil {
		return err
	}
	end, err := recovery.End()
	if err != nil {
		return err
	}
	if end != (wal.Position{}) {
		return fmt.Errorf("store: the history is %w: %s holds a log but %s holds no snapshot", frame.ErrDamaged, s.logDir.Path, s.snapshots.Path)
	}
	return s.resume(recovery)
}

// finishInstall completes an Install that was cut short after its snapshot got its name.
func (s *Store) finishInstall(recovery *wal.Recovery, id snapshot.ID) (State, error) {
	view, _, err := s.loadNewest([]snapshot.ID{id})
	if err != nil {
		return State{}, err
	}
	end, err := recovery.End()
	if err != nil {
		return State{}, err
	}
	if err := s.resume(recovery); err != nil {
		return State{}, err
	}
	return State{Epochs: end.Epochs, View: view, Base: id.Zxid}, s.log.Reset(id.Zxid)
}

// loadNewest loads the newest valid snapshot of the newest generation, and lists the damaged ones that it
// skipped.
func (s *Store) loadNewest(ids []snapshot.ID) (view *tree.View, damaged []snapshot.ID, err error) {
	for i, id := range ids {
		if id.Generation != ids[0].Generation {
			break
		}
		var size int64
		if view, size, err = s.snapshots.Load(id); !errors.Is(err, frame.ErrDamaged) {
			s.schedule.newest = mark{zxid: id.Zxid, fileBytes: size}
			return view, ids[:i], err
		}
		s.options.Log.Warn().Err(err).Msg("skipping a damaged snapshot")
	}
	return nil, nil, fmt.Errorf("store: no usable snapshot: %w", err)
}

func (s *Store) replay(recovery *wal.Recovery, ids []snapshot.ID) (State, error) {
	began := time.Now()
	view, damaged, err := s.loadNewest(ids)
	if err != nil {
		return State{}, err
	}
	s.purger.unloadable = damaged
	loadMicros := microsSince(began)
	draft := view.Edit()
	warned := false
	// The log counts its growth from this start, so what is replayed since the snapshot counts as negative.
	since := &s.schedule.newest.growth
	// Even a damaged snapshot proves by its name that its zxid was committed.
	history, err := recovery.Replay(view.Zxid(), ids[0].Zxid, s.options.RecentBytes, func(b wire.Batch) error {
		since.Bytes -= int64(len(b.Bytes))
		for txn := range b.All() {
			since.Txns--
			err := draft.Apply(txn, nil)
			if err != nil && !errors.Is(err, tree.ErrDigestMismatch) {
				return err
			}
			if err != nil && !warned {
				warned = true
				s.options.Log.Warn().Err(err).Msg("digest mismatch in the log, which a ZooKeeper leader can cause; going on")
			}
		}
		return nil
	})
	if err != nil {
		return State{}, err
	}
	s.stopwatch.note(func(t *Timings) {
		t.SnapshotLoad.Add(loadMicros)
		t.Replay.Add(microsSince(began) - loadMicros)
		t.Replayed.Add(-since.Txns)
	})
	if err := s.resume(recovery); err != nil {
		return State{}, err
	}
	for _, id := range damaged {
		if err := s.snapshots.SetAside(id); err != nil {
			return State{}, fmt.Errorf("store: %w", err)
		}
	}
	s.purger.unloadable = nil
	return State{Epochs: s.log.Position().Epochs, View: draft.Freeze(), Base: history.Base, Log: history.Batches}, nil
}
