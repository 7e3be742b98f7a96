package migrate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/javadata"
	"github.com/troupe/troupe/internal/wire"
)

const remedy = "ZooKeeper's files are unchanged: restore them from a backup, or, if the other members are a healthy quorum, " +
	"move version-2 away in dataDir and dataLogDir and let this one catch up"

var errAheadOfLog = errors.New("it shows transactions that the log lacks")

// skipped is a snapshot that could not be used.
type skipped struct {
	zxid  wire.Zxid
	cause error
}

// load replays the logs over the newest snapshot from which they lead to an exact tree.
func (s *source) load() (*replay, error) {
	var unusable []skipped
	for _, file := range slices.Backward(filesOf(javadata.SnapshotKind, s.found.snapshots)) {
		path := filepath.Join(s.folders.Snapshots, file.Name)
		snapshot, err := s.readSnapshot(path)
		if _, diskFailed := errors.AsType[*fs.PathError](err); diskFailed {
			return nil, err
		}
		if err == nil {
			r := newReplay(s.options, snapshot, file.Zxid)
			if err := s.replayLogs(r); err != nil {
				return nil, withCauses(err, unusable)
			}
			if r.isExact() {
				s.warnOfLostACLs(snapshot)
				return r, s.checkNothingLost(r, unusable)
			}
			err = fmt.Errorf("%s: %w, up to %v", path, errAheadOfLog, r.fuzzyUntil)
		}
		if !s.options.live || !wasInterrupted(err) {
			s.options.Log.Warn().Err(err).Msg("import: skipping a snapshot")
		}
		// Java acknowledges a leader's snapshot only after renaming it, so skipping a .tmp file loses nothing.
		if !strings.HasSuffix(file.Name, ".tmp") {
			unusable = append(unusable, skipped{file.Zxid, err})
		}
	}
	if err := s.checkMayStartEmpty(unusable); err != nil {
		return nil, withCauses(err, unusable)
	}
	r := newReplay(s.options, javadata.Snapshot{Tree: tree.New().Edit()}, 0)
	r.beginning = &beginning{opened: map[wire.SessionID]bool{}}
	if err := s.replayLogs(r); err != nil {
		return nil, withCauses(err, unusable)
	}
	return r, s.checkNothingLost(r, unusable)
}

// warnOfLostACLs names the nodes whose ACL the replay has not supplied either. ZooKeeper starts on such files, and so do we.
func (s *source) warnOfLostACLs(replayed javadata.Snapshot) {
	if paths := replayed.NodesWithoutACL(); len(paths) > 0 {
		s.options.Log.Warn().Str("nodes", javadata.NameSome(paths)).
			Msg("import: neither the snapshot nor the log has the ACL of some nodes, so nobody has access to them; set it as the super user")
	}
}

// wasInterrupted reports whether a snapshot is unusable only because ZooKeeper had not finished writing.
func wasInterrupted(cause error) bool {
	return errors.Is(cause, javadata.ErrTorn) || errors.Is(cause, errAheadOfLog)
}

func withCauses(err error, unusable []skipped) error {
	if _, diskFailed := errors.AsType[*fs.PathError](err); diskFailed {
		return err
	}
	if len(unusable) > 0 {
		err = fmt.Errorf("%w; and without that snapshot, %w", unusable[0].cause, err)
	}
	return fmt.Errorf("%w; %s", err, remedy)
}

// checkNothingLost verifies that the logs cover the snapshots that were skipped. They never cover one that came
// from a leader's SNAP.
func (s *source) checkNothingLost(r *replay, unusable []skipped) error {
	last := r.head.Zxid()
	for i, snapshot := range unusable {
		interrupted := wasInterrupted(snapshot.cause)
		var lost bool
		switch z := snapshot.zxid; {
		case last < z:
			// A follower can apply a commit before it has logged it. It has not acknowledged that transaction,
			// so an interrupted snapshot that is ahead of the log is no loss.
			lost = s.options.Standalone || !interrupted || last == r.start || last.Epoch() != z.Epoch()
			// Java stores the new epoch after the snapshot of its catch-up, and acknowledges after both. So with
			// an older epoch on disk, an interrupted snapshot was never acknowledged.
			if stored, err := s.epoch(javadata.CurrentEpochName, z.Epoch()); err == nil && stored < z.Epoch() && !s.options.Standalone {
				lost = !interrupted
			}
		case z.Counter() == 0:
			// The snapshot is at the start of an epoch, and no zxid says where the previous epoch ended. Only a
			// later digest can show that the logs have no gap there, and releases before 3.6 write none.
			if last > z && r.mismatch != nil {
				return withCauses(r.mismatch, unusable[i:])
			}
			if z > r.start && r.digestMatched < z {
				return withCauses(fmt.Errorf("the logs in %s have no digest to show that they lead to %v", s.folders.Logs, z), unusable[i:])
			}
		default:
			lost = !r.passed(z)
		}
		if lost {
			return withCauses(fmt.Errorf("the logs in %s do not lead to %v", s.folders.Logs, snapshot.zxid), unusable[i:])
		}
	}
	if r.mismatch != nil {
		s.options.Log.Warn().Err(r.mismatch).Msg("import: digest mismatch in the log; ZooKeeper goes on after one, and so does troupe")
	}
	return nil
}

func (s *source) readSnapshot(path string) (javadata.Snapshot, error) {
	file, err := s.options.FS.OpenToRead(path)
	if err != nil {
		return javadata.Snapshot{}, err
	}
	size := s.found.snapshots[filepath.Base(path)].Bytes
	snapshot, err := javadata.ReadSnapshot(io.NewSectionReader(withProgress(file, path, size, s.options.Log), 0, size))
	if err = errors.Join(err, file.Close()); err != nil {
		return javadata.Snapshot{}, fmt.Errorf("%s %w", path, err)
	}
	return snapshot, nil
}

func (s *source) replayLogs(r *replay) error {
	logs := filesOf(javadata.LogKind, s.found.logs)
	if len(logs) == 0 && r.start > 0 {
		s.options.Log.Warn().Str("folder", s.folders.Logs).Msg("import: no logs, so the snapshot is all that there is; is dataLogDir right?")
	}
	for len(logs) > 1 && logs[1].Zxid <= r.start {
		logs = logs[1:]
	}
	// A power cut can leave valid records after a broken one. We know that they were never acknowledged only if
	// a later log continues from the break. Otherwise the break is damage.
	var damage error
	for _, log := range logs {
		path := filepath.Join(s.folders.Logs, log.Name)
		end, err := s.readLog(path, func(_ int64, txn wire.Txn) error {
			if txn.Zxid() == r.head.Zxid()+1 {
				damage = nil
			}
			if damage != nil {
				return damage
			}
			return r.take(txn)
		})
		switch {
		case err != nil && errors.Is(err, damage):
			return damage
		case err != nil:
			return err
		case end.Damage != nil:
			damage = fmt.Errorf("%s %w", path, end.Damage)
		case end.Torn && !s.options.live:
			s.endsTorn = log == logs[len(logs)-1]
			s.options.Log.Warn().Str("file", path).Int64("offset", end.Offset).Msg("import: dropped a torn record at the end of a log")
		}
	}
	return damage
}

func (s *source) readLog(path string, visit func(int64, wire.Txn) error) (javadata.LogEnd, error) {
	file, err := s.options.FS.OpenToRead(path)
	if err != nil {
		return javadata.LogEnd{}, err
	}
	size := s.found.logs[filepath.Base(path)].Bytes
	read := javadata.ReadLog
	if s.options.live {
		read = readLiveLog
	}
	end, err := read(withProgress(file, path, size, s.options.Log), size, visit)
	if err = errors.Join(err, file.Close()); err != nil {
		return javadata.LogEnd{}, fmt.Errorf("%s %w", path, err)
	}
	return end, nil
}
