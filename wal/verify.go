package wal

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/troupe/troupe/wal/frame"
)

// File returns the path of the segment in which end lies.
func (d Dir) File(end End) string { return d.path(end.Sequence.name()) }

// Verify checks the checksums of one segment up to end. It may run concurrently with the Log, which never changes
// what it has synced. It returns the end of the segment before, which is zero if the header cannot be read.
func (d Dir) Verify(end End) (previous End, err error) {
	r, err := d.openSegment(end.Sequence)
	if err != nil {
		return End{}, err
	}
	for err == nil && r.Offset() < end.Offset {
		err = r.Skip()
	}
	if err == nil && r.Offset() != end.Offset {
		err = fmt.Errorf("%w: no frame ends at offset %d", frame.ErrDamaged, end.Offset)
	}
	if err != nil {
		err = r.errorAt(r.Offset(), err)
	}
	previous = End{end.Sequence - 1, r.header.PreviousBytes, r.header.Base}
	return previous, errors.Join(err, r.file.Close())
}

// VerifyRest reads what lies behind end in the live segment. Any content will do, but a start searches it for
// frames, and fails if it cannot be read.
func (d Dir) VerifyRest(end End) error {
	file, err := d.FS.OpenToRead(d.File(end))
	if err != nil {
		return fmt.Errorf("wal: %w", err)
	}
	n, err := io.Copy(io.Discard, io.NewSectionReader(file, end.Offset, math.MaxInt64-end.Offset))
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("wal: %s offset %d: %w", d.File(end), end.Offset+n, err)
	}
	return nil
}

// VerifyEnd checks the end file. It must not run concurrently with RecordEnd.
func (d Dir) VerifyEnd() error { return frame.ReadFile(d.FS, d.path(EndName), endMagic, new(End)) }
