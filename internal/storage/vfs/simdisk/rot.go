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
	sound := node.syncedData[at]
	node.syncedData[at] ^= 1
	return func() {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		if at < min(len(node.data), len(node.syncedData)) && node.data[at] == sound && node.syncedData[at] == sound^1 {
			node.syncedData[at] = sound
		}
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

// onMedium returns what direct I/O reads. That writes the dirty sectors back first.
func (n *inode) onMedium() []byte {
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
