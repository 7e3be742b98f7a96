package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// uncachedBlockBytes is how much is read from the disk at once. It is a multiple of any sector size, as direct I/O
// requires. A write to the same file may have to wait for one such read.
const uncachedBlockBytes = 256 << 10

// uncachedFile serves reads of any size and offset from aligned blocks.
type uncachedFile struct {
	osFile
	// buffer is mapped, so that its address is aligned too. Its first blockBytes are the file's from blockOffset on.
	buffer      []byte
	blockOffset int64
	blockBytes  int
}

// OpenUncached implements FS.
func (OS) OpenUncached(path string) (File, error) {
	file, err := openDirect(path)
	if err != nil {
		return nil, err
	}
	buffer, err := unix.Mmap(-1, 0, uncachedBlockBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, errors.Join(os.NewSyscallError("mmap", err), file.Close())
	}
	return &uncachedFile{osFile: osFile{file}, buffer: buffer}, nil
}

func (f *uncachedFile) ReadAt(b []byte, offset int64) (int, error) {
	for n := 0; n < len(b); {
		at := offset + int64(n)
		if !f.holds(at) {
			if err := f.readBlock(at - at%uncachedBlockBytes); err != nil {
				return n, err
			}
		}
		if !f.holds(at) {
			return n, io.EOF
		}
		n += copy(b[n:], f.buffer[at-f.blockOffset:f.blockBytes])
	}
	return len(b), nil
}

func (f *uncachedFile) holds(offset int64) bool {
	return f.blockOffset <= offset && offset < f.blockOffset+int64(f.blockBytes)
}

// readBlock avoids os.File.ReadAt, which would follow a short read with one that is not aligned.
func (f *uncachedFile) readBlock(offset int64) error {
	f.blockOffset, f.blockBytes = offset, 0
	for {
		n, err := unix.Pread(int(f.Fd()), f.buffer, offset)
		if err == nil {
			f.blockBytes = n
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: "read", Path: f.Name(), Err: err}
		}
	}
}

func (f *uncachedFile) Close() error {
	f.blockBytes = 0
	return errors.Join(unix.Munmap(f.buffer), f.osFile.Close())
}
