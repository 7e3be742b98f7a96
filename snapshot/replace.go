package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/wal"
	"github.com/troupe/troupe/wal/frame"
)

// Replacement says how Replace checks the new file, and what becomes of the old.
type Replacement struct {
	// ReadBack is the file system through which the new file is verified.
	ReadBack vfs.FS
	// KeepAs is the path for a snapshot that has the new one's name. If it is empty, that snapshot is deleted.
	KeepAs string
}

// Replace is Write for a disk that is not trusted: the file gets its name only once it has been read back. It
// reports whether it has kept an earlier file of that name.
func (d Dir) Replace(ctx context.Context, generation wal.Generation, v *tree.View, r Replacement) (size int64, kept bool, err error) {
	id := ID{generation, v.Zxid()}
	size, err = vfs.WriteFileBesideLog(d.FS, d.unfinished(), func(out io.Writer) error {
		w := writer{ctx: ctx, out: out, block: frame.NewBuilder(), afterBlock: d.Pace}
		return w.view(generation, v)
	})
	if err != nil {
		return 0, false, fmt.Errorf("snapshot at %v: %w", v.Zxid(), err)
	}
	if err := verifyFile(r.ReadBack, d.unfinished(), id); err != nil {
		return 0, false, errors.Join(fmt.Errorf("a new file does not read back: %w", err), d.FS.Remove(d.unfinished()))
	}
	kept, err = d.takeName(id, r.KeepAs)
	return size, kept, err
}

// takeName never leaves the name without a file, since the old one may be readable after all.
func (d Dir) takeName(id ID, keepAs string) (kept bool, err error) {
	// The exchange fails if there is no old file, or if the file system has no such operation.
	if keepAs == "" || d.FS.Exchange(d.unfinished(), d.File(id)) != nil {
		if err := d.FS.Rename(d.unfinished(), d.File(id)); err != nil {
			return false, err
		}
		return false, d.FS.SyncDir(d.Path)
	}
	if err := d.FS.SyncDir(d.Path); err != nil {
		return false, err
	}
	if err := d.FS.Rename(d.unfinished(), keepAs); err != nil {
		return false, err
	}
	return true, d.FS.SyncDir(d.Path)
}
