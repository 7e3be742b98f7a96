package snapshot

import (
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/wal/frame"
)

// Verify checks that a snapshot is whole and has its checksums. Unlike Load it holds only one block in memory.
func (d Dir) Verify(id ID) error { return verifyFile(d.FS, d.File(id), id) }

func verifyFile(fsys vfs.FS, path string, id ID) error {
	file, err := fsys.OpenToRead(path)
	if err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	offset, err := verify(file, id)
	if err = errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("snapshot: %s: offset %d: %w", path, offset, err)
	}
	return nil
}

// verify returns how far the file is sound.
func verify(file vfs.File, id ID) (offset int64, err error) {
	var h header
	r, err := frame.NewReader(file, magic, &h)
	if err != nil {
		return 0, err
	}
	if written := (ID{h.Generation, h.Zxid}); written != id {
		return 0, fmt.Errorf("%w: it was written as %s", frame.ErrDamaged, written.name())
	}
	var last block
	for more := true; more; more = r.Offset() < r.FileBytes() {
		last.offset = r.Offset()
		if err := r.Skip(); err != nil {
			return last.offset, err
		}
	}
	// A file that was cut between two frames has only sound ones.
	payload, err := r.Reread(last.offset)
	if err != nil {
		return last.offset, err
	}
	if err := last.decode(frame.NewValues(payload), maphash.MakeSeed()); err != nil {
		return last.offset, err
	}
	if !last.last {
		return r.Offset(), fmt.Errorf("%w: the end is missing", frame.ErrDamaged)
	}
	return r.Offset(), nil
}
