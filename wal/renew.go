package wal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal/frame"
)

// Cut is the start of a segment. A replay from Base or above reads nothing before it.
type Cut struct {
	sequence sequence
	Base     wire.Zxid
}

// CutAfter returns the start of the segment that follows the one of end, if there is one and it can be read.
func (d Dir) CutAfter(end End) (cut Cut, found bool) {
	h, err := d.readHeader(end.Sequence + 1)
	return Cut{h.Sequence, h.Base}, err == nil
}

// FilesBefore returns the paths of the segments before a cut, oldest first.
func (d Dir) FilesBefore(cut Cut) (paths []string, err error) {
	segments, err := d.segments()
	for _, s := range segments {
		if s < cut.sequence {
			paths = append(paths, d.path(s.name()))
		}
	}
	return paths, err
}

// Renew continues the log in a new file. The log must be synced. After an error it is as it was, unless Sync
// fails too.
func (l *Log) Renew() (Cut, error) { return l.renew(l.synced, nil) }

// Rewrite is Renew with a segment that begins at base, and holds tail: all that is logged above base. The caller
// must have a durable snapshot at base, since a replay from further back fails at this segment.
func (l *Log) Rewrite(base wire.Zxid, tail []wire.Batch) (Cut, error) {
	if !l.EndsWith(base, tail) {
		return Cut{}, fmt.Errorf("wal: the transactions above %v are not those of the log, which ends at %v", base, l.synced.Last)
	}
	return l.renew(Position{l.synced.Generation, l.synced.Epochs, base, base}, tail)
}

// EndsWith reports whether tail leads from base, which is not below the commit point, to the end of the synced log.
func (l *Log) EndsWith(base wire.Zxid, tail []wire.Batch) bool {
	last := base
	for _, b := range tail {
		if b.Empty() || !b.First.Follows(last) {
			return false
		}
		last = b.Last
	}
	return l.appended.floor(base) == base && last == l.synced.Last && last == l.appended.Last
}

// renew takes no spare, since whatever has harmed the log may have harmed those too.
func (l *Log) renew(from Position, tail []wire.Batch) (Cut, error) {
	next := liveSegment{sequence: l.live.sequence + 1}
	if err := l.writeFirst(&next, from, tail); err != nil {
		return Cut{}, fmt.Errorf("wal: %w", err)
	}
	path := l.dir.path(next.sequence.name())
	if err := l.dir.FS.Rename(l.dir.path(firstName), path); err != nil {
		return Cut{}, l.fail(err)
	}
	if err := l.switchTo(next, path); err != nil {
		// The file has been renamed, so not even a full disk leaves the log as it was.
		return Cut{}, l.fail(errors.New(err.Error()))
	}
	return Cut{next.sequence, from.Last}, nil
}

// writeFirst makes all of a segment durable under a temporary name, so that a crash keeps all of it or none.
func (l *Log) writeFirst(next *liveSegment, from Position, tail []wire.Batch) (err error) {
	if _, err := l.dir.zeroFill(context.Background(), firstName, min(firstSegmentBytes, l.dir.SegmentBytes)); err != nil {
		return err
	}
	var file vfs.File
	if file, err = l.dir.FS.Open(l.dir.path(firstName)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	next.file = file
	if err := next.begin(from, l.live.usedBytes); err != nil {
		return err
	}
	records := frame.NewBuilder()
	for i, b := range tail {
		records.Record(kindBatch, 2)
		records.Int(int64(from.Committed))
		records.Bytes(b.Bytes)
		if i+1 < len(tail) && records.Size() < maxPendingBytes {
			continue
		}
		if err := next.write(next.chain.Seal(records)); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) isGone(spare Spare) bool {
	_, err := d.FS.IsDir(d.path(spare.name))
	return errors.Is(err, fs.ErrNotExist)
}
