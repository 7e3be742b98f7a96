package store_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
)

func TestSnapCountSpansRestarts(t *testing.T) {
	o := options(simdisk.New(1))
	o.SnapCount = 10
	s, state := open(t, o)
	view := state.View
	var due []wire.Zxid
	for z := wire.Zxid(1); z <= 35; z++ {
		view = grow(t, s, view, z)
		if s.WantsSnapshot() {
			due = append(due, z)
			s.Snapshot(view)
		}
		if z%7 == 0 {
			check(t, s.Close())
			s, _ = open(t, o)
		}
	}
	if !slices.Equal(due, []wire.Zxid{10, 20, 30}) {
		t.Errorf("snapshots were due at %v", due)
	}
}

func TestSnapshotIsDueBySize(t *testing.T) {
	for name, c := range map[string]struct {
		txnsPerMiB int
		freeBytes  int64
		wantMiB    int
	}{
		"many transactions":        {512, 1 << 40, 64},
		"few, on a large disk":     {1, 1 << 40, 256},
		"few, with 10 GiB free":    {1, 10 << 30, 103},
		"few, on a disk near full": {1, 1 << 30, 64},
	} {
		t.Run(name, func(t *testing.T) {
			o := osOptions(t.TempDir())
			o.Space = func(string) vfs.Space { return vfs.Space{FreeBytes: c.freeBytes, TotalBytes: 1 << 40} }
			s, _ := open(t, o)
			const allButDataBytes = 4 + wire.TxnHeaderBytes + 13
			m := wire.Mutation{Op: wire.OpSetData, Path: []byte("/"), Data: make([]byte, 1<<20/c.txnsPerMiB-allButDataBytes)}
			z, loggedMiB := wire.Zxid(0), 0
			for ; !s.WantsSnapshot() && loggedMiB < 300; loggedMiB++ {
				var b wire.Batch
				for range c.txnsPerMiB {
					z++
					b.Add(m.Append(wire.TxnHeader{Zxid: z}.Append(nil, m.Op)))
				}
				check(t, s.Append(b, z))
			}
			check(t, s.Close())
			if loggedMiB != c.wantMiB {
				t.Errorf("a snapshot was due after %d MiB, want %d", loggedMiB, c.wantMiB)
			}
		})
	}
}

func TestFailedSnapshotIsRetriedLater(t *testing.T) {
	disk, now := simdisk.New(1), time.Unix(1e9, 0)
	o := options(disk)
	o.SnapCount, o.Now = 5, func() time.Time { return now }
	s, state := open(t, o)
	view := grow(t, s, state.View, 5)
	disk.FailAt(1)
	s.Snapshot(view)
	if left := files(t, disk, dataFolder, "snapshot."); s.WantsSnapshot() || len(left) != 1 {
		t.Fatalf("right after a failure a snapshot is wanted, or one of %v is left over", left)
	}
	view = grow(t, s, view, 6)
	now = now.Add(time.Minute)
	if !s.WantsSnapshot() {
		t.Fatal("no retry")
	}
	s.Snapshot(view)
	if s.WantsSnapshot() || len(files(t, disk, dataFolder, "snapshot.")) != 2 {
		t.Fatal("the retry has not written a snapshot")
	}
}

func TestFailedSpareIsRetriedLater(t *testing.T) {
	disk, now, full := simdisk.New(1), time.Unix(1e9, 0), true
	o := options(disk)
	o.Now = func() time.Time { return now }
	o.Go = func(work func()) {
		if full {
			disk.FailAt(1)
		}
		work()
	}
	s, state := open(t, o)
	view := grow(t, s, state.View, 30)
	full = false
	view = grow(t, s, view, 35)
	if left := files(t, disk, logFolder, ""); len(left) != 2 { // One is the end file.
		t.Fatalf("before the retry there are %v", left)
	}
	now = now.Add(time.Minute)
	view = grow(t, s, view, 40)
	if segments := files(t, disk, logFolder, "log."); len(segments) != 2 {
		t.Fatalf("after the retry there are %v", segments)
	}
	_, state = open(t, options(disk.PowerCut()))
	wantView(t, state.View, view)
}

func TestPurgePolicy(t *testing.T) {
	for _, c := range []struct {
		name     string
		purge    bool
		retain   int
		interval time.Duration
		want     []int
	}{
		{"off", false, 3, 0, []int{2, 3, 4, 5, 6, 7, 8}},
		{"at least three", true, 1, 0, []int{2, 3, 3, 3, 3, 3, 3}},
		{"five", true, 5, 0, []int{2, 3, 4, 5, 5, 5, 5}},
		{"every fourth hour", true, 3, 4 * time.Hour, []int{2, 3, 4, 5, 3, 4, 5}},
	} {
		t.Run(c.name, func(t *testing.T) {
			disk, now := simdisk.New(1), time.Unix(1e9, 0)
			o := options(disk)
			o.Purge, o.RetainSnapshots, o.PurgeInterval = c.purge, c.retain, c.interval
			o.Now = func() time.Time { return now }
			s, state := open(t, o)
			view := state.View
			var counts []int
			for range c.want {
				view = grow(t, s, view, view.Zxid()+20)
				s.Snapshot(view)
				check(t, s.Sync())
				counts = append(counts, len(files(t, disk, dataFolder, "snapshot.")))
				now = now.Add(time.Hour)
			}
			check(t, s.Close())
			if !slices.Equal(counts, c.want) {
				t.Errorf("numbers of snapshots were %v, want %v", counts, c.want)
			}
			if oldest := files(t, disk, logFolder, "log.")[0]; strings.HasSuffix(oldest, "0001") == c.purge {
				t.Errorf("the oldest segment is %s", oldest)
			}
			// The oldest snapshot that is kept must have all its log.
			for _, path := range files(t, disk, dataFolder, "snapshot.")[1:] {
				check(t, disk.Remove(path))
			}
			_, state = open(t, o)
			wantView(t, state.View, view)
		})
	}
}

func TestInstallPurgesNothingUntilTheNextSnapshot(t *testing.T) {
	disk, _ := withSnapshots(t)
	s, _ := open(t, options(disk))
	oldSegments := files(t, disk, logFolder, "log.")
	view := applied(t, tree.New(), create(5, "leader"))
	check(t, s.Install(view))
	if len(files(t, disk, dataFolder, "snapshot.0.")) != 3 || len(files(t, disk, logFolder, "log.")) != len(oldSegments)+1 {
		t.Fatal("Install has deleted something")
	}
	s.Snapshot(grow(t, s, view, 6))
	if left := files(t, disk, dataFolder, "snapshot.0."); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
	if left := files(t, disk, logFolder, "log."); slices.Contains(oldSegments, left[0]) {
		t.Errorf("%v are left", left)
	}
}

func TestRepeatedInstallsDoNotPileUp(t *testing.T) {
	disk, _ := withSnapshots(t)
	s, _ := open(t, options(disk))
	for range 5 {
		check(t, s.Install(applied(t, tree.New(), create(5, "leader"))))
	}
	if left := files(t, disk, dataFolder, "snapshot."); len(left) > 3 {
		t.Errorf("%v are left", left)
	}
}

// stalledFS holds up the creation of the next snapshot.
type stalledFS struct {
	vfs.FS
	gates chan chan struct{}
}

func (s stalledFS) Create(path string) (vfs.File, error) {
	select {
	case gate := <-s.gates:
		<-gate
	default:
	}
	return s.FS.Create(path)
}

func TestInstallDuringSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := simdisk.New(1)
		stalled, gate := stalledFS{disk, make(chan chan struct{}, 1)}, make(chan struct{})
		o := options(stalled)
		o.Go, o.SnapCount, o.SegmentBytes = nil, 1, 1<<16
		s, state := open(t, o)
		old := grow(t, s, state.View, 9)
		stalled.gates <- gate
		s.Snapshot(old)
		synctest.Wait()
		if s.WantsSnapshot() {
			t.Error("a second snapshot is wanted during the first")
		}
		time.AfterFunc(time.Second, func() { close(gate) })
		view := applied(t, tree.New(), create(3, "leader"))
		check(t, s.Install(view))
		view = grow(t, s, view, 4)
		s.Snapshot(view)
		synctest.Wait()
		check(t, s.Close())
		if left := files(t, disk, dataFolder, "snapshot."); len(left) != 2 || !strings.HasSuffix(left[1], ".1.0000000000000004") {
			t.Errorf("the snapshots are %v", left)
		}
		_, state = open(t, options(disk.PowerCut()))
		wantView(t, state.View, view)
	})
}

func TestSteadyStateZeroesNothing(t *testing.T) {
	disk := simdisk.New(1)
	o := options(disk)
	o.SnapCount, o.SegmentBytes = 100, 64<<10
	s, state := open(t, o)
	draft := state.View.Edit()
	m := wire.Mutation{Op: wire.OpSetData, Path: []byte("/"), Data: make([]byte, 2000)}
	run := func(first, last wire.Zxid) (loggedBytes int64) {
		for z := first; z <= last; z++ {
			var b wire.Batch
			txn := m.Append(wire.TxnHeader{Zxid: z}.Append(nil, m.Op))
			b.Add(txn)
			loggedBytes += int64(len(b.Bytes))
			check(t, draft.Apply(txn, nil))
			check(t, s.Append(b, z))
			check(t, s.Sync())
			if s.WantsSnapshot() {
				s.Snapshot(draft.Freeze())
			}
		}
		return loggedBytes
	}
	run(1, 1000)
	before := disk.WrittenBytes()
	logged := run(1001, 3000)
	if written := disk.WrittenBytes() - before; written > logged*105/100 {
		t.Errorf("wrote %d bytes to log %d", written, logged)
	}
}
