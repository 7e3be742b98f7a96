package store_test

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
)

const scrubInterval = time.Minute

// scrubbed is a running standalone server's store, with a clock that the test moves.
type scrubbed struct {
	t     *testing.T
	disk  *simdisk.Disk
	store *store.Store
	now   time.Time
	log   bytes.Buffer
	// opening, if set, comes before each uncached open, and may fail it.
	opening func(path string) error
	// badSector is a file whose last byte cannot be read.
	badSector string

	view   *tree.View
	tail   []wire.Batch
	epochs wire.Epochs
	record identity.Record
}

type watchedDisk struct {
	*simdisk.Disk
	owner *scrubbed
}

func (d watchedDisk) OpenUncached(path string) (vfs.File, error) {
	if opening := d.owner.opening; opening != nil {
		if err := opening(path); err != nil {
			return nil, err
		}
	}
	file, err := d.Disk.OpenUncached(path)
	if err == nil && path == d.owner.badSector {
		return unreadableEnd{file}, nil
	}
	return file, err
}

type unreadableEnd struct{ vfs.File }

func (f unreadableEnd) ReadAt(b []byte, offset int64) (int, error) {
	if size, err := f.Size(); err != nil || offset+int64(len(b)) >= size {
		return 0, syscall.EIO
	}
	return f.File.ReadAt(b, offset)
}

// newScrubbed has snapshots at 10, 20 and 30. It has committed up to committed, and logged up to last.
func newScrubbed(t *testing.T, seed uint64, committed, last wire.Zxid, adjust ...func(*store.Options)) *scrubbed {
	s := &scrubbed{
		t: t, disk: simdisk.New(seed), now: time.Unix(1e9, 0),
		epochs: wire.Epochs{Accepted: 3, Current: 2}, record: identity.Record{Bound: true, Alone: true},
	}
	o := options(watchedDisk{s.disk, s})
	o.SegmentBytes, o.Log, o.Now = 512, zerolog.New(&s.log), func() time.Time { return s.now }
	for _, change := range adjust {
		change(&o)
	}
	s.store, _ = open(t, o)
	s.view = tree.New()
	check(t, s.store.SetEpochs(s.epochs))
	check(t, s.store.SaveRecord(s.record))
	s.growAndSnapshot(3)
	s.view = grow(t, s.store, s.view, committed)
	for z := committed + 1; z <= last; z++ {
		s.tail = append(s.tail, creates(z, z, "grown"))
		check(t, s.store.Append(creates(z, z, "grown"), committed))
		check(t, s.store.Sync())
	}
	return s
}

func (s *scrubbed) growAndSnapshot(times int) {
	for range times {
		s.view = grow(s.t, s.store, s.view, s.view.Zxid()+10)
		s.store.Snapshot(s.view)
	}
}

// run does what the journal does, once a second, until the log fails.
func (s *scrubbed) run(duration time.Duration) error {
	for range duration / time.Second {
		s.now = s.now.Add(time.Second)
		if !s.store.Scrub(scrubInterval) {
			continue
		}
		if err := s.store.Repair(s.view, s.tail); err != nil {
			return err
		}
	}
	return nil
}

// runOnePass leaves time for the repair too.
func (s *scrubbed) runOnePass() { check(s.t, s.run(scrubInterval+10*time.Second)) }

func (s *scrubbed) wantCounts(damaged, repaired int64) {
	s.t.Helper()
	got := s.store.Integrity()
	if got.Damaged != damaged || got.Repaired != repaired || got.Unrepaired != damaged-repaired {
		s.t.Fatalf("%+v; want %d damaged and %d repaired; the log:\n%s", got, damaged, repaired, &s.log)
	}
}

// wantAll requires a start to have found everything. It may know of fewer commits.
func (s *scrubbed) wantAll(state store.State) {
	s.t.Helper()
	got := state.View
	for _, txn := range transactions(state.Log) {
		if txn.Zxid() > got.Zxid() {
			got = applied(s.t, got, txn)
		}
	}
	wantView(s.t, got, applied(s.t, s.view, transactions(s.tail)...))
	if state.View.Zxid() > s.view.Zxid() || state.Healing || state.Epochs != s.epochs || state.Record != s.record {
		s.t.Fatalf("started at %v with %+v", state.View.Zxid(), state)
	}
}

func (s *scrubbed) wantRestart() {
	s.t.Helper()
	_, state := open(s.t, options(s.disk.PowerCut()))
	s.wantAll(state)
}

func (s *scrubbed) paths() []string {
	return slices.Concat(files(s.t, s.disk, dataFolder, "snapshot."), files(s.t, s.disk, logFolder, "log."),
		[]string{dataFolder + "/identity", logFolder + "/end"})
}

func (s *scrubbed) newest(folder, prefix string) string {
	return slices.Max(files(s.t, s.disk, folder, prefix))
}

func (s *scrubbed) content(path string) []byte {
	file, err := s.disk.OpenUncached(path)
	check(s.t, err)
	defer file.Close()
	content, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20))
	check(s.t, err)
	return content
}

// rot flips a bit of the header, which every file has.
func (s *scrubbed) rot(path string) (undo func()) { return s.disk.Rot(path, 40) }

// rotLastFrame spares the header, and the frame that a segment gets when it is left.
func (s *scrubbed) rotLastFrame(path string) (undo func()) {
	if at := bytes.LastIndex(s.content(path), []byte("grown")); at >= 0 {
		return s.disk.Rot(path, int64(at))
	}
	return s.rot(path)
}

func (s *scrubbed) remove(path string) { check(s.t, s.disk.Remove(path)) }

func (s *scrubbed) cutShort(path string) {
	start := s.content(path)[:50]
	_, err := vfs.WriteFile(s.disk, path, func(w io.Writer) error {
		_, err := w.Write(start)
		return err
	})
	check(s.t, err)
}

func (s *scrubbed) evidence() []string {
	return slices.Concat(files(s.t, s.disk, dataFolder, "aside.damaged."), files(s.t, s.disk, logFolder, "aside.damaged."))
}

// loads are an idle server, one that has committed all, and one whose tail spans several segments.
func loads() [][2]wire.Zxid { return [][2]wire.Zxid{{30, 30}, {38, 38}, {30, 32}, {33, 45}} }

func TestDamageToAnyFileIsRepaired(t *testing.T) {
	harms := map[string]func(*scrubbed, string){
		"header":    func(s *scrubbed, path string) { s.rot(path) },
		"frame":     func(s *scrubbed, path string) { s.rotLastFrame(path) },
		"cut short": (*scrubbed).cutShort,
	}
	for _, load := range loads() {
		for name, harm := range harms {
			t.Run(fmt.Sprint(name, load), func(t *testing.T) {
				for _, path := range newScrubbed(t, 1, load[0], load[1]).paths() {
					s := newScrubbed(t, 1, load[0], load[1])
					harm(s, path)
					damaged := s.content(path)
					s.runOnePass()
					s.wantCounts(1, 1)
					if kept := s.evidence(); len(kept) != 1 || !bytes.HasPrefix(s.content(kept[0]), damaged[:50]) {
						t.Fatalf("%s is kept as %v", path, kept)
					}
					if text := s.log.String(); !strings.Contains(text, path) || !strings.Contains(text, " offset ") || !strings.Contains(text, "repaired") {
						t.Fatalf("for %s the log has:\n%s", path, text)
					}
					s.wantRestart()
				}
			})
		}
	}
}

func TestDamageThatAPurgeHasRemovedCostsNoSoundFile(t *testing.T) {
	s := newScrubbed(t, 1, 38, 38)
	s.rotLastFrame(s.newest(logFolder, "log."))
	for !s.store.Scrub(scrubInterval) {
		s.now = s.now.Add(time.Second)
	}
	s.growAndSnapshot(6)
	before := s.paths()
	s.runOnePass()
	s.wantCounts(1, 1)
	if after := s.paths(); !slices.Equal(after, before) {
		t.Errorf("of %v, there is left %v", before, after)
	}
	s.wantRestart()
}

func TestAnyDeletedFileThatARestartNeedsIsRepaired(t *testing.T) {
	for _, load := range loads() {
		for _, path := range newScrubbed(t, 1, load[0], load[1]).paths() {
			s := newScrubbed(t, 1, load[0], load[1])
			s.remove(path)
			check(t, s.disk.SyncDir(logFolder))
			check(t, s.disk.SyncDir(dataFolder))
			s.runOnePass()
			s.wantRestart()
		}
	}
}

func TestTheLossOfAllFilesIsRepaired(t *testing.T) {
	for _, load := range loads() {
		s := newScrubbed(t, 1, load[0], load[1])
		for _, path := range slices.Concat(files(t, s.disk, dataFolder, ""), files(t, s.disk, logFolder, "")) {
			s.remove(path)
		}
		s.runOnePass()
		s.wantCounts(4, 4) // The pass learns of older segments only from the live one.
		// The log goes on, through several segments and purges.
		s.view, s.tail = applied(t, s.view, transactions(s.tail)...), nil
		s.growAndSnapshot(4)
		s.runOnePass()
		s.wantCounts(4, 4)
		s.wantRestart()
		if strings.Contains(s.log.String(), "cannot") {
			t.Fatal(&s.log)
		}
	}
}

func TestARepairedTailCanStillBeTruncated(t *testing.T) {
	s := newScrubbed(t, 1, 33, 45)
	s.rotLastFrame(s.newest(logFolder, "log."))
	s.runOnePass()
	check(t, s.store.Truncate(35))
	s.tail = s.tail[:2]
	s.wantRestart()
}

func TestARepairWaitsForAHistoryThatMatchesTheLog(t *testing.T) {
	s := newScrubbed(t, 1, 33, 45)
	s.rot(s.newest(logFolder, "log."))
	whole := s.tail
	for _, s.tail = range [][]wire.Batch{nil, whole[1:], whole[:len(whole)-1]} {
		s.runOnePass()
		s.wantCounts(1, 0)
	}
	s.tail = whole
	s.runOnePass()
	s.wantRestart()
}

func TestWithoutPurgingARepairDeletesNoSoundFile(t *testing.T) {
	s := newScrubbed(t, 1, 33, 45, func(o *store.Options) { o.Purge = false })
	before := s.paths()
	segments := files(t, s.disk, logFolder, "log.")
	damaged := segments[len(segments)-2]
	s.rotLastFrame(damaged)
	s.runOnePass()
	s.runOnePass()
	s.wantCounts(1, 1)
	for _, path := range before {
		if slices.Contains(s.paths(), path) == (path == damaged) {
			t.Errorf("after damage to %s, %s is among %v", damaged, path, s.paths())
		}
	}
	s.wantRestart()
}

// A repair that a fault interrupts must do no harm: without the damage, what it leaves must start. With the
// damage, a start finds everything or refuses, and it finds everything once the repair has been reported.
func TestFaultAtEveryOperationOfARepair(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, f := range faults() {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			for _, load := range [][2]wire.Zxid{{30, 30}, {33, 36}} {
				for n := 0; interruptRepair(t, f, load, n, true); n++ {
					interruptRepair(t, f, load, n, false)
				}
			}
		})
	}
}

// interruptRepair reports whether operation n was reached.
func interruptRepair(t *testing.T, f fault, load [2]wire.Zxid, n int, damageStays bool) bool {
	s := newScrubbed(t, uint64(n), load[0], load[1])
	// One more frame, since a start cannot tell damage to the very last one from a torn write.
	check(t, s.store.SetEpochs(s.epochs))
	check(t, s.store.Sync())
	undo := []func(){
		s.rotLastFrame(s.newest(logFolder, "log.")), s.rot(s.newest(dataFolder, "snapshot.")), s.rot(dataFolder + "/identity"), s.rot(logFolder + "/end"),
	}
	check(t, s.run(scrubInterval+time.Second)) // The pass has run, and its result waits.
	f.arm(s.disk, n)
	_ = s.run(5 * time.Second) // An error is the log's, and ends the process.
	found := s.store.Integrity()
	isRepaired := found.Damaged == 4 && found.Unrepaired == 0
	if !damageStays {
		for _, putBack := range undo {
			putBack()
		}
	}
	_, state, err := store.Open(options(f.restart(s.disk)))
	switch {
	case err == nil:
		s.wantAll(state)
	case isRepaired || !damageStays || !s.disk.Failed():
		t.Fatalf("%v, operation %d, %+v: %v", load, n, found, err)
	}
	return s.disk.Failed()
}

func TestChangesDuringAPassAreNoDamage(t *testing.T) {
	changes := map[string]func(*scrubbed){
		"purges": func(s *scrubbed) { s.growAndSnapshot(5) },
		"installs": func(s *scrubbed) {
			check(t, s.store.Install(s.view))
			check(t, s.store.Install(s.view))
		},
		"truncation": func(s *scrubbed) {
			check(t, s.store.Append(creates(39, 49, "void"), 38))
			check(t, s.store.Truncate(38))
		},
	}
	for name, change := range changes {
		t.Run(name, func(t *testing.T) {
			for n, reached := 0, true; reached; n++ {
				s, opened := newScrubbed(t, 1, 38, 38), 0
				reached = false
				s.opening = func(string) error {
					if opened++; opened == n+1 {
						reached = true
						change(s)
					}
					return nil
				}
				check(t, s.run(scrubInterval+2*time.Second))
				s.wantCounts(0, 0)
				if s.store.Integrity().Passes != 1 {
					t.Fatalf("file %d: the pass has not ended: %s", n, &s.log)
				}
			}
		})
	}
}

func TestOnlyAReadErrorThatRepeatsIsDamage(t *testing.T) {
	for _, c := range []struct {
		err             error
		times           int
		damaged, passes int64
	}{{syscall.EIO, 1, 0, 1}, {syscall.EIO, 2, 1, 2}, {syscall.EMFILE, 2, 0, 0}} {
		s := newScrubbed(t, 1, 38, 38)
		unreadable := s.newest(dataFolder, "snapshot.")
		s.opening = func(path string) error {
			if path != unreadable || c.times == 0 {
				return nil
			}
			c.times--
			return c.err
		}
		s.runOnePass()
		s.wantCounts(c.damaged, c.damaged)
		if got := s.store.Integrity().Passes; got != c.passes {
			t.Errorf("%v: %d whole passes, want %d", c.err, got, c.passes)
		}
	}
}

func TestABadSectorBehindTheEndOfTheLogIsDamage(t *testing.T) {
	s := newScrubbed(t, 1, 38, 38, func(o *store.Options) { o.SegmentBytes = 256 << 10 })
	s.badSector = s.newest(logFolder, "log.")
	s.runOnePass()
	s.wantCounts(1, 1)
	s.wantRestart()
}

func TestARepairWaitsForRoom(t *testing.T) {
	s := newScrubbed(t, 1, 33, 36)
	s.rot(s.newest(logFolder, "log."))
	s.disk.FillAt(0)
	check(t, s.run(time.Hour))
	s.wantCounts(1, 0)
	s.disk.MakeRoom()
	check(t, s.run(20*time.Second))
	s.wantCounts(1, 1)
	s.wantRestart()
}

func TestADiskThatLosesEachNewFileGetsFewSnapshots(t *testing.T) {
	for name, readsBack := range map[string]bool{"at once": false, "after it was read back": true} {
		t.Run(name, func(t *testing.T) {
			s, written := newScrubbed(t, 1, 38, 38), 0
			s.opening = func(path string) error {
				isNew := strings.HasSuffix(path, ".tmp")
				if isNew {
					written++
				}
				if !isNew || !readsBack {
					return syscall.EIO
				}
				return nil
			}
			check(t, s.run(6*time.Hour))
			if written < 2 || written > 15 || len(s.evidence()) > 6 {
				t.Errorf("in six hours it got %d snapshots, and keeps %v", written, s.evidence())
			}
		})
	}
}
