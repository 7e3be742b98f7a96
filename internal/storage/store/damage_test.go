package store_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
)

// flip damages one byte.
func flip(t *testing.T, fsys vfs.FS, path string, offset int64) {
	t.Helper()
	file, err := fsys.Open(path)
	check(t, err)
	b := []byte{0}
	_, err = file.ReadAt(b, offset)
	check(t, err)
	_, err = file.WriteAt([]byte{^b[0]}, offset)
	check(t, err)
	check(t, file.Sync())
	check(t, file.Close())
}

// withSnapshots leaves snapshots at 0x14, 0x28 and 0x3c, and a log up to 0x50.
func withSnapshots(t *testing.T) (*simdisk.Disk, *tree.View) {
	t.Helper()
	disk := simdisk.New(1)
	s, state := open(t, options(disk))
	view := state.View
	for range 3 {
		view = grow(t, s, view, view.Zxid()+20)
		s.Snapshot(view)
	}
	view = grow(t, s, view, 80)
	check(t, s.Close())
	return disk, view
}

func TestDamagedSnapshotsFallBackToOlderOnes(t *testing.T) {
	disk, view := withSnapshots(t)
	snapshots := files(t, disk, dataFolder, "snapshot.")
	flip(t, disk, snapshots[2], 200)
	flip(t, disk, snapshots[1], 2)
	var logged bytes.Buffer
	o := options(disk)
	o.Log = zerolog.New(&logged)
	s, state := open(t, o)
	wantView(t, state.View, view)
	if !strings.Contains(logged.String(), snapshots[2]) {
		t.Errorf("the log does not name the damaged file: %s", &logged)
	}

	// The damaged ones must not push the only sound one out.
	s.Snapshot(view)
	check(t, s.Close())
	flip(t, disk, dataFolder+"/snapshot.0.0000000000000050", 200)
	_, state = open(t, o)
	wantView(t, state.View, view)
}

func TestNoSoundSnapshot(t *testing.T) {
	disk, _ := withSnapshots(t)
	for _, path := range files(t, disk, dataFolder, "snapshot.") {
		flip(t, disk, path, 200)
	}
	wantRefusal(t, options(disk), "no usable snapshot", "offset ", "backup")
}

func TestNoFallbackAcrossInstall(t *testing.T) {
	disk, _ := withSnapshots(t)
	s, _ := open(t, options(disk))
	check(t, s.Install(applied(t, tree.New(), create(70, "leader"))))
	check(t, s.Close())
	installed := files(t, disk, dataFolder, "snapshot.1.")[0]
	flip(t, disk, installed, 200)
	wantRefusal(t, options(disk), "no usable snapshot", installed)
	check(t, disk.Remove(installed))
	wantRefusal(t, options(disk), "does not belong to the log")
}

func TestLostFiles(t *testing.T) {
	for _, c := range []struct {
		name, dir, prefix, phrase string
		pick                      func(paths []string) []string
	}{
		{"all snapshots", dataFolder, "snapshot.", "holds no snapshot", func(p []string) []string { return p }},
		{"all of the log", logFolder, "log.", "holds no log", func(p []string) []string { return p }},
		{"a segment in between", logFolder, "log.", "is missing", func(p []string) []string { return p[len(p)-2 : len(p)-1] }},
		{"the newest segment", logFolder, "log.", "which is missing", func(p []string) []string { return p[len(p)-1:] }},
		{"all but the oldest segment", logFolder, "log.", "which is missing", func(p []string) []string { return p[1:] }},
	} {
		t.Run(c.name, func(t *testing.T) {
			disk, _ := withSnapshots(t)
			for _, path := range c.pick(files(t, disk, c.dir, c.prefix)) {
				check(t, disk.Remove(path))
			}
			wantRefusal(t, options(disk), c.phrase, "backup")
		})
	}
}

func TestALogFromAnOlderBackupThanTheSnapshots(t *testing.T) {
	disk := simdisk.New(1)
	s, state := open(t, options(disk))
	view := grow(t, s, state.View, 1)
	segment := files(t, disk, logFolder, "log.")[0]
	older := readFile(t, disk, segment)
	s.Snapshot(grow(t, s, view, 2))
	check(t, s.Close())
	writeFile(t, disk, segment, older)
	wantRefusal(t, options(disk), segment, "lacks the snapshot's 0x2")
}

// The volume of dataLogDir is not mounted, and its mount point holds the log of an earlier start.
func TestALogFromBeforeAnInstallDoesNotPassForAnInterruptedOne(t *testing.T) {
	disk := simdisk.New(1)
	s, _ := open(t, options(disk))
	check(t, s.Close())
	earlier := map[string][]byte{}
	for _, path := range files(t, disk, logFolder, "") {
		earlier[path] = readFile(t, disk, path)
	}

	s, _ = open(t, options(disk))
	view := applied(t, tree.New(), create(70, "leader"))
	check(t, s.Install(view))
	view = grow(t, s, view, 80)
	s.Snapshot(view)
	grow(t, s, view, 90)
	check(t, s.Close())

	for _, path := range files(t, disk, logFolder, "") {
		check(t, disk.Remove(path))
	}
	for path, content := range earlier {
		writeFile(t, disk, path, content)
	}
	held := contents(t, disk, "")
	wantRefusal(t, options(disk), "does not belong to the log")
	wantHealing(t, disk, "aside.1.", held)
}

func TestSwappedDirectories(t *testing.T) {
	disk, _ := withSnapshots(t)
	o := options(disk)
	o.DataDir, o.LogDir = o.LogDir, o.DataDir
	wantRefusal(t, o, "check dataDir and dataLogDir")
}

func TestDamageBeforeTheSnapshotOnlyShortensHistory(t *testing.T) {
	disk, view := withSnapshots(t)
	o := options(disk)
	o.RecentBytes = 1 << 20
	s, whole := open(t, o)
	check(t, s.Close())
	flip(t, disk, files(t, disk, logFolder, "log.")[1], 300)
	_, state := open(t, o)
	wantView(t, state.View, view)
	if state.Base <= whole.Base || len(transactions(state.Log)) != int(80-state.Base) {
		t.Errorf("history of %d from %v, and from %v without damage", len(transactions(state.Log)), state.Base, whole.Base)
	}
}

func TestReplayOfFlawedTransactions(t *testing.T) {
	reopen := func(txns ...wire.Txn) (store.Options, *bytes.Buffer) {
		o, logged := options(simdisk.New(1)), new(bytes.Buffer)
		o.Log = zerolog.New(logged)
		s, _ := open(t, o)
		var b wire.Batch
		for _, txn := range txns {
			b.Add(txn)
		}
		check(t, s.Append(b, b.Last))
		check(t, s.Close())
		return o, logged
	}
	o, logged := reopen(wire.AppendDigest(create(1, "a"), 7), wire.AppendDigest(create(2, "b"), 7))
	_, state := open(t, o)
	wantView(t, state.View, applied(t, tree.New(), create(1, "a"), create(2, "b")))
	if n := strings.Count(logged.String(), "digest mismatch"); n != 1 {
		t.Errorf("%d warnings, want one: %s", n, logged)
	}
	o, _ = reopen(create(1, "a")[:wire.TxnHeaderBytes+2])
	wantRefusal(t, o, "log.0000000001", "transaction 0x1")
}
