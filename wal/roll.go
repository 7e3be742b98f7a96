package wal

import (
	"context"
	"errors"
	"slices"

	"github.com/troupe/troupe/wal/frame"
)

// roll moves on to a new segment that continues from a position. If its error passes vfs.IsFull,
// the log is as it was.
func (l *Log) roll(from Position) error {
	spare, err := l.nextSpare()
	if err != nil {
		return err
	}
	next := liveSegment{sequence: l.live.sequence + 1}
	if next.file, err = l.dir.FS.Open(l.dir.path(spare.name)); err != nil {
		return err
	}
	// An open file reports errors under the name by which it was opened, so it is opened again below.
	if err := errors.Join(next.begin(from, l.live.usedBytes), next.file.Close()); err != nil {
		return err
	}
	path := l.dir.path(next.sequence.name())
	if err := l.dir.FS.Rename(l.dir.path(spare.name), path); err != nil {
		return err
	}
	if len(l.spares) > 0 {
		l.spares = l.spares[1:]
	}
	if err := l.switchTo(next, path); err != nil {
		// The file has been renamed, so the roll cannot be repeated. Drop the cause's type, or a full disk would
		// look like an error that may be retried.
		return errors.New(err.Error())
	}
	return nil
}

func (l *Log) nextSpare() (Spare, error) {
	l.spares = slices.DeleteFunc(l.spares, l.dir.isGone) // An operator may have deleted them to make room.
	if len(l.spares) > 0 {
		return l.spares[0], nil
	}
	return l.dir.zeroFill(context.Background(), firstName, min(firstSegmentBytes, l.dir.SegmentBytes))
}

// begin writes a segment's header, which must be durable before the file gets a segment's name.
func (s *liveSegment) begin(from Position, previousBytes int64) (err error) {
	if s.fileBytes, err = s.file.Size(); err != nil {
		return err
	}
	values := frame.NewBuilder()
	err = values.Map(header{
		Sequence: s.sequence, Generation: from.Generation, Base: from.Last, Committed: from.Committed,
		Accepted: from.Epochs.Accepted, Current: from.Epochs.Current, FileBytes: s.fileBytes, PreviousBytes: previousBytes,
	})
	if err != nil {
		return err
	}
	var preamble []byte
	s.chain, preamble = frame.NewChain(magic)
	return s.write(append(preamble, s.chain.Seal(values)...))
}

// switchTo makes next the live segment, once its name is durable.
func (l *Log) switchTo(next liveSegment, path string) (err error) {
	if err := l.dir.FS.SyncDir(l.dir.Path); err != nil {
		return err
	}
	if next.file, err = l.dir.FS.Open(path); err != nil {
		return err
	}
	previous := l.live
	l.live = next
	if previous.file != nil {
		return previous.closeAsContinued()
	}
	return nil
}

// closeAsContinued appends a record that says another segment follows, so that recovery notices if that one is lost.
// Nothing else depends on the record, so it is not synced and a failed write is ignored.
func (s *liveSegment) closeAsContinued() error {
	marker := frame.NewBuilder()
	marker.Record(kindContinued, 0)
	_, _ = s.file.WriteAt(s.chain.Seal(marker), s.usedBytes)
	return s.file.Close()
}
