package wal

import (
	"context"
	"errors"
	"fmt"

	"github.com/troupe/troupe/internal/vfs"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal/frame"
)

// maxPendingBytes bounds a frame, give or take one batch, and so the memory of writer and reader.
// One more fdatasync is nothing beside writing this much.
const maxPendingBytes = 16 << 20

// Log is a log that is open for writing. After a failed write every later one fails too, because
// nobody knows what has reached the disk.
type Log struct {
	dir     Dir
	live    liveSegment
	spares  []Spare
	pending *frame.Builder
	// appended includes the pending records, and synced does not.
	appended cursor
	synced   Position
	growth   Growth
	failure  error
}

type liveSegment struct {
	sequence             sequence
	file                 vfs.File
	chain                frame.Chain
	usedBytes, fileBytes int64
}

// Create begins a log at the zero Position in a directory that has none.
func (d Dir) Create() (*Log, error) {
	l := &Log{dir: d, pending: frame.NewBuilder()}
	if err := l.roll(); err != nil {
		return nil, fmt.Errorf("wal: %w", err)
	}
	return l, nil
}

// Position returns where the log stands, counting what is not synced yet.
func (l *Log) Position() Position { return l.appended.Position }

// Growth returns how much has been appended since the log was opened.
func (l *Log) Growth() Growth { return l.growth }

// Append buffers a batch together with the commit point, as far as that is logged.
func (l *Log) Append(b wire.Batch, committed wire.Zxid) error {
	if b.Empty() || !b.First.Follows(l.appended.Last) {
		return fmt.Errorf("wal: batch from %v does not follow %v", b.First, l.appended.Last)
	}
	if l.pending.Size() >= maxPendingBytes {
		if err := l.Sync(); err != nil {
			return err
		}
	}
	l.growth.Txns += l.appended.extend(b)
	l.growth.Bytes += int64(len(b.Bytes))
	l.appended.commit(l.appended.floor(committed))
	l.pending.Record(kindBatch, 2)
	l.pending.Int(int64(l.appended.Committed))
	l.pending.Bytes(b.Bytes)
	return l.failure
}

// Commit raises the commit point to z, which must be synced. The next batch records it.
func (l *Log) Commit(z wire.Zxid) error {
	if z > l.synced.Last || l.appended.floor(z) < z {
		return fmt.Errorf("wal: %v is not in the synced log, which ends at %v", z, l.synced.Last)
	}
	l.appended.commit(z)
	return nil
}

// SetEpochs buffers new epochs. They never become durable without all that came before them.
func (l *Log) SetEpochs(epochs wire.Epochs) error {
	l.appended.Epochs = epochs
	l.pending.Record(kindEpochs, 2)
	l.pending.Int(int64(epochs.Accepted))
	l.pending.Int(int64(epochs.Current))
	return l.failure
}

// Truncate durably drops every transaction above z.
func (l *Log) Truncate(z wire.Zxid) error {
	if l.appended.floor(z) != z {
		return fmt.Errorf("wal: cannot truncate to %v: it is no logged zxid from the commit point %v to the end %v",
			z, l.appended.Committed, l.appended.Last)
	}
	l.appended.truncate(z)
	l.pending.Record(kindTruncate, 1)
	l.pending.Int(int64(z))
	return l.Sync()
}

// Reset durably begins the next generation, whose history is empty and continues from base.
// The epochs carry over.
func (l *Log) Reset(base wire.Zxid) error {
	if err := l.Sync(); err != nil {
		return err
	}
	l.synced = Position{l.synced.Generation + 1, l.synced.Epochs, base, base}
	l.appended = cursor{Position: l.synced}
	return l.fail(l.roll())
}

// Sync makes all buffered records durable with one write and one fdatasync.
func (l *Log) Sync() error {
	if l.failure != nil || l.pending.Empty() {
		return l.failure
	}
	// Without a spare the live segment grows, which is slower but keeps nobody waiting for one.
	if l.live.usedBytes+int64(l.pending.Size()) > l.live.fileBytes && len(l.spares) > 0 {
		if err := l.roll(); err != nil {
			return l.fail(err)
		}
	}
	if err := l.live.write(l.live.chain.Seal(l.pending)); err != nil {
		return l.fail(err)
	}
	l.synced = l.appended.Position
	return nil
}

// Close syncs the log and vouches for its last frame. After a failure it only frees the file.
func (l *Log) Close() error {
	var err error
	if l.failure == nil {
		if err = l.Sync(); err == nil {
			err = l.fail(l.live.write(l.live.chain.Seal(l.pending)))
		}
	}
	l.failure = errors.New("wal: the log is closed")
	return errors.Join(err, l.live.file.Close())
}

func (l *Log) fail(err error) error {
	if err != nil {
		l.failure = fmt.Errorf("wal: %w", err)
	}
	return l.failure
}

func (s *liveSegment) write(b []byte) error {
	if _, err := s.file.WriteAt(b, s.usedBytes); err != nil {
		return err
	}
	s.usedBytes += int64(len(b))
	return s.file.Sync()
}

// roll moves on to a new segment that continues from the synced position.
func (l *Log) roll() error {
	spare, err := l.takeSpare()
	if err != nil {
		return err
	}
	next := liveSegment{sequence: l.live.sequence + 1}
	if next.file, err = l.dir.FS.Open(l.dir.path(spare.name)); err != nil {
		return err
	}
	if err := l.publish(&next, spare); err != nil {
		return errors.Join(err, next.file.Close())
	}
	previous := l.live.file
	if l.live = next; previous != nil {
		return previous.Close()
	}
	return nil
}

func (l *Log) takeSpare() (Spare, error) {
	if len(l.spares) == 0 {
		return l.dir.zeroFill(context.Background(), firstName, min(firstSegmentBytes, l.dir.SegmentBytes))
	}
	spare := l.spares[0]
	l.spares = l.spares[1:]
	return spare, nil
}

// publish writes a spare's header, and only then gives it a segment's name.
func (l *Log) publish(next *liveSegment, spare Spare) (err error) {
	if next.fileBytes, err = next.file.Size(); err != nil {
		return err
	}
	values := frame.NewBuilder()
	err = values.Map(header{
		Sequence: next.sequence, Generation: l.synced.Generation,
		Base: l.synced.Last, Committed: l.synced.Committed,
		Accepted: l.synced.Epochs.Accepted, Current: l.synced.Epochs.Current,
		FileBytes: next.fileBytes, PreviousBytes: l.live.usedBytes,
	})
	if err != nil {
		return err
	}
	var preamble []byte
	next.chain, preamble = frame.NewChain(magic)
	if err := next.write(append(preamble, next.chain.Seal(values)...)); err != nil {
		return err
	}
	path := l.dir.path(next.sequence.name())
	if err := l.dir.FS.Rename(l.dir.path(spare.name), path); err != nil {
		return err
	}
	// An open file reports errors under the name by which it was opened.
	renamed, err := l.dir.FS.Open(path)
	if err != nil {
		return err
	}
	err, next.file = next.file.Close(), renamed
	return errors.Join(err, l.dir.FS.SyncDir(l.dir.Path))
}
