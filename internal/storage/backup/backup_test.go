package backup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/javadata"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/wire"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// treeOf takes path=data pairs.
func treeOf(t *testing.T, nodes ...string) *tree.View {
	d := tree.New().Edit()
	d.OpenSession(7, 4000)
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermRead, Identity: wire.Identity{Scheme: "ip", ID: "10.0.0.1"}}})
	for _, node := range nodes {
		path, data, _ := strings.Cut(node, "=")
		check(t, d.LoadNode([]byte(path), []byte(data), acl, tree.Meta{}))
	}
	d.SetZxid(wire.Zxid(len(nodes)))
	return d.Freeze()
}

func namesIn(t *testing.T, dir string) []string {
	t.Helper()
	names, err := vfs.OS{}.List(dir)
	check(t, err)
	return names
}

func encoded(t *testing.T, view *tree.View) []byte {
	var b bytes.Buffer
	check(t, javadata.WriteBackup(&b, view))
	return b.Bytes()
}

func TestVerifyFindsEveryChangedByte(t *testing.T) {
	view := treeOf(t, "/a=1", "/a/b=")
	good := encoded(t, view)
	if got, err := Verify(t.Context(), bytes.NewReader(good)); err != nil || got != ContentOf(view) {
		t.Fatalf("got %v, %v", got, err)
	}
	for i := range good {
		bad := slices.Clone(good)
		bad[i] ^= 0x10
		if _, err := Verify(t.Context(), bytes.NewReader(bad)); err == nil {
			t.Errorf("a change at offset %d went unnoticed", i)
		}
	}
}

func TestFailureKeepsTheOlderFile(t *testing.T) {
	old, view := treeOf(t, "/old=1"), treeOf(t, "/a=1", "/b="+strings.Repeat("x", 2*burstBytes))
	good := encoded(t, view)
	write := func(d *Draft, content []byte) error {
		if _, err := d.Write(content); err != nil {
			return err
		}
		_, err := d.Commit(ContentOf(view))
		return err
	}
	for name, fail := range map[string]func(*Draft) error{
		"cut short":    func(d *Draft) error { return write(d, good[:len(good)/2]) },
		"another tree": func(d *Draft) error { return write(d, encoded(t, old)) },
		"damaged on the disk": func(d *Draft) error {
			_, err := d.Write(good)
			check(t, err)
			_, err = d.file.WriteAt([]byte("y"), burstBytes)
			check(t, err)
			return write(d, nil)
		},
		"the disk fills meanwhile": func(d *Draft) error {
			_, err := d.Write(good[:burstBytes])
			check(t, err)
			d.room = room{isShared: true, measure: func(string) (int64, int64) { return 100 << 20, 1 << 30 }}
			return write(d, good[burstBytes:])
		},
	} {
		path := filepath.Join(t.TempDir(), "b")
		_, err := Save(t.Context(), path, old, Options{})
		check(t, err)
		d, err := Create(t.Context(), path, Options{})
		check(t, err)
		err = fail(d)
		d.Discard()
		kept, _ := os.ReadFile(path)
		if names := namesIn(t, filepath.Dir(path)); err == nil || !bytes.Equal(kept, encoded(t, old)) || len(names) != 1 {
			t.Errorf("%s: error %v, files %v, %d bytes kept", name, err, names, len(kept))
		}
	}
}

func TestRoom(t *testing.T) {
	const mib, gib = 1 << 20, 1 << 30
	for _, c := range []struct {
		shared      bool
		free, total int64
		fits        bool
	}{
		{false, 100 * mib, gib, true}, {false, 99 * mib, gib, false}, {false, 0, 0, true},
		{true, 303 * mib, gib, true}, {true, 302 * mib, gib, false},
		{true, gib + 200*mib, 1000 * gib, true}, {true, gib + 199*mib, 1000 * gib, false},
	} {
		err := room{isShared: c.shared, measure: func(string) (int64, int64) { return c.free, c.total }}.check(100*mib, 100*mib)
		if errors.Is(err, ErrNoRoom) == c.fits {
			t.Errorf("%+v: %v", c, err)
		}
	}
	if dir := t.TempDir(); !roomIn(dir, []string{"", t.TempDir()}).isShared || roomIn(dir, []string{"/dev"}).isShared {
		t.Error("the disks are not told apart")
	}
}

func TestTargets(t *testing.T) {
	dir, view := t.TempDir(), treeOf(t, "/a=1")
	in := func(name string) string { return dir + "/" + name }
	check(t, os.WriteFile(in("zoo.cfg"), []byte("dataDir=/var/lib/troupe\n"), 0o644))
	check(t, os.WriteFile(in("empty"), nil, 0o644))
	check(t, os.Symlink("empty", in("link")))
	check(t, os.Symlink(os.DevNull, in("device")))
	for path, want := range map[string]string{
		in("zoo.cfg"): "is not a backup", dir: "is a directory", in("device"): "not a regular file",
		in("no/file"): "cannot write in", in("no/"): "no such file", "": "no such file",
	} {
		if _, err := Create(t.Context(), path, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", path, err)
		}
	}
	_, err := Save(t.Context(), in("link"), view, Options{})
	check(t, err)
	if info, err := os.Lstat(in("empty")); err != nil || info.Mode() != 0o600 || info.Size() == 0 {
		t.Errorf("behind the link is %v, %v", info, err)
	}
}

func TestEffect(t *testing.T) {
	got := EffectOf(treeOf(t, "/same=1", "/changed=1", "/gone=", "/gone/too="), treeOf(t, "/same=1", "/changed=2", "/back="))
	if want := (Effect{Created: 1, Deleted: 2, Changed: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEffectTellsNullFromEmpty(t *testing.T) {
	treeWith := func(data []byte) *tree.View {
		d := tree.New().Edit()
		check(t, d.LoadNode([]byte("/a"), data, wire.RawACLs(wire.OpenACLs), tree.Meta{}))
		return d.Freeze()
	}
	null, empty := treeWith(nil), treeWith([]byte{})
	if there, back := EffectOf(null, empty), EffectOf(empty, null); there.Changed != 1 || back.Changed != 1 {
		t.Errorf("got %+v and %+v", there, back)
	}
}

// member runs a schedule of two daily backups on the fake clock of a synctest bubble.
type member struct {
	t            *testing.T
	dir, dataDir string
	failure      error
	// ensemble is the id that the member starts with. It serves under joins instead, unless that is 0.
	ensemble, joins identity.ID
	log             bytes.Buffer
}

func (m *member) schedule() *Schedule {
	s := &Schedule{Dir: m.dir, Interval: 24 * time.Hour, Count: 2, Member: 1, DataDir: m.dataDir, Log: zerolog.New(&m.log)}
	s.HistoryDir = filepath.Join(m.dataDir, "troupe")
	check(m.t, os.MkdirAll(s.HistoryDir, 0o700))
	return s
}

func (m *member) runFor(d time.Duration) Status {
	s := m.schedule()
	s.Identify(m.ensemble)
	s.View = func(context.Context) (*tree.View, error) {
		m.ensemble = cmp.Or(m.joins, m.ensemble)
		s.Identify(m.ensemble)
		return treeOf(m.t, "/a=1"), m.failure
	}
	ctx, cancel := context.WithTimeout(m.t.Context(), d)
	defer cancel()
	s.Run(ctx)
	return s.Status()
}

func (m *member) series() series {
	own, err := m.schedule().openSeries(m.ensemble)
	check(m.t, err)
	return own
}

func (m *member) requireNumbers(want ...int) {
	m.t.Helper()
	backups, drafts, err := m.series().list()
	check(m.t, err)
	var got []int
	for _, b := range backups {
		got = append(got, b.number)
	}
	if !slices.Equal(got, want) || len(drafts) > 0 {
		m.t.Fatalf("the backups are %v, not %v, with the drafts %v", got, want, drafts)
	}
}

func TestScheduleSurvivesRestartsAndFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &member{t: t, dir: filepath.Join(t.TempDir(), "new", "folder"), dataDir: t.TempDir()}
		began := time.Now()
		for range 4 {
			if status := m.runFor(5 * time.Hour); !status.Last.Equal(began) {
				t.Fatalf("the last backup is of %v, not %v", status.Last, began)
			}
		}
		m.requireNumbers(1)
		m.runFor(5 * time.Hour)
		m.requireNumbers(1, 2)

		m.failure = errors.New("no leader")
		if status := m.runFor(72 * time.Hour); status.Failures < 10 || !status.Last.Equal(began.Add(24*time.Hour)) {
			t.Errorf("after days of failure: %+v", status)
		}
		m.requireNumbers(1, 2)

		m.failure = nil
		check(t, os.WriteFile(m.series().pathAfter(nil, began)+".123.tmp", nil, 0o600))
		m.runFor(25 * time.Hour)
		m.requireNumbers(3, 4)
	})
}

func TestSchedulePrunesOnlyItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The same id, as in another ensemble, or after the loss of the disk.
		first := &member{t: t, dir: t.TempDir(), dataDir: t.TempDir()}
		second := &member{t: t, dir: first.dir, dataDir: t.TempDir()}
		first.runFor(25 * time.Hour)
		own := second.series().pathAfter(nil, time.Now())
		for _, path := range []string{own + ".keep", own + ".gz", filepath.Join(first.dir, "manual.backup")} {
			check(t, os.WriteFile(path, nil, 0o600))
		}
		second.runFor(100 * time.Hour)
		first.requireNumbers(1, 2)
		second.requireNumbers(4, 5)
		if names := namesIn(t, first.dir); len(names) != 7 {
			t.Errorf("the folder has %v", names)
		}
	})
}

func TestScheduleAfterTheClockIsSetBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &member{t: t, dir: t.TempDir(), dataDir: t.TempDir()}
		for number := 1; number <= 2; number++ {
			name := fmt.Sprintf("%s%06d-20990101T000000Z.backup", m.series().prefix, number)
			check(t, os.WriteFile(filepath.Join(m.dir, name), nil, 0o600))
		}
		m.runFor(time.Hour)
		m.requireNumbers(2, 3)
	})
}

func TestScheduleNeverPrunesTheBackupsOfOtherData(t *testing.T) {
	reset := func(m *member) {
		check(m.t, os.RemoveAll(filepath.Join(m.dataDir, "troupe")))
		m.ensemble = 0
	}
	for name, c := range map[string]struct {
		first, then identity.ID
		change      func(*member)
		isSameData  bool
	}{
		"a reset":            {1, 2, reset, false},
		"a reset with no id": {0, 0, reset, false},
		"healing":            {1, 1, reset, true},
		"troupe recover":     {1, 2, func(m *member) { m.ensemble = 2 }, false},
		"a copy": {1, 1, func(m *member) {
			original := os.DirFS(m.dataDir)
			m.dataDir = m.t.TempDir()
			check(m.t, os.CopyFS(m.dataDir, original))
		}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := &member{t: t, dir: t.TempDir(), dataDir: t.TempDir(), joins: c.first}
			m.runFor(25 * time.Hour)
			former := m.series().prefix
			c.change(m)
			m.joins = c.then
			status := m.runFor(100 * time.Hour)
			want := 4
			if c.isSameData {
				want = 2
			}
			isLogged := strings.Contains(m.log.String(), former+"*")
			if names := namesIn(t, m.dir); len(names) != want || isLogged == c.isSameData || status.Failures > 0 {
				t.Errorf("after %s the folder has %v, and the log:\n%s", name, names, &m.log)
			}
		})
	}
}
