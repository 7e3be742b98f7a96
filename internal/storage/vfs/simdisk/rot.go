package simdisk

import (
	"io"
	"maps"
	"slices"

	"github.com/troupe/troupe/internal/storage/vfs"
)

// Rot flips a bit of a file on the medium, and not in the page cache. So only OpenUncached and a power cut show
// it. Offset wraps around the synced size. Undo puts the bit back, unless its sector has been written since.
// Rot returns nil if there is no such file, or nothing of it is synced.
func (d *Disk) Rot(path string, offset int64) (undo func()) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	node, err := d.find(path)
	if err != nil || len(node.syncedData) == 0 {
		return nil
	}
	at := int(offset % int64(len(node.syncedData)))
	flip := flippedBit{at, node.syncedData[at]}
	node.syncedData[at] ^= 1
	node.flips = append(node.flips, flip)
	return func() {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		node.undo(flip)
	}
}

type flippedBit struct {
	offset    int
	soundByte byte
}

func (n *inode) undo(f flippedBit) {
	if f.offset < min(len(n.data), len(n.syncedData)) && n.data[f.offset] == f.soundByte && n.syncedData[f.offset] == f.soundByte^1 {
		n.syncedData[f.offset] = f.soundByte
	}
}

// OpenUncached implements vfs.FS.
func (d *Disk) OpenUncached(path string) (vfs.File, error) {
	opened, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	return readOnlyFile{uncachedFile{opened.(*file)}}, nil
}

type uncachedFile struct{ *file }

func (f uncachedFile) ReadAt(b []byte, offset int64) (n int, err error) {
	err = f.operate("read", func() { n = copy(b, f.node.onMedium()[min(int(offset), len(f.node.data)):]) }, nil)
	if err == nil && n < len(b) {
		err = io.EOF
	}
	return n, err
}

// onMedium returns what direct I/O reads. That writes the dirty sectors back first, which replaces any rot in them. It is no
// sync, so what was written to them may still be lost.
func (n *inode) onMedium() []byte {
	for _, flip := range n.flips {
		if n.dirty[flip.offset/sectorBytes] {
			n.undo(flip)
		}
	}
	content := resize(slices.Clone(n.syncedData), len(n.data))
	for sector := range n.dirty {
		start := sector * sectorBytes
		copy(content[start:], n.data[start:min(start+sectorBytes, len(n.data))])
	}
	return content
}

// Names is List for somebody who looks from outside. It is no operation, so it neither fails nor uses up a fault.
func (d *Disk) Names(dir string) []string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	node, err := d.find(dir)
	if err != nil {
		return nil
	}
	return slices.Sorted(maps.Keys(node.entries))
}
