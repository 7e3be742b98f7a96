package wal

import (
	"errors"
	"fmt"
	"slices"

	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal/frame"
)

// maxPendingBytes bounds a frame, give or take one batch, and so the memory of writer and reader. An extra
// fdatasync costs little compared with writing this much.
const maxPendingBytes = 16 << 20

// Log is a log that is open for writing. After a failed write every later one fails too, because
// nobody knows what has reached the disk. Lack of room is the exception: a call whose error passes
// vfs.IsFull may be repeated, and then writes all its bytes anew.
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
	// unwritten is the frame that failed because the disk was full. It must be written before any other: the
	// checksum chain already includes it, and a part of it may be in the file.
	unwritten *sealedFrame

	averageFrameBytes int64
	coldThrough       sequence
}

// sealedFrame is an encoded frame, and the log's position once it is written.
type sealedFrame struct {
	pieces [][]byte
	bytes  int
	after  Position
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
	if err := l.roll(Position{}); err != nil {
		return nil, fmt.Errorf("wal: %w", err)
	}
	return l, nil
}

// Position returns where the log stands, counting what is not synced yet.
func (l *Log) Position() Position { return l.appended.Position }

// Growth returns how much has been appended since the log was opened.
func (l *Log) Growth() Growth { return l.growth }

// Append buffers a batch together with the commit point, which it caps at the last logged zxid. The batch's
// bytes must not change until they are synced.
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
	l.pending.SharedBytes(b.Bytes)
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
	next := Position{l.synced.Generation + 1, l.synced.Epochs, base, base}
	if err := l.roll(next); err != nil {
		return l.fail(err)
	}
	l.synced = next
	l.appended = cursor{Position: next}
	return nil
}

// Sync makes all buffered records durable with one write and one fdatasync.
func (l *Log) Sync() error {
	if l.failure == nil && l.unwritten != nil {
		if err := l.writeFrame(*l.unwritten); err != nil {
			return err
		}
	}
	if l.failure != nil || l.pending.Empty() {
		return l.failure
	}
	if l.shouldRoll(l.pending.Size()) {
		if err := l.roll(l.synced); err != nil {
			return l.fail(err)
		}
	}
	size := l.pending.Size()
	return l.writeFrame(sealedFrame{l.live.chain.SealPieces(l.pending), size, l.appended.Position})
}

func (l *Log) writeFrame(f sealedFrame) error {
	defer clear(f.pieces) // The builder keeps the list, which must not keep the batches.
	if err := l.live.write(f.pieces...); err != nil {
		l.unwritten = &sealedFrame{[][]byte{slices.Concat(f.pieces...)}, f.bytes, f.after}
		return l.fail(err)
	}
	l.noteFrame(f.bytes)
	l.synced = f.after
	l.unwritten = nil
	return nil
}

// Close syncs the log and appends an empty frame, which proves that the last real one was synced. After a
// failure it only closes the file.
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
	if vfs.IsFull(err) {
		return fmt.Errorf("wal: %w", err)
	}
	if err != nil {
		l.failure = fmt.Errorf("wal: %w", err)
	}
	return l.failure
}

func (s *liveSegment) write(pieces ...[]byte) error {
	if err := s.file.WritePiecesAt(pieces, s.usedBytes); err != nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	for _, piece := range pieces {
		s.usedBytes += int64(len(piece))
	}
	return nil
}
