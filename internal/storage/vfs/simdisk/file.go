package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"syscall"

	"github.com/troupe/troupe/internal/storage/vfs"
)

type file struct {
	disk              *Disk
	path              string
	node              *inode
	holdsLock, closed bool
}

func (f *file) operate(op string, do func(), interrupted func(cause error)) error {
	return f.disk.operate(op, f.path, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		do()
		return nil
	}, interrupted)
}

func (f *file) ReadAt(b []byte, offset int64) (n int, err error) {
	err = f.operate("read", func() { n = copy(b, f.node.data[min(int(offset), len(f.node.data)):]) }, nil)
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(b []byte, offset int64) (n int, err error) {
	write := func(count int) {
		n = count
		f.node.write(b[:n], int(offset))
		f.disk.writtenBytes += int64(n)
	}
	err = f.operate("write", func() { write(len(b)) }, func(error) { write(f.disk.random.IntN(len(b) + 1)) })
	return n, err
}

func (f *file) WritePiecesAt(pieces [][]byte, offset int64) error {
	_, err := f.WriteAt(slices.Concat(pieces...), offset)
	return err
}

func (f *file) Size() (size int64, err error) {
	err = f.operate("stat", func() { size = int64(len(f.node.data)) }, nil)
	return size, err
}

func (f *file) Sync() error {
	return f.operate("fdatasync", func() { f.node.flush(func() bool { return true }) }, func(cause error) {
		if !errors.Is(cause, ErrCrashed) {
			f.node.flush(randomSurvival(f.disk.random))
		}
	})
}

// Close frees the handle even when it fails, as close(2) does.
func (f *file) Close() error {
	release := func() {
		f.closed = true
		f.disk.openHandles--
		if f.holdsLock {
			delete(f.disk.locked, f.node)
		}
	}
	return f.operate("close", release, func(error) { release() })
}

type readOnlyFile struct{ vfs.File }

func (readOnlyFile) WriteAt([]byte, int64) (int, error) { return 0, syscall.EBADF }

func (readOnlyFile) WritePiecesAt([][]byte, int64) error { return syscall.EBADF }
