package migrate_test

import (
	"bytes"
	"fmt"
	"hash/adler32"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/javadata"
	"github.com/troupe/troupe/internal/storage/migrate"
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

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v; want an error that says %q", err, phrase)
		}
	}
}

// history is what an ensemble did. Views[i] is the state after i transactions, so txns[i] leads from it.
type history struct {
	txns  []wire.Txn
	views []*tree.View
}

// newHistory has random writes on a few paths, in epochs of the given lengths.
func newHistory(seed uint64, epochLengths ...int) *history {
	random, d := rand.New(rand.NewPCG(seed, 0)), tree.New().Edit()
	h := &history{views: []*tree.View{d.Freeze()}}
	session := wire.SessionID(1)
	for i, length := range epochLengths {
		for counter := range length {
			z := wire.Epoch(i+1).Start() + wire.Zxid(counter+1)
			r := tree.Request{TxnHeader: wire.TxnHeader{Session: session, Zxid: z, Time: wire.Millis(len(h.txns))}}
			r.Op, r.Body = randomWrite(random)
			if !d.HasSession(session) {
				r.Op, r.Body = wire.OpCreateSession, wire.AppendInt(nil, 4000)
			} else if r.Op == wire.OpCloseSession {
				session++
			}
			h.txns = append(h.txns, d.Prepare(nil, &r, &tree.Rules{MaxTxnBytes: 1 << 20}, &tree.Outcome{}))
			h.views = append(h.views, d.Freeze())
		}
	}
	return h
}

func randomWrite(random *rand.Rand) (wire.Op, []byte) {
	name := func() string { return "/" + string(rune('a'+random.IntN(3))) }
	path := wire.AppendString(nil, []string{name(), name() + name()}[random.IntN(2)])
	data := fmt.Append(nil, random.IntN(1000))
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll | wire.Perms(random.IntN(3)<<5), Identity: wire.Anyone()}})
	switch roll := random.IntN(12); {
	case roll < 5:
		return wire.OpCreate, wire.AppendInt(append(wire.AppendBuffer(path, data), acl...), random.IntN(4)/3)
	case roll < 8:
		return wire.OpDelete, wire.AppendInt(path, wire.AnyVersion)
	case roll < 9:
		return wire.OpSetData, wire.AppendInt(wire.AppendBuffer(path, data), wire.AnyVersion)
	case roll < 11:
		return wire.OpSetACL, wire.AppendInt(append(path, acl...), wire.AnyVersion)
	}
	return wire.OpCloseSession, nil
}

func (h *history) index(z wire.Zxid) int {
	return slices.IndexFunc(h.views, func(v *tree.View) bool { return v.Zxid() == z })
}

// fuzzy returns a tree as Java writes it from view first to at most view last: the sessions first,
// and then each node, with the list of its children, at a later moment than the one before.
func (h *history) fuzzy(random *rand.Rand, first, last int) *tree.View {
	d, now := tree.Blank(), first+random.IntN(min(2, last-first+1))
	for id, timeout := range h.views[now].Sessions() {
		d.OpenSession(id, timeout)
	}
	var visit func(path []byte)
	visit = func(path []byte) {
		now = min(now+random.IntN(4), last)
		var n tree.Node
		if v := h.views[now]; v.Get(path, &n) {
			if err := d.LoadNode(path, n.Data, v.ACL(n.ACL).Raw(), n.Meta); err != nil {
				panic(err)
			}
			names, _ := v.AppendChildren(wire.AppendInt(nil, n.Children), nil, &n, math.MaxInt)
			children := wire.NewDecoder(names)
			for _, name := range children.Buffers() {
				visit(slices.Concat(path, []byte("/"), name))
			}
		}
	}
	visit(nil)
	return d.Freeze()
}

func describe(v *tree.View) string {
	text := fmt.Sprintln(v.Zxid(), maps.Collect(v.Sessions()))
	for n := range v.Nodes() {
		meta := n.Meta
		meta.ACL = 0
		text += fmt.Sprintf("%s %q %+v %v\n", n.Path, n.Data, meta, v.ACL(n.ACL).Entries())
	}
	return text
}

// site is a dataDir and a dataLogDir.
type site struct {
	t *testing.T
	migrate.Options
}

func newSite(t *testing.T, fsys vfs.FS, dataDir, logDir string) *site {
	t.Helper()
	check(t, vfs.EnsureDir(fsys, store.JavaFolder(dataDir)))
	check(t, vfs.EnsureDir(fsys, store.JavaFolder(logDir)))
	return &site{t, migrate.Options{
		FS: fsys, DataDir: dataDir, LogDir: logDir, MaxTailBytes: 1 << 20, MaxFieldBytes: 1 << 20, SegmentBytes: 256,
		CheckStopped: func(store.JavaFolders) error { return nil },
	}}
}

func simulated(t *testing.T) *site { return newSite(t, simdisk.New(1), "/data", "/logs") }

func (s *site) write(path string, content []byte) string {
	s.t.Helper()
	_, err := vfs.WriteFile(s.FS, path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	check(s.t, err)
	check(s.t, s.FS.SyncDir(filepath.Dir(path)))
	return path
}

func (s *site) read(path string) []byte {
	s.t.Helper()
	file, err := s.FS.OpenToRead(path)
	check(s.t, err)
	defer file.Close()
	content, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<30))
	check(s.t, err)
	return content
}

func (s *site) edit(path string, change func([]byte) []byte) { s.write(path, change(s.read(path))) }

// snapshot writes v under the name of zxid began. Unless ended is 0, it adds the last part of 3.9's.
func (s *site) snapshot(v *tree.View, began, ended wire.Zxid) string {
	var file bytes.Buffer
	check(s.t, javadata.WriteSnapshot(&file, v))
	content := file.Bytes()
	if ended != 0 {
		content = wire.AppendLong(content, ended)
		content = wire.AppendString(wire.AppendLong(content, int64(adler32.Checksum(content))), "/")
	}
	return s.write(filepath.Join(store.JavaFolder(s.DataDir), javadata.SnapshotKind.Name(began)), content)
}

func (s *site) exact(v *tree.View) string { return s.snapshot(v, v.Zxid(), v.Zxid()) }

const paddingBytes = 200

func (s *site) log(txns []wire.Txn) string {
	var file bytes.Buffer
	check(s.t, javadata.WriteLog(&file, slices.Values(txns)))
	file.Write(make([]byte, paddingBytes))
	return s.write(filepath.Join(store.JavaFolder(s.LogDir), javadata.LogKind.Name(txns[0].Zxid())), file.Bytes())
}

// offsetOf returns where record i begins in a log of txns.
func offsetOf(txns []wire.Txn, i int) int {
	offset := 16
	for _, txn := range txns[:i] {
		offset += 12 + len(txn) + 1
	}
	return offset
}

func (s *site) epochs(accepted, current string) {
	s.write(filepath.Join(store.JavaFolder(s.DataDir), javadata.AcceptedEpochName), []byte(accepted))
	s.write(filepath.Join(store.JavaFolder(s.DataDir), javadata.CurrentEpochName), []byte(current))
}

func (s *site) open() (*store.Store, store.State, error) {
	if err := migrate.Import(s.Options); err != nil {
		return nil, store.State{}, err
	}
	return store.Open(store.Options{FS: s.FS, DataDir: s.DataDir, LogDir: s.LogDir, SegmentBytes: s.SegmentBytes, Go: func(work func()) { work() }})
}

// start does to the directories what a server's start and stop do.
func (s *site) start() (store.State, error) {
	st, state, err := s.open()
	if err != nil {
		return state, err
	}
	return state, st.Close()
}

// wantHistory requires an exact view, and from there the transactions up to view last.
func (s *site) wantHistory(h *history, last int) store.State {
	s.t.Helper()
	state, err := s.start()
	check(s.t, err)
	at := h.index(state.View.Zxid())
	if at < 0 || at > last || describe(state.View) != describe(h.views[at]) {
		s.t.Fatalf("the view is\n%swant\n%s", describe(state.View), describe(h.views[max(at, 0)]))
	}
	var tail []wire.Txn
	for _, b := range state.Log {
		tail = slices.AppendSeq(tail, b.All())
	}
	if !slices.EqualFunc(tail, h.txns[at:last], func(a, b wire.Txn) bool { return bytes.Equal(a, b) }) {
		s.t.Fatalf("the tail has %d transactions, and is not the %d after %v", len(tail), last-at, state.View.Zxid())
	}
	return state
}

// contents returns the files in a folder of each directory.
func (s *site) contents(folder string) map[string]string {
	s.t.Helper()
	files := map[string]string{}
	for _, dir := range []string{s.DataDir, s.LogDir} {
		names, err := s.FS.List(filepath.Join(dir, folder))
		check(s.t, err)
		for _, name := range names {
			files[filepath.Join(dir, name)] = string(s.read(filepath.Join(dir, folder, name)))
		}
	}
	return files
}

func (s *site) wantRefusal(phrases ...string) {
	s.t.Helper()
	before := s.contents("version-2")
	_, err := s.start()
	wantError(s.t, err, phrases...)
	if !maps.Equal(s.contents("version-2"), before) {
		s.t.Fatal("a refusal has changed ZooKeeper's files")
	}
}
