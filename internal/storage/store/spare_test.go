package store_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
)

func TestASpareIsHurriedWhenAnInstallTakesTheRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const segmentBytes = 16 << 20
		disk := simdisk.New(1)
		o := options(disk)
		o.Go, o.SegmentBytes = nil, segmentBytes
		s, _ := open(t, o)
		z := wire.Zxid(0)
		write := func(dataBytes int) {
			z++
			var b wire.Batch
			m := wire.Mutation{Op: wire.OpSetData, Path: []byte("/"), Data: make([]byte, dataBytes)}
			b.Add(m.Append(wire.TxnHeader{Zxid: z}.Append(nil, m.Op)))
			check(t, s.Append(b, z))
			check(t, s.Sync())
			time.Sleep(50 * time.Millisecond)
		}
		spareBytes := func() int64 {
			file, err := disk.Open(logFolder + "/next.tmp")
			check(t, err)
			size, err := file.Size()
			check(t, err)
			check(t, file.Close())
			return size
		}
		// This fills the first segment, and enough of the second for the third to be wanted.
		for range 8 {
			write(100 << 10)
		}
		if filled := spareBytes(); filled > segmentBytes/2 {
			t.Fatalf("the spare has %d bytes while there is plenty of room", filled)
		}
		check(t, s.Install(applied(t, tree.New(), create(z, "leader"))))
		write(130 << 10)
		if spareBytes() != segmentBytes {
			t.Errorf("the spare has only %d bytes, and half of the new segment is used", spareBytes())
		}
		check(t, s.Close())
	})
}

func TestTheLogGoesOnWhenItsSparesAreDeleted(t *testing.T) {
	disk := simdisk.New(1)
	s, state := open(t, options(disk))
	view := state.View
	for len(files(t, disk, logFolder, "spare.")) == 0 {
		view = grow(t, s, view, view.Zxid()+30)
		s.Snapshot(view)
	}
	for _, path := range files(t, disk, logFolder, "spare.") {
		check(t, disk.Remove(path))
	}
	view = grow(t, s, view, view.Zxid()+200)
	check(t, s.Close())
	_, state = open(t, options(disk))
	if last := state.View.Zxid(); last != view.Zxid() {
		t.Errorf("the log ends at %v, want %v", last, view.Zxid())
	}
}
