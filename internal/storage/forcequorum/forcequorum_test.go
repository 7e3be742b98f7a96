package forcequorum_test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/forcequorum"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is an observer's zoo.cfg as Windows saves it. Its data is on a simulated disk, under the same path.
type site struct {
	t        *testing.T
	dir      string
	settings string
}

func newSite(t *testing.T) site {
	dir := t.TempDir()
	s := site{t, dir, "# ours\r\ndataDir=" + dir + "\r\nclientPort=2181\r\ninitLimit=5\r\nsyncLimit=2\r\n"}
	check(t, os.WriteFile(filepath.Join(dir, "myid"), []byte("3"), 0o600))
	check(t, os.WriteFile(s.path(), []byte(s.settings+"server.1=a:1:2\r\nserver.2 = b:1:2\r\nserver.3=c:1:2:\\\r\n  observer\r\n"+
		"peerType=observer\r\ngroup.1=1:2\r\nweight.1=3\r\nstandaloneEnabled=true"), 0o600))
	return s
}

func (s site) path() string { return filepath.Join(s.dir, "zoo.cfg") }

func (s site) config() configs.Config {
	config, _, err := configs.Load(s.path(), "")
	check(s.t, err)
	return config
}

func (s site) open(fsys vfs.FS) (*store.Store, store.State) {
	st, state, err := store.Open(store.Options{FS: fsys, DataDir: s.dir, LogDir: s.dir, SegmentBytes: 1024, Go: func(func()) {}})
	check(s.t, err)
	return st, state
}

// stopped returns a disk with a session, its node, and a node that is not known to be committed.
func (s site) stopped() *simdisk.Disk {
	disk := simdisk.New(1)
	st, _ := s.open(disk)
	check(s.t, st.SetEpochs(wire.Epochs{Accepted: 5, Current: 4}))
	for i, m := range []wire.Mutation{
		{Op: wire.OpCreateSession, Lifetime: 4000},
		{Op: wire.OpCreate, Path: []byte("/lock"), ACLs: wire.RawACLs(wire.OpenACLs), Ephemeral: true, Version: 1},
		{Op: wire.OpCreate, Path: []byte("/tail"), ACLs: wire.RawACLs(wire.OpenACLs), Version: 2},
	} {
		z := wire.Epoch(4).Start() + wire.Zxid(i+1)
		var b wire.Batch
		b.Add(m.Append(wire.TxnHeader{Session: 9, Zxid: z, Time: wire.Millis(i)}.Append(nil, m.Op)))
		check(s.t, st.Append(b, z-1))
	}
	check(s.t, st.Close())
	return disk
}

func (s site) restart(fsys vfs.FS) (forcequorum.Plan, error) {
	member, err := forcequorum.Open(s.config(), store.Options{FS: fsys, SegmentBytes: 1024, Go: func(func()) {}})
	if err != nil {
		return forcequorum.Plan{}, err
	}
	defer member.Close()
	_, err = member.Restart()
	return member.Plan, err
}

func (s site) wantRestarted(fsys vfs.FS) {
	s.t.Helper()
	_, state := s.open(fsys)
	v, n := state.View, new(tree.Node)
	if !v.Get([]byte("/tail"), n) || v.Get([]byte("/lock"), n) || v.SessionCount() > 0 ||
		v.Zxid().Epoch() < 1<<16 || state.Epochs.Current != v.Zxid().Epoch() {
		s.t.Fatalf("%d nodes and %d sessions at %v, with %+v", v.NodeCount(), v.SessionCount(), v.Zxid(), state.Epochs)
	}
	text, err := os.ReadFile(s.path())
	check(s.t, err)
	if string(text) != s.settings+"standaloneEnabled=false\r\nserver.3=c:1:2:participant\r\n" || len(s.config().Members) != 1 {
		s.t.Fatalf("zoo.cfg is %q", text)
	}
}

func TestRestartAndUndo(t *testing.T) {
	s := newSite(t)
	disk := s.stopped()
	plan, err := s.restart(disk)
	want := forcequorum.Plan{
		Last: 0x400000003, LastAt: time.UnixMilli(2), Unconfirmed: 1, Sessions: 1, Ephemerals: 1, Removed: []wire.ServerID{1, 2}, Epoch: 5 + 1<<16,
	}
	check(t, err)
	if !reflect.DeepEqual(plan, want) {
		t.Errorf("the plan is %+v", plan)
	}
	s.wantRestarted(disk.PowerCut())

	disk = disk.PowerCut()
	folder := filepath.Join(s.dir, store.FolderName)
	names, err := disk.List(folder)
	check(t, err)
	for _, name := range slices.Backward(names) { // The copies come last.
		if original, isCopy := strings.CutPrefix(name, "aside.1."); isCopy {
			check(t, disk.Rename(filepath.Join(folder, name), filepath.Join(folder, original)))
		} else {
			check(t, disk.Remove(filepath.Join(folder, name)))
		}
	}
	_, state := s.open(disk)
	if !state.View.Get([]byte("/lock"), new(tree.Node)) || state.Epochs.Accepted != 5 || state.Log[len(state.Log)-1].Last != want.Last {
		t.Errorf("the copies hold %+v", state)
	}
}

// stoppedCopies returns a function that puts zoo.cfg back, and gives a new copy of the stopped member's disk.
func (s site) stoppedCopies(t *testing.T) func() *simdisk.Disk {
	stopped := s.stopped()
	original, err := os.ReadFile(s.path())
	check(t, err)
	return func() *simdisk.Disk {
		check(t, os.WriteFile(s.path(), original, 0o600))
		return stopped.Kill()
	}
}

func TestAnInterruptedRestartCanBeRunAgain(t *testing.T) {
	s := newSite(t)
	afresh := s.stoppedCopies(t)
	for n := 0; ; n++ {
		disk := afresh().CrashAt(n)
		_, err := s.restart(disk)
		after := disk.PowerCut()
		if err != nil {
			_, err = s.restart(after)
			check(t, err)
		}
		s.wantRestarted(after)
		if !disk.Failed() {
			break
		}
	}
}

func TestAFullDiskLeavesNoPartOfTheCopy(t *testing.T) {
	s := newSite(t)
	afresh := s.stoppedCopies(t)
	for n := 0; ; n++ {
		disk := afresh().FillAt(n)
		if _, err := s.restart(disk); err == nil {
			break
		}
		copies := slices.DeleteFunc(disk.Names(filepath.Join(s.dir, store.FolderName)), func(name string) bool {
			return !strings.HasPrefix(name, "aside.1.")
		})
		if len(copies) > 0 && !slices.Contains(copies, "aside.1.reason") {
			t.Fatalf("a disk that is full after %d operations keeps %v", n, copies)
		}
		disk.MakeRoom()
		_, err := s.restart(disk)
		check(t, err)
		s.wantRestarted(disk.PowerCut())
	}
}

func TestOnlyAMemberWithAHistoryIsASurvivor(t *testing.T) {
	s := newSite(t)
	wiped, marked := simdisk.New(1), s.stopped()
	st, _ := s.open(wiped)
	check(t, st.Close())
	_, err := marked.Create(filepath.Join(s.dir, store.FolderName, "damaged"))
	check(t, err)
	for phrase, disk := range map[string]*simdisk.Disk{"holds no data": simdisk.New(1), "holds no transaction": wiped, "incomplete": marked} {
		if _, err := s.restart(disk); !strings.Contains(fmt.Sprint(err), phrase) || len(s.config().Members) != 3 {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}
