package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/troupe/troupe/internal/vfs"
)

// The directories change hands at one moment: when dataDir's guard and ZooKeeper's folder swap names.
// The handover note is there from before that until our files are the truth again. Without it we
// delete nothing of ours, so a ZooKeeper that came up empty after someone removed the guard costs no data.
const (
	handoverName = "handover"
	handoverText = `While ../version-2 is a folder, it holds the data, and the troupe folders are out of date.
The next start of troupe imports it and replaces what they hold.
`
)

func (s *Store) handoverNote() string { return filepath.Join(s.snapshots.Path, handoverName) }

func (s *Store) inHandover() (bool, error) {
	_, err := s.options.FS.IsDir(s.handoverNote())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (s *Store) beginHandover() error {
	switch begun, err := s.inHandover(); {
	case err != nil:
		return err
	case begun:
		return s.options.FS.SyncDir(s.snapshots.Path)
	}
	return writeNote(s.options.FS, s.handoverNote(), handoverText)
}

// endHandover is due once both guards stand.
func (s *Store) endHandover() error {
	if begun, err := s.inHandover(); err != nil || !begun {
		return err
	}
	if err := s.syncDirs(); err != nil {
		return err
	}
	if err := s.options.FS.Remove(s.handoverNote()); err != nil {
		return err
	}
	return s.options.FS.SyncDir(s.snapshots.Path)
}

// syncDirs makes durable a swap that a killed process may have left.
func (s *Store) syncDirs() error {
	for _, dir := range s.dirs() {
		if err := s.options.FS.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

// ownFiles returns the paths of all that we store in a folder of ours.
func ownFiles(fsys vfs.FS, folder string) (paths []string, err error) {
	names, err := fsys.List(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if !slices.Contains([]string{snapshotLockName, logLockName, handoverName}, name) {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths, err
}

// refuseRivalHistories fails if we have files that ZooKeeper's are not known to have superseded.
func (s *Store) refuseRivalHistories() error {
	if begun, err := s.inHandover(); err != nil || begun {
		return err
	}
	for _, folder := range []string{s.snapshots.Path, s.logDir.Path} {
		paths, err := ownFiles(s.options.FS, folder)
		if err != nil {
			return err
		}
		if len(paths) > 0 {
			return fmt.Errorf("both %s and %s hold data, and no export has led from one to the other; "+
				"in dataDir and dataLogDir, move away the folders of the one that is out of date", JavaFolder(s.options.DataDir), folder)
		}
	}
	return nil
}
