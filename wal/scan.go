package wal

import (
	"errors"
	"fmt"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal/frame"
)

// scan reads consecutive segments and checks that they form one history.
type scan struct {
	cursor cursor
	window window
	apply  func(wire.Batch) error
	// The last frame that was read lies between these offsets. Before the first, they are equal.
	frameStart, frameEnd int64
	chain                frame.Chain
	torn, continued      bool
	// inspector is nil in a recovery.
	inspector Inspector
}

func newScan(first header, recentBytes int, apply func(wire.Batch) error) *scan {
	return &scan{
		cursor: cursor{Position: first.position()},
		window: window{base: first.Base, maxRecentBytes: recentBytes},
		apply:  apply,
	}
}

func discard(wire.Batch) error { return nil }

// segment reads one segment. Next is the header of the one after it, or nil if it is the last.
func (s *scan) segment(d Dir, number sequence, next *header) error {
	r, err := d.openSegment(number)
	if err != nil {
		return err
	}
	if err = s.frames(r, next); err == nil && s.continued {
		err = fmt.Errorf("%w: it continues in %s, which is missing", frame.ErrDamaged, (number + 1).name())
	}
	s.chain = r.Chain()
	if err != nil {
		err = r.errorAt(s.frameEnd, err)
	}
	return errors.Join(err, r.file.Close())
}

func (s *scan) frames(r *segmentReader, next *header) error {
	s.frameStart, s.frameEnd = r.Offset(), r.Offset()
	for next == nil || s.frameEnd < next.PreviousBytes {
		// Each frame gets memory of its own, because the window keeps parts of it.
		payload, err := r.Next(nil)
		if next == nil && errors.Is(err, frame.ErrDamaged) {
			return s.classifyEnd(r, err)
		}
		if err != nil {
			return err
		}
		for values := frame.NewValues(payload); values.More(); {
			if err := s.record(values); err != nil {
				return err
			}
		}
		s.frameStart, s.frameEnd = s.frameEnd, r.Offset()
	}
	if s.frameEnd != next.PreviousBytes || s.cursor.Last != next.Base || s.cursor.Epochs != next.position().Epochs {
		return fmt.Errorf("%w: it ends at %v, which is not where %s continues", frame.ErrDamaged, s.cursor.Last, next.Sequence.name())
	}
	return s.commit(next.Committed)
}

// classifyEnd decides whether a broken frame in the last segment is the end of the log, or damage before a later
// frame.
func (s *scan) classifyEnd(r *segmentReader, broken error) error {
	remains, err := r.Remains()
	if remains == frame.LaterFrame {
		return broken
	}
	s.torn = remains == frame.BrokenFrame
	return err
}

func (s *scan) record(values *frame.Values) error {
	switch kind, fields := values.Record(); {
	case kind == kindBatch && fields == 2:
		if committed, txns := wire.Zxid(values.Int()), values.Bytes(); values.Err() == nil {
			return s.batch(txns, committed)
		}
	case kind == kindEpochs && fields == 2:
		s.cursor.Epochs = wire.Epochs{Accepted: wire.Epoch(values.Int()), Current: wire.Epoch(values.Int())}
		if s.inspector != nil && values.Err() == nil {
			s.inspector.Epochs(s.frameEnd, s.cursor.Epochs)
		}
	case kind == kindTruncate && fields == 1:
		if z := wire.Zxid(values.Int()); values.Err() == nil {
			return s.truncate(z)
		}
	case kind == kindContinued && fields == 0:
		s.continued = true
	default:
		values.Reject(kind, fields)
	}
	return values.Err()
}

func (s *scan) batch(txns []byte, committed wire.Zxid) error {
	b, err := wire.ParseBatch(txns)
	if err != nil {
		return fmt.Errorf("%w: %w", frame.ErrDamaged, err)
	}
	if b.Empty() || !b.First.Follows(s.cursor.Last) {
		return fmt.Errorf("%w: batch from %v does not follow %v", frame.ErrDamaged, b.First, s.cursor.Last)
	}
	if s.inspector != nil {
		if err := s.inspector.Batch(s.frameEnd, b, committed); err != nil {
			return err
		}
	}
	s.cursor.extend(b)
	s.window.append(b)
	return s.commit(committed)
}

func (s *scan) truncate(z wire.Zxid) error {
	if z < s.cursor.Committed || z > s.cursor.Last {
		return fmt.Errorf("%w: truncation to %v is not within %v to %v", frame.ErrDamaged, z, s.cursor.Committed, s.cursor.Last)
	}
	if s.inspector != nil {
		s.inspector.Truncation(s.frameEnd, z)
	}
	s.cursor.truncate(z)
	s.window.truncate(z)
	return nil
}

func (s *scan) commit(z wire.Zxid) error {
	if z > s.cursor.Last {
		return fmt.Errorf("%w: commit point %v is past the end %v", frame.ErrDamaged, z, s.cursor.Last)
	}
	s.cursor.commit(z)
	return s.window.commit(z, s.apply)
}
