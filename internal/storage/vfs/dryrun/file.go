package dryrun

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/troupe/troupe/internal/storage/vfs"
)

// maxKeptBytes bounds what is remembered of one file. Of a snapshot as large as the tree, only the size matters.
const maxKeptBytes = 1 << 20

// write is a range of a file that has been written. Its content is nil if that is all zeros, or forgotten.
type write struct {
	offset, bytes int64
	content       []byte
	forgotten     bool
}

var errForgotten = errors.New("a dry run cannot read back a large file")

type file struct {
	disk *FS
	node *node
	// real is nil for a new file. Nothing is ever written to it.
	real *os.File
}

func (d *FS) open(n *node, flags int) (vfs.File, error) {
	f := file{disk: d, node: n}
	if n.real == "" {
		return f, nil
	}
	// A file that is open for writing would pass for that of a running server.
	if flags != os.O_RDONLY {
		if err := n.checkOpens(flags); err != nil {
			return nil, err
		}
	}
	var err error
	if f.real, err = os.Open(n.real); err != nil {
		return nil, err
	}
	return f, nil
}

func (f file) ReadAt(b []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.real != nil && len(f.node.writes) == 0 {
		return f.real.ReadAt(b, offset)
	}
	end := max(offset, min(offset+int64(len(b)), f.node.bytes))
	found := b[:end-offset]
	clear(found)
	if f.real != nil {
		if _, err := f.real.ReadAt(found, offset); err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	for _, w := range f.node.writes {
		from, to := max(offset, w.offset), min(end, w.offset+w.bytes)
		switch {
		case from >= to:
		case w.forgotten:
			return 0, errForgotten
		case w.content == nil:
			clear(found[from-offset : to-offset])
		default:
			copy(found[from-offset:to-offset], w.content[from-w.offset:])
		}
	}
	if len(found) < len(b) {
		return len(found), io.EOF
	}
	return len(found), nil
}

func (f file) WriteAt(b []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	w := write{offset: offset, bytes: int64(len(b))}
	switch {
	case bytes.Count(b, []byte{0}) == len(b):
	case f.node.keptBytes+len(b) > maxKeptBytes:
		w.forgotten = true
		f.disk.forgot = true
	default:
		w.content = bytes.Clone(b)
		f.node.keptBytes += len(b)
	}
	f.node.writes = append(f.node.writes, w)
	f.disk.resize(f.node, max(f.node.bytes, offset+w.bytes))
	return len(b), nil
}

func (f file) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return f.node.bytes, nil
}

func (file) Sync() error { return nil }

func (f file) Close() error {
	if f.real == nil {
		return nil
	}
	return f.real.Close()
}

func (f file) WritePiecesAt(pieces [][]byte, offset int64) error {
	_, err := f.WriteAt(bytes.Join(pieces, nil), offset)
	return err
}
