package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// The files hold every node's data whatever its ACL, so other users may not read them.
const (
	fileMode = 0o640
	dirMode  = 0o750
)

// OS is the operating system's file system.
type OS struct{}

// Create implements FS.
func (OS) Create(path string) (File, error) { return openFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC) }

// Open implements FS.
func (OS) Open(path string) (File, error) { return openFile(path, os.O_RDWR) }

// OpenToRead implements FS.
func (OS) OpenToRead(path string) (File, error) { return openFile(path, os.O_RDONLY) }

// Stamp implements FS.
func (OS) Stamp(path string) (Stamp, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}, err
	}
	return Stamp{info.Size(), info.ModTime().UnixNano()}, nil
}

// IsDir implements FS.
func (OS) IsDir(path string) (bool, error) {
	info, err := os.Stat(path)
	return err == nil && info.IsDir(), err
}

// List implements FS.
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Mkdir implements FS.
func (OS) Mkdir(path string) error { return os.Mkdir(path, dirMode) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Exchange implements FS.
func (OS) Exchange(a, b string) error {
	err := exchange(a, b)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = fmt.Errorf("this file system cannot swap two names at once: %w", err)
	}
	if err != nil {
		return &os.LinkError{Op: "exchange", Old: a, New: b, Err: err}
	}
	return nil
}

// SyncDir implements FS.
func (OS) SyncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Lock implements FS. It uses flock, which unlike fcntl also keeps apart two members in one process.
func (OS) Lock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return osLock{file}, nil
	}
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = ErrLocked
	}
	return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, file.Close())
}

type osLock struct{ file *os.File }

// Close unlocks first, because a child between fork and exec shares the descriptor and its lock.
func (l osLock) Close() error {
	return errors.Join(unix.Flock(int(l.file.Fd()), unix.LOCK_UN), l.file.Close())
}

type osFile struct{ *os.File }

func openFile(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, flags, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{file}, nil
}

func (f osFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

// WritePiecesAt leaves what a call has not taken to WriteAt, which tries again or names the error.
func (f osFile) WritePiecesAt(pieces [][]byte, offset int64) error {
	const mostPieces = 1024 // IOV_MAX on Linux and macOS.
	taken, _ := unix.Pwritev(int(f.Fd()), pieces[:min(len(pieces), mostPieces)], offset)
	taken = max(taken, 0)
	for _, piece := range pieces {
		done := min(taken, len(piece))
		taken -= done
		if done < len(piece) {
			if _, err := f.WriteAt(piece[done:], offset+int64(done)); err != nil {
				return err
			}
		}
		offset += int64(len(piece))
	}
	return nil
}
