package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/snapshot"
	"github.com/troupe/troupe/wal"
	"github.com/troupe/troupe/wal/frame"
)

// Files are snapshots and a log that belong together, for a reader that changes nothing and takes no lock.
type Files struct {
	Snapshots snapshot.Dir
	Log       wal.Dir
	// Record is zero if its file is missing or damaged.
	Record identity.Record
}

// FindFiles returns the files that a member uses, and the sets that it has put aside, oldest first.
func FindFiles(fsys vfs.FS, dataDir, logDir string) (current Files, aside []Files, err error) {
	s := newStore(Options{FS: fsys, DataDir: dataDir, LogDir: logDir})
	names, err := namesIn(fsys, s.snapshots.Path)
	switch {
	case err != nil:
		return Files{}, nil, err
	case slices.Contains(names, migrationName):
		return Files{}, nil, fmt.Errorf("%s is out of date, since the data has been exported or is being imported", s.snapshots.Path)
	case len(names) == 0:
		return Files{}, nil, fmt.Errorf("%s holds no data of troupe's; check dataDir", dataDir)
	}
	hasLogFolder, err := exists(fsys, s.logDir.Path)
	if err != nil {
		return Files{}, nil, err
	}
	if !hasLogFolder {
		return Files{}, nil, fmt.Errorf("%s holds no log of troupe's; check dataLogDir", logDir)
	}
	for _, set := range asideSetsAmong(names) {
		files, err := s.filesNamed(set.name(""))
		if err != nil {
			return Files{}, nil, err
		}
		aside = append(aside, files)
	}
	current, err = s.filesNamed("")
	return current, aside, err
}

func (s *Store) filesNamed(prefix string) (Files, error) {
	fsys := prefixedFS{s.options.FS, prefix}
	files := Files{Snapshots: snapshot.Dir{FS: fsys, Path: s.snapshots.Path}, Log: wal.Dir{FS: fsys, Path: s.logDir.Path}}
	err := frame.ReadFile(fsys, s.dataPath(recordName), recordMagic, &files.Record)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, frame.ErrDamaged) {
		files.Record = identity.Record{}
		return files, nil
	}
	return files, err
}
