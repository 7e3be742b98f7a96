package tree_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/javadata"
	"github.com/troupe/troupe/internal/wire"
)

// leader makes transactions.
type leader struct {
	*tree.Draft
	rules  tree.Rules
	caller wire.RawIdentities
}

func newLeader() *leader {
	return &leader{Draft: tree.New().Edit(), rules: tree.Rules{ExtendedTypes: true, EnforceQuota: true, MaxTxnBytes: 1 << 20}}
}

func (l *leader) do(session wire.SessionID, op wire.Op, body []byte) (wire.Txn, tree.Outcome) {
	o, z := tree.Outcome{WantReply: true}, l.Zxid()+1
	r := tree.Request{TxnHeader: wire.TxnHeader{Session: session, Zxid: z, Time: wire.Millis(1000 * z)}, Op: op, Body: body, Caller: l.caller}
	return l.Prepare(nil, &r, &l.rules, &o), o
}

func createBody(path string, data, acl []byte, mode wire.CreateMode) []byte {
	return wire.AppendInt(append(wire.AppendBuffer(wire.AppendString(nil, path), data), acl...), mode)
}

func setBody(path string, data []byte) []byte {
	return wire.AppendInt(wire.AppendBuffer(wire.AppendString(nil, path), data), wire.AnyVersion)
}

func (l *leader) create(path, data string, mode wire.CreateMode) {
	l.do(1, wire.OpCreate, createBody(path, []byte(data), []byte(wire.OpenACLs), mode))
}

func randomWrite(random *rand.Rand, inMulti bool) (wire.Op, []byte) {
	path := ""
	for range 1 + random.IntN(3) {
		path += "/" + string(rune('a'+random.IntN(3)))
	}
	data := [][]byte{nil, {}, []byte("short"), bytes.Repeat([]byte("long"), 130+random.IntN(9))}[random.IntN(4)]
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll | wire.Perms(random.IntN(3)<<5), Identity: wire.Anyone()}})
	switch roll := random.IntN(20); {
	case roll < 7:
		return wire.OpCreate, createBody(path, data, acl, wire.CreateMode(random.IntN(6)/5))
	case roll < 8:
		return wire.OpCreateContainer, createBody(path, data, acl, wire.Container)
	case roll < 13:
		return wire.OpDelete, wire.AppendInt(wire.AppendString(nil, path), wire.AnyVersion)
	case roll < 16 || inMulti:
		return wire.OpSetData, setBody(path, data)
	case roll < 17:
		return wire.OpSetACL, wire.AppendInt(append(wire.AppendString(nil, path), acl...), wire.AnyVersion)
	case roll < 18:
		return wire.OpCloseSession, nil
	}
	var body []byte
	for range random.IntN(3) {
		op, part := randomWrite(random, true)
		body = append(wire.AppendMultiPart(body, op), part...)
	}
	return wire.OpMulti, wire.AppendMultiEnd(body)
}

func dump(v *tree.View) string {
	var text strings.Builder
	lists := map[string]bool{}
	for n := range v.Nodes() {
		meta := n.Meta
		meta.ACL = 0
		if n.ACL != tree.OpenACL {
			lists[string(v.ACL(n.ACL).Raw())] = true
		}
		fmt.Fprintf(&text, "%s %q %v %v %v\n", n.Path, n.Data, n.Data == nil, meta, v.ACL(n.ACL).Entries())
	}
	unused := -len(lists)
	for range v.ACLs() {
		unused++
	}
	for id := range wire.SessionID(3) {
		fmt.Fprintf(&text, "%q\n", slices.Collect(v.Ephemerals(id+1, nil)))
	}
	return fmt.Sprint(&text, v.NodeCount(), " nodes, ", unused, " unused lists, digest ", v.Digest())
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func reassemble(t *testing.T, v *tree.View) *tree.View {
	var runs []*tree.Run
	count := 0
	for n := range v.Nodes() {
		count++
		if count%7 == 1 {
			runs = append(runs, &tree.Run{})
		}
		must(t, runs[len(runs)-1].Add(n))
	}
	acls := map[tree.ACLID]wire.RawACLs{}
	for id, list := range v.ACLs() {
		acls[id] = list
	}
	assembled, err := tree.Assemble(v.Zxid(), maps.Collect(v.Sessions()), acls, runs)
	must(t, err)
	return assembled
}

func throughJavaLayout(t *testing.T, v *tree.View) *tree.View {
	var stream bytes.Buffer
	must(t, javadata.WriteSnap(&stream, v, wire.TroupeDialect))
	d, err := javadata.ReadSnap(&stream, 1<<20)
	must(t, err)
	d.SetZxid(v.Zxid())
	return d.Freeze()
}

// A follower must reach the leader's tree, events and replies, also when it is reloaded on the way.
// Reloading computes the digest and the counts afresh, so it checks their upkeep too.
func TestApplyRepeatsPrepare(t *testing.T) {
	for seed := range uint64(8) {
		random, l, follower := rand.New(rand.NewPCG(seed, 0)), newLeader(), tree.New().Edit()
		earlier := map[*tree.View]string{}
		for step := range 1500 {
			op, body := randomWrite(random, false)
			txn, want := l.do(wire.SessionID(1+random.IntN(3)), op, body)
			got := tree.Outcome{WantReply: true}
			must(t, follower.Apply(txn, &got))
			if !bytes.Equal(got.Replies, want.Replies) || got.Code != want.Code ||
				len(got.Changes)+len(want.Changes) > 0 && !reflect.DeepEqual(got.Changes, want.Changes) {
				t.Fatalf("seed %d, step %d: the follower got %+v, the leader %+v", seed, step, got, want)
			}
			if step%50 != 0 {
				continue
			}
			v := l.Freeze()
			earlier[v] = dump(v)
			reload := []func(*testing.T, *tree.View) *tree.View{reassemble, throughJavaLayout}[step/50%2]
			if follower = reload(t, follower.Freeze()).Edit(); dump(&follower.View) != earlier[v] {
				t.Fatalf("seed %d, step %d: the follower has\n%s\nand the leader\n%s", seed, step, dump(&follower.View), earlier[v])
			}
		}
		for v, was := range earlier {
			if dump(v) != was {
				t.Fatalf("seed %d: the view at %v has changed", seed, v.Zxid())
			}
		}
	}
}

// Java reads each node of a snapshot at another moment, parents first, and then sends every
// transaction from the first of those moments on.
func TestReplayRepairsAFuzzySnapshot(t *testing.T) {
	for seed := range uint64(200) {
		random, l := rand.New(rand.NewPCG(seed, 1)), newLeader()
		var txns []wire.Txn
		write := func(count int) {
			for range count {
				op, body := randomWrite(random, false)
				txn, _ := l.do(1, op, body)
				txns = append(txns, txn)
			}
		}
		write(100)
		txns = nil
		fuzzy := tree.Blank()
		for paths := []string{""}; len(paths) > 0; paths = paths[1:] {
			var n tree.Node
			write(random.IntN(12))
			if !l.Get([]byte(paths[0]), &n) {
				continue
			}
			must(t, fuzzy.LoadNode(n.Path, n.Data, l.ACL(n.ACL).Raw(), n.Meta))
			encoded, _ := l.AppendChildren(wire.AppendInt(nil, n.Children), nil, &n, math.MaxInt)
			names := wire.NewDecoder(encoded)
			for _, name := range names.Buffers() {
				paths = append(paths, paths[0]+"/"+string(name))
			}
		}
		for _, txn := range txns {
			if err := fuzzy.Apply(txn, nil); !errors.Is(err, tree.ErrDigestMismatch) {
				must(t, err)
			}
		}
		if dump(&fuzzy.View) != dump(&l.View) {
			t.Fatalf("seed %d: replay gave\n%s\nand the leader has\n%s", seed, dump(&fuzzy.View), dump(&l.View))
		}
	}
}

func TestAFreshTreeHasJavasDigest(t *testing.T) {
	if v := tree.New(); v.Digest() != 1371985504 || v.NodeCount() != 4 {
		t.Errorf("digest %d of %d nodes", v.Digest(), v.NodeCount())
	}
}

func TestApplyReportsAnotherDigest(t *testing.T) {
	l := newLeader()
	l.create("/missed", "", wire.Persistent)
	txn, _ := l.do(1, wire.OpSetData, setBody("/", nil))
	if err := tree.New().Edit().Apply(txn, nil); !errors.Is(err, tree.ErrDigestMismatch) {
		t.Errorf("got %v", err)
	}
}

func TestClosingASessionCutsThePathListButNotTheDeletions(t *testing.T) {
	l := newLeader()
	l.rules.MaxTxnBytes = 1000
	for i := range 200 {
		l.create(fmt.Sprint("/ephemeral-", i), "", wire.Ephemeral)
	}
	follower, o := l.Freeze().Edit(), tree.Outcome{}
	txn, _ := l.do(1, wire.OpCloseSession, nil)
	must(t, follower.Apply(txn, &o))
	if len(txn) > 1000 || follower.NodeCount() != 4 || len(o.Changes) != 400 {
		t.Errorf("%d bytes left %d nodes and made %d changes", len(txn), follower.NodeCount(), len(o.Changes))
	}
}

func TestQuotasSurviveReloading(t *testing.T) {
	l := newLeader()
	for _, node := range [][2]string{{"/q", "abc"}, {"/zookeeper/quota/q"}, {"/zookeeper/quota/q/zookeeper_stats"},
		{"/zookeeper/quota/q/zookeeper_limits", "count=-1,bytes=-1=;countHardLimit=2"}} {
		l.create(node[0], node[1], wire.Persistent)
	}
	for _, v := range []*tree.View{reassemble(t, l.Freeze()), throughJavaLayout(t, l.Freeze())} {
		reloaded := &leader{Draft: v.Edit(), rules: l.rules}
		reloaded.create("/q/fits", "de", wire.Persistent)
		_, o := reloaded.do(1, wire.OpCreate, createBody("/q/over", nil, []byte(wire.OpenACLs), wire.Persistent))
		var usage tree.Node
		reloaded.Get([]byte("/zookeeper/quota/q/zookeeper_stats"), &usage)
		if o.Code != wire.QuotaExceeded || string(usage.Data) != "count=2,bytes=5" {
			t.Errorf("code %d with usage %q", o.Code, usage.Data)
		}
	}
}

func TestValidPath(t *testing.T) {
	for want, paths := range map[bool][]string{
		true:  {"/", "/a", "/a/b", "/.a", "/a.", "/...", "/a b", "/é/中", "/\uf900"},
		false: {"", "a", "//", "/a/", "/a//b", "/.", "/a/..", "/./a", "/\x00", "/\x1f", "/\u0080", "/\uf8ff", "/😀", "/\xff"},
	} {
		for _, path := range paths {
			if tree.ValidPath([]byte(path)) != want {
				t.Errorf("ValidPath(%q) is not %v", path, want)
			}
		}
	}
}

func TestLoadNodeTakesANameThatOnlyOlderServersAllowed(t *testing.T) {
	d := tree.New().Edit()
	must(t, d.LoadNode([]byte("/\u007f"), nil, wire.RawACLs(wire.OpenACLs), tree.Meta{}))
	for _, path := range []string{"a", "/zookeeper/", "//a", "/a\x00", "/no/parent"} {
		if d.LoadNode([]byte(path), nil, wire.RawACLs(wire.OpenACLs), tree.Meta{}) == nil {
			t.Errorf("%q was restored", path)
		}
	}
}

func TestADeleteOfTheEmptyPathLeavesTheRoot(t *testing.T) {
	d := tree.New().Edit()
	m := wire.Mutation{Op: wire.OpDelete, Path: []byte{}}
	err := d.Apply(m.Append(wire.TxnHeader{Zxid: 1}.Append(nil, m.Op)), nil)
	if !errors.Is(err, tree.ErrCannotApply) || !d.Get(nil, &tree.Node{}) || d.Digest() != tree.New().Digest() {
		t.Errorf("got %v, and the tree\n%s", err, dump(d.Freeze()))
	}
}
