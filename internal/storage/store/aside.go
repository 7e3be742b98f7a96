package store

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/storage/vfs"
)

const (
	asidePrefix = "aside."
	// reasonName is the file that says why files were set aside. It is written last, so it marks the set as
	// complete.
	reasonName = "reason"
)

// asideSet numbers the files that were set aside at one time. Of those, troupe only ever deletes the history that no start needs.
type asideSet int

func (n asideSet) name(of string) string { return fmt.Sprintf("%s%d.%s", asidePrefix, int(n), of) }

func (n asideSet) pathFor(path string) string {
	return filepath.Join(filepath.Dir(path), n.name(filepath.Base(path)))
}

// asideSetsAmong returns the complete sets among the names in dataDir's folder, oldest first.
func asideSetsAmong(names []string) (sets []asideSet) {
	for _, name := range names {
		var set asideSet
		if _, err := fmt.Sscanf(name, asidePrefix+"%d.", &set); err == nil && name == set.name(reasonName) {
			sets = append(sets, set)
		}
	}
	slices.Sort(sets)
	return sets
}

// nextAside returns the first set that is not complete, and in which none of the current files' names is taken.
func (s *Store) nextAside() (asideSet, error) {
	names := []string{reasonName}
	for _, folder := range s.folders() {
		found, err := s.options.FS.List(folder)
		if err != nil {
			return 0, err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	for n := asideSet(1); ; n++ {
		taken := slices.ContainsFunc(names, func(name string) bool {
			_, found := slices.BinarySearch(names, n.name(name))
			return found
		})
		if !taken {
			return n, nil
		}
	}
}

// isHalfAside reports whether healing may have moved only some of the snapshots. The rest then do not tell which part
// of the log is needed.
func (s *Store) isHalfAside() bool {
	names, err := s.options.FS.List(s.snapshots.Path)
	if err != nil {
		return true
	}
	return slices.Contains(names, damagedName) && slices.ContainsFunc(names, func(name string) bool {
		var set asideSet
		_, err := fmt.Sscanf(name, asidePrefix+"%d.", &set)
		return err == nil && strings.HasPrefix(name, set.name(string(snapshotFile))) && !slices.Contains(names, set.name(reasonName))
	})
}

// KeepCopy sets aside a copy of the retained snapshots, their log and the record, and returns the pattern of its names.
// It must come directly after Open. After a failure it removes what it has copied, which may be what has filled the disk.
func (s *Store) KeepCopy(reason string) (string, error) {
	set, err := s.nextAside()
	if err != nil {
		return "", err
	}
	isHistory := s.purger.isHistory()
	var copies []string
	err = s.eachHistoryFile(func(path string) error {
		if isHistory(path) {
			return nil
		}
		if name := filepath.Base(path); !strings.HasPrefix(name, "snapshot.") && !strings.HasPrefix(name, "log.") && name != recordName {
			return nil
		}
		copies = append(copies, set.pathFor(path))
		return vfs.CopyFile(s.options.FS, path, 0, set.pathFor(path))
	})
	if err == nil {
		copies = append(copies, s.dataPath(set.name(reasonName)))
		err = s.ensureMarker(set.name(reasonName), reason+"\n")
	}
	if err != nil {
		// The reason goes first, so that a part of the set never passes for the whole.
		for _, path := range slices.Backward(copies) {
			if removeErr := s.options.FS.Remove(path); removeErr != nil && !errors.Is(removeErr, fs.ErrNotExist) {
				return "", errors.Join(err, removeErr)
			}
		}
		return "", err
	}
	return set.name("*"), nil
}

// eachHistoryFile visits all our files except the damaged and healing markers, and syncs each folder afterwards.
func (s *Store) eachHistoryFile(visit func(path string) error) error {
	for _, folder := range s.folders() {
		paths, err := ownFiles(s.options.FS, folder)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if name := filepath.Base(path); name == damagedName || name == healingName {
				continue
			}
			if err := visit(path); err != nil {
				return err
			}
		}
		if err := s.options.FS.SyncDir(folder); err != nil {
			return err
		}
	}
	return nil
}
