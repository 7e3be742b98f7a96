package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/troupe/troupe/internal/vfs"
)

const (
	// FolderName is the folder of our files, in dataDir and in dataLogDir.
	FolderName = "troupe"
	// The locks differ in name, so that they do not clash when two paths lead to one directory.
	snapshotLockName = "snapshot.lock"
	logLockName      = "log.lock"
)

// dirs returns dataDir, and then dataLogDir if that is another.
func (s *Store) dirs() []string { return slices.Compact([]string{s.options.DataDir, s.options.LogDir}) }

// claim creates, locks and guards both directories, and ends a handover that a crash has cut short.
func (s *Store) claim() error {
	// The first look leaves a ZooKeeper's directories untouched. Only the second is safe from an export.
	if err := s.refuseJavaData(); err != nil {
		return err
	}
	if err := s.lockBoth(); err != nil {
		return err
	}
	if err := s.refuseJavaData(); err != nil {
		return err
	}
	for _, dir := range s.dirs() {
		if err := guard(s.options.FS, dir); err != nil {
			return fmt.Errorf("store: cannot guard %s against a ZooKeeper server: %w", dir, err)
		}
	}
	return s.endHandover()
}

func (s *Store) lockBoth() error {
	if err := s.lock(s.snapshots.Path, snapshotLockName); err != nil {
		return err
	}
	return s.lock(s.logDir.Path, logLockName)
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

// refuseJavaData fails unless our files are the truth.
func (s *Store) refuseJavaData() error {
	o := s.options
	inData, dataErr := occupantOf(o.FS, o.DataDir)
	inLog, logErr := occupantOf(o.FS, o.LogDir)
	handingOver, err := s.inHandover()
	switch err = errors.Join(dataErr, logErr, err); {
	case err != nil:
		return fmt.Errorf("store: %w", err)
	case inData == javaFiles:
		return fmt.Errorf("store: %s holds the data of an Apache ZooKeeper server, which has not been imported", JavaFolder(o.DataDir))
	case handingOver && inData != guardFile:
		return fmt.Errorf("store: %s is out of date, and ZooKeeper's files are gone from %s; put them back, "+
			"or move the troupe folders of dataDir and dataLogDir away to start empty", s.snapshots.Path, JavaFolder(o.DataDir))
	case !handingOver && inLog == javaFiles:
		return fmt.Errorf("store: %s holds the data of an Apache ZooKeeper server, but %s holds none of its snapshots; "+
			"check dataDir and dataLogDir", JavaFolder(o.LogDir), JavaFolder(o.DataDir))
	}
	return nil
}
