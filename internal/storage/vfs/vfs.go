// Package vfs is the small file system interface that storage uses, so that tests can substitute a disk that
// fails.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"syscall"
)

// ErrLocked reports that somebody else holds a lock.
var ErrLocked = errors.New("locked")

// IsFull reports whether err says that the disk, or the user's quota on it, has no room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// FS is a file system. It may be used from several goroutines.
//
// A change to a directory is durable only after SyncDir. Until then a crash may keep any subset
// of the changes, but never half a rename.
type FS interface {
	// Create makes an empty file, or empties an existing one, and opens it.
	Create(path string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(path string) (File, error)
	// OpenToRead opens an existing file that is not ours to change.
	OpenToRead(path string) (File, error)
	// OpenUncached is OpenToRead for one goroutine that wants what the disk holds, and not what the page cache does.
	OpenUncached(path string) (File, error)
	IsDir(path string) (bool, error)
	// Stamp returns a value that changes when the file is written.
	Stamp(path string) (Stamp, error)
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	Mkdir(path string) error
	// Remove deletes a file or an empty directory.
	Remove(path string) error
	// Rename gives a file another name in the same directory, replacing any file of that name.
	Rename(from, to string) error
	// Exchange swaps two names in one directory, at once. Either may be a file or a directory.
	Exchange(a, b string) error
	SyncDir(dir string) error
	// Lock creates path if need be and holds it until Close or the end of the process.
	// It fails with ErrLocked rather than wait.
	Lock(path string) (io.Closer, error)
}

// Stamp is a file's size and the time of its last write, on a clock of the file system's choosing.
type Stamp struct{ Bytes, Written int64 }

// File is an open file.
//
// A write is durable only after Sync. Until then a crash may keep any subset of its sectors, but
// harms no byte outside it.
type File interface {
	io.ReaderAt
	io.WriterAt
	// WritePiecesAt is WriteAt of the pieces joined, without that copy.
	WritePiecesAt(pieces [][]byte, offset int64) error
	io.Closer
	Size() (int64, error)
	// Sync makes the content and the size durable.
	Sync() error
}

// EnsureDir creates dir and its missing parents, durably.
func EnsureDir(fsys FS, dir string) error {
	parent := filepath.Dir(dir)
	_, err := fsys.IsDir(dir)
	if err == nil {
		// A process may have been killed between making dir and syncing its parent. The parent may also be
		// inaccessible or read-only, so a failure is ignored.
		_ = fsys.SyncDir(parent)
		return nil
	}
	if !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := EnsureDir(fsys, parent); err != nil {
		return err
	}
	// Members that start together may share a parent.
	if err := fsys.Mkdir(dir); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return fsys.SyncDir(parent)
}

// pacedWriter fills a file from its start and syncs as it goes, so that a large write never builds a backlog.
type pacedWriter struct {
	file                                  File
	writtenBytes, syncedBytes, burstBytes int64
}

func (w *pacedWriter) Write(b []byte) (int, error) {
	n, err := w.file.WriteAt(b, w.writtenBytes)
	w.writtenBytes += int64(n)
	if err == nil && w.writtenBytes-w.syncedBytes >= w.burstBytes {
		w.syncedBytes = w.writtenBytes
		err = w.file.Sync()
	}
	return n, err
}

// WriteFile creates path, lets fill write its content, and syncs it. It returns the size.
// After a failure it removes the file, which may be what has filled the disk.
func WriteFile(fsys FS, path string, fill func(io.Writer) error) (int64, error) {
	return writeFile(fsys, path, 4<<20, fill)
}

// WriteFileBesideLog is a WriteFile that syncs more often, for use while the log is being written. An fsync of
// the log may have to wait for this file's unsynced bytes, which then takes about a millisecond on an SSD.
func WriteFileBesideLog(fsys FS, path string, fill func(io.Writer) error) (int64, error) {
	return writeFile(fsys, path, 1<<20, fill)
}

func writeFile(fsys FS, path string, burstBytes int64, fill func(io.Writer) error) (int64, error) {
	file, err := fsys.Create(path)
	if err != nil {
		return 0, err
	}
	w := pacedWriter{file: file, burstBytes: burstBytes}
	if err = fill(&w); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return 0, errors.Join(err, fsys.Remove(path))
	}
	return w.writtenBytes, nil
}

// CopyFile is WriteFile with the content of another file, from an offset on.
func CopyFile(fsys FS, from string, offset int64, to string) error {
	source, err := fsys.OpenToRead(from)
	if err != nil {
		return err
	}
	_, err = WriteFile(fsys, to, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(source, offset, math.MaxInt64-offset))
		return err
	})
	return errors.Join(err, source.Close())
}
