package wal

import (
	"errors"
	"fmt"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal/frame"
)

// ErrNotInLog says that the log does not reach back to a zxid, because of a purge or an installed snapshot.
var ErrNotInLog = errors.New("the log does not reach back that far")

// Reader reads the history above a zxid piece by piece, while the log is being written. It checks all that a recovery
// does, and holds a transaction back until no later record can truncate it. It keeps no file open between two calls,
// so a purge makes it fail, but never mislead. After an error it is of no use.
type Reader struct {
	dir   Dir
	after wire.Zxid
	// maxTailBytes bounds what is held back. With 0 there is no bound.
	maxTailBytes int

	// scan is nil before the first Read. Its last frame is in the segment that sequence numbers.
	scan     *scan
	sequence sequence
	// last is the last zxid that Read has returned or passed over, and ready what follows it.
	last       wire.Zxid
	ready      []wire.Batch
	readyBytes int
	// segmentBytes has the lengths of the finished segments from sequence on, as far as they are known.
	segmentBytes []int64
}

// Piece is a stretch of history without a gap.
type Piece struct {
	// Base is the zxid that Batches continue from. In the first piece it is the highest that is not above the zxid
	// that the Reader was made for.
	Base    wire.Zxid
	Batches []wire.Batch
	// LeftBytes is how much synced log follows.
	LeftBytes int64
}

// NewReader reads nothing yet.
func (d Dir) NewReader(after wire.Zxid, maxTailBytes int) *Reader {
	return &Reader{dir: d, after: after, maxTailBytes: maxTailBytes}
}

// Read returns the next transactions up to through: about wantedBytes of them, if there are so many. The log must be
// synced up to end, and have no truncation after end that reaches below through.
func (r *Reader) Read(end End, through wire.Zxid, wantedBytes int) (Piece, error) {
	if r.scan == nil {
		if err := r.begin(end); err != nil {
			return Piece{}, err
		}
	}
	if err := r.measureSegments(end); err != nil {
		return Piece{}, err
	}
	wantsMore := func() bool { return r.readyBytes < wantedBytes && r.scan.window.base < through }
	for wantsMore() {
		if err := r.readSegment(end, through, wantsMore); err != nil {
			return Piece{}, err
		}
	}
	return r.take(end, through, wantedBytes), nil
}

// begin finds the newest segment that starts at or below the wanted zxid.
func (r *Reader) begin(end End) error {
	segments, err := r.dir.segments()
	if err != nil {
		return fmt.Errorf("wal: %w", err)
	}
	var next *header
	for s := end.Sequence; len(segments) > 0 && s >= segments[0]; s-- {
		h, err := r.dir.readHeader(s)
		if err != nil {
			return err
		}
		if next != nil && h.Generation != next.Generation {
			break
		}
		if h.Base <= r.after {
			r.scan = newScan(h, 0, r.accept)
			r.sequence = s
			r.last = h.Base
			return nil
		}
		next = &h
	}
	return ErrNotInLog
}

func (r *Reader) measureSegments(end End) error {
	for s := r.sequence + sequence(len(r.segmentBytes)); s < end.Sequence; s++ {
		next, err := r.dir.readHeader(s + 1)
		if err != nil {
			return err
		}
		r.segmentBytes = append(r.segmentBytes, next.PreviousBytes)
	}
	return nil
}

// accept takes transactions that can no longer be truncated.
func (r *Reader) accept(b wire.Batch) error {
	// The segment may have begun with transactions that were truncated later.
	r.last = min(r.last, r.scan.window.base)
	passed, wanted := b.Split(r.after)
	if !passed.Empty() {
		r.last = passed.Last
	}
	if !wanted.Empty() {
		r.ready = append(r.ready, wanted)
		r.readyBytes += len(wanted.Bytes)
	}
	return nil
}

// readSegment reads on in the present segment, and moves to the next at its end.
func (r *Reader) readSegment(end End, through wire.Zxid, wantsMore func() bool) error {
	isLast := r.sequence == end.Sequence
	limit := end.Offset
	if !isLast {
		limit = r.segmentBytes[0]
	}
	if err := r.readFrames(limit, wantsMore); err != nil || !wantsMore() {
		return err
	}
	if isLast {
		if through <= r.scan.cursor.Committed || r.scan.cursor.floor(through) != through {
			return fmt.Errorf("wal: the log is %w: it lacks %v", frame.ErrDamaged, through)
		}
		return r.scan.commit(through) // No record follows that could truncate it.
	}
	next, err := r.dir.readHeader(r.sequence + 1)
	if err != nil {
		return err
	}
	if at := r.scan.cursor; r.scan.frameEnd != limit || at.Last != next.Base || at.Generation != next.Generation {
		return fmt.Errorf("wal: the log is %w: %s does not continue from %v", frame.ErrDamaged, r.dir.path(next.Sequence.name()), at.Last)
	}
	r.sequence++
	r.segmentBytes = r.segmentBytes[1:]
	r.scan.frameEnd = 0
	return r.scan.commit(next.Committed)
}

func (r *Reader) readFrames(limit int64, wantsMore func() bool) error {
	segment, err := r.dir.openSegment(r.sequence)
	if err != nil {
		return err
	}
	s := r.scan
	if s.frameEnd > 0 {
		segment.Resume(s.frameEnd, s.chain)
	}
	s.frameEnd = segment.Offset()
	for err == nil && s.frameEnd < limit && wantsMore() {
		err = r.readFrame(segment)
	}
	s.chain = segment.Chain()
	if err != nil {
		err = segment.errorAt(s.frameEnd, err)
	}
	return errors.Join(err, segment.file.Close())
}

func (r *Reader) readFrame(segment *segmentReader) error {
	payload, err := segment.Next(nil)
	if err != nil {
		return err
	}
	for values := frame.NewValues(payload); values.More(); {
		if err := r.scan.record(values); err != nil {
			return err
		}
	}
	r.scan.frameEnd = segment.Offset()
	if r.maxTailBytes > 0 && r.scan.window.tailBytes > r.maxTailBytes {
		return fmt.Errorf("more than %d bytes were logged with no commit point", r.maxTailBytes)
	}
	return nil
}

func (r *Reader) take(end End, through wire.Zxid, wantedBytes int) Piece {
	piece := Piece{Base: min(r.last, r.scan.window.base)}
	for wantedBytes > 0 && len(r.ready) > 0 && r.ready[0].First <= through {
		var due wire.Batch
		due, r.ready[0] = r.ready[0].Split(through)
		if r.ready[0].Empty() {
			r.ready = r.ready[1:]
		}
		piece.Batches = append(piece.Batches, due)
		r.readyBytes -= len(due.Bytes)
		wantedBytes -= len(due.Bytes)
		r.last = due.Last
	}
	piece.LeftBytes = int64(r.readyBytes+r.scan.window.tailBytes) + end.Offset - r.scan.frameEnd
	for _, bytes := range r.segmentBytes {
		piece.LeftBytes += bytes
	}
	return piece
}

// BytesAfter returns the size of the segments that a replay from z needs.
func (d Dir) BytesAfter(generation Generation, z wire.Zxid) (bytes int64, err error) {
	segments, err := d.segments()
	if err != nil || len(segments) == 0 {
		return 0, err
	}
	needed, err := d.headersAfter(segments, generation, z)
	for _, h := range needed {
		bytes += h.PreviousBytes
	}
	return bytes, err
}
