package store

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/snapshot"
	"github.com/troupe/troupe/wal"
	"github.com/troupe/troupe/wal/frame"
)

// fileKind is how a file's name begins.
type fileKind string

const (
	snapshotFile fileKind = "snapshot."
	segmentFile  fileKind = "log."
	recordFile   fileKind = recordName
	endFile      fileKind = wal.EndName
)

// damage is a file that is gone, cannot be read or fails a checksum.
type damage struct {
	kind  fileKind
	path  string
	cause error
	// generation is the log's when the pass began.
	generation wal.Generation
	// end is set for a segment.
	end wal.End
}

func (d damage) isGone() bool { return errors.Is(d.cause, fs.ErrNotExist) }

// pass reads, in the background, the files that the store had when it began: the small files, the snapshots that a
// purge would keep, and the log from the oldest of those to the synced end.
type pass struct {
	fsys      vfs.FS
	snapshots snapshot.Dir
	logDir    wal.Dir
	newest    snapshot.ID
	retain    int
	end       wal.End
	hasRecord bool
	// endWriting keeps the end file, which is written in place, from changing during a read.
	endWriting sync.Locker

	result passResult
}

type passResult struct {
	damage []damage
	// incomplete says why some file was not verified.
	incomplete error
}

func (s *Store) newPass() *pass {
	return &pass{
		fsys: s.options.FS, snapshots: s.snapshots, logDir: s.logDir, newest: s.newestID(), retain: s.options.RetainSnapshots,
		end: s.log.End(), hasRecord: s.record != identity.Record{}, endWriting: &s.end.writing,
	}
}

func (s *Store) newestID() snapshot.ID {
	return snapshot.ID{Generation: s.log.Position().Generation, Zxid: s.schedule.newest.zxid}
}

func (p *pass) run(ctx context.Context) passResult {
	p.fsys = &medium{FS: p.fsys, ctx: ctx, bytesPerSecond: passBytesPerSecond}
	p.snapshots.FS, p.logDir.FS = p.fsys, p.fsys
	p.verifySmallFiles()
	oldest := p.verifySnapshots()
	p.verifyLog(oldest)
	return p.result
}

func (p *pass) verifySmallFiles() {
	p.verify(damage{kind: endFile, path: filepath.Join(p.logDir.Path, wal.EndName)}, true, func() error {
		p.endWriting.Lock()
		defer p.endWriting.Unlock()
		return p.logDir.VerifyEnd()
	})
	path := filepath.Join(p.snapshots.Path, recordName)
	p.verify(damage{kind: recordFile, path: path}, p.hasRecord, func() error {
		return frame.ReadFile(p.fsys, path, recordMagic, new(identity.Record))
	})
}

// verifySnapshots returns the zxid of the oldest.
func (p *pass) verifySnapshots() wire.Zxid {
	listed, err := p.snapshots.List()
	if !errors.Is(err, fs.ErrNotExist) {
		p.result.incomplete = errors.Join(p.result.incomplete, err)
	}
	ids := []snapshot.ID{p.newest}
	for _, id := range listed {
		if id.Generation == p.newest.Generation && id.Zxid < p.newest.Zxid && len(ids) < p.retain {
			ids = append(ids, id)
		}
	}
	for _, id := range ids {
		p.verify(damage{kind: snapshotFile, path: p.snapshots.File(id)}, id == p.newest, func() error { return p.snapshots.Verify(id) })
	}
	return ids[len(ids)-1].Zxid
}

// verifyLog goes backwards, since each segment's header says where the one before it ends.
func (p *pass) verifyLog(oldest wire.Zxid) {
	end, required := p.end, true
	for {
		var previous wal.End
		p.verify(damage{kind: segmentFile, path: p.logDir.File(end), end: end}, required, func() (err error) {
			previous, err = p.logDir.Verify(end)
			if err != nil || end != p.end {
				return err
			}
			return p.logDir.VerifyRest(end)
		})
		if previous.Sequence == 0 || previous.Last <= oldest {
			return
		}
		required = required && previous.Last > p.newest.Zxid
		end = previous
	}
}

// verify notes a file as damaged if check fails. A file that is not required may be gone.
func (p *pass) verify(file damage, required bool, check func() error) {
	file.generation = p.newest.Generation
	file.cause = checkTwice(check)
	switch {
	case file.cause == nil, file.isGone() && !required:
	case blamesFile(file.cause):
		p.result.damage = append(p.result.damage, file)
	default:
		p.result.incomplete = errors.Join(p.result.incomplete, file.cause)
	}
}

// checkTwice believes only a failure that repeats. A read error may pass, and a segment may have been purged and
// reused while it was being read.
func checkTwice(check func() error) error {
	if check() == nil {
		return nil
	}
	return check()
}

// blamesFile reports whether a new process would meet the same error.
func blamesFile(err error) bool {
	for _, ours := range []error{context.Canceled, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM} {
		if errors.Is(err, ours) {
			return false
		}
	}
	return true
}
