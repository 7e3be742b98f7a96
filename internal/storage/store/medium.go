package store

import (
	"context"
	"time"

	"github.com/troupe/troupe/internal/storage/vfs"
)

const (
	// A periodic pass takes a few percent of a modest disk's bandwidth. A check for which somebody waits takes more.
	passBytesPerSecond   = 8 << 20
	urgentBytesPerSecond = 64 << 20
	// burstBytes is how much is read between two pauses.
	burstBytes = 256 << 10
)

// medium is a file system whose files are read from the disk itself, at a bounded rate. It belongs to one
// goroutine, and its reads fail once ctx has ended.
type medium struct {
	vfs.FS
	ctx            context.Context
	bytesPerSecond int64
	// unpacedBytes have been read since the last pause.
	unpacedBytes int64
}

func (m *medium) Open(path string) (vfs.File, error) { return m.OpenToRead(path) }

func (m *medium) OpenToRead(path string) (vfs.File, error) {
	file, err := m.OpenUncached(path)
	if err != nil {
		return nil, err
	}
	return pacedFile{file, m}, nil
}

// pace pauses for as long as the bytes so far may take, however long they did take. A busy disk so gets fewer reads.
func (m *medium) pace() error {
	if m.unpacedBytes >= burstBytes {
		select {
		case <-time.After(time.Duration(m.unpacedBytes) * time.Second / time.Duration(m.bytesPerSecond)):
		case <-m.ctx.Done():
		}
		m.unpacedBytes = 0
	}
	return m.ctx.Err()
}

type pacedFile struct {
	vfs.File
	medium *medium
}

func (f pacedFile) ReadAt(b []byte, offset int64) (int, error) {
	if err := f.medium.pace(); err != nil {
		return 0, err
	}
	n, err := f.File.ReadAt(b, offset)
	f.medium.unpacedBytes += int64(n)
	return n, err
}
