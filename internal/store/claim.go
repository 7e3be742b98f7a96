package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/troupe/troupe/internal/vfs"
)

const (
	folderName = "troupe"
	guardName  = "version-2"
	guardText  = `troupe keeps this directory's data in the folder "troupe", which Apache ZooKeeper cannot read.
This file stands where ZooKeeper's own folder would be, so that a ZooKeeper server started here by
mistake stops, instead of serving and voting with an empty tree. Do not remove it.
`
)

// claim creates, locks and guards both directories.
func (s *Store) claim() error {
	fsys := s.options.FS
	dirs := slices.Compact([]string{s.options.DataDir, s.options.LogDir})
	for _, dir := range dirs {
		if err := refuseJavaData(fsys, dir); err != nil {
			return err
		}
	}
	// The locks differ in name, so that they do not clash when two paths lead to one directory.
	if err := s.lock(s.snapshots.Path, "snapshot.lock"); err != nil {
		return err
	}
	if err := s.lock(s.logDir.Path, "log.lock"); err != nil {
		return err
	}
	for _, dir := range dirs {
		if err := guard(fsys, dir); err != nil {
			return fmt.Errorf("store: cannot guard %s against a ZooKeeper server: %w", dir, err)
		}
	}
	return nil
}

func (s *Store) lock(folder, name string) error {
	if err := vfs.EnsureDir(s.options.FS, folder); err != nil {
		return fmt.Errorf("store: cannot create %s: %w", folder, err)
	}
	lock, err := s.options.FS.Lock(filepath.Join(folder, name))
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("store: %s is %w by another troupe server; stop it, or give this one directories of its own",
			folder, vfs.ErrLocked)
	}
	if err != nil {
		return fmt.Errorf("store: %w", err)
	}
	s.locks = append(s.locks, lock)
	return nil
}

func refuseJavaData(fsys vfs.FS, dir string) error {
	path := filepath.Join(dir, guardName)
	var names []string
	isDir, err := fsys.IsDir(path)
	if isDir {
		names, err = fsys.List(path)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("store: %w", err)
	}
	if len(names) > 0 {
		return fmt.Errorf("store: %s holds the data of an Apache ZooKeeper server, which troupe cannot import; "+
			"give troupe empty directories, and let it catch up from the ensemble if there is one", path)
	}
	return nil
}

// guard makes version-2 a regular file, on which a Java server fails before it serves or votes.
func guard(fsys vfs.FS, dir string) error {
	path := filepath.Join(dir, guardName)
	isDir, err := fsys.IsDir(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	case isDir:
		err = fsys.Remove(path) // It fails unless the directory is still empty.
	case err == nil:
		return nil // If it is not durable yet, lock has just synced dir.
	}
	if err != nil {
		return err
	}
	_, err = vfs.WriteFile(fsys, path, func(w io.Writer) error {
		_, err := io.WriteString(w, guardText)
		return err
	})
	if err != nil {
		return err
	}
	return fsys.SyncDir(dir)
}
