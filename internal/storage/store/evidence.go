package store

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/storage/vfs"
)

const (
	// evidencePrefix begins the name of a damaged file that a repair has replaced.
	evidencePrefix = asidePrefix + "damaged."
	// maxEvidence is how many snapshots, and how many segments, are kept so. A failing disk must not fill up with them.
	maxEvidence = 2
)

// evidencePath returns where to keep a damaged file, or "" if there are enough of its kind.
func evidencePath(fsys vfs.FS, d damage) string {
	folder, name := filepath.Split(d.path)
	names, err := fsys.List(folder)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, evidencePrefix+string(d.kind)) })
	if err != nil || len(names) >= maxEvidence {
		return ""
	}
	return filepath.Join(folder, evidencePrefix+name)
}

// moveEvidence renames or deletes a damaged file, and returns its new path if it has one.
func moveEvidence(fsys vfs.FS, d damage) (kept string, err error) {
	kept = evidencePath(fsys, d)
	if kept == "" {
		err = fsys.Remove(d.path)
	} else {
		err = fsys.Rename(d.path, kept)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return kept, err
}

// copyEvidence copies a small file as the disk has it, and returns the copy's path. A file that cannot be copied is
// repaired all the same, and the path is then "".
func copyEvidence(fsys vfs.FS, d damage) (kept string) {
	kept = evidencePath(fsys, d)
	if kept == "" || vfs.CopyFile(uncachedFS{fsys}, d.path, 0, kept) != nil {
		return ""
	}
	return kept
}

type uncachedFS struct{ vfs.FS }

func (u uncachedFS) OpenToRead(path string) (vfs.File, error) { return u.OpenUncached(path) }
