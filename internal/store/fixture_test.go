package store_test

import (
	"flag"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/store"
	"github.com/troupe/troupe/internal/vfs"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal/frame"
)

var addFixture = flag.Bool("add-fixture", false, "write the data directory of a format version that has none yet")

func fixtureDir(version int) string { return fmt.Sprint("testdata/format-", version) }

func inOneDir(fsys vfs.FS, dir string) store.Options {
	o := options(fsys)
	o.DataDir, o.LogDir, o.RecentBytes = dir, dir, 1<<20
	return o
}

// A fixture is never written again: it stands for the data of those who run the release that made it.
func TestTheFixtureOfEachFormatOpens(t *testing.T) {
	if _, err := os.Stat(fixtureDir(frame.Version)); *addFixture && err != nil {
		writeFixture(t, inOneDir(vfs.OS{}, fixtureDir(frame.Version)))
	}
	want, err := os.ReadFile("testdata/content.txt")
	check(t, err)
	for version := 1; version <= frame.Version; version++ {
		dir := t.TempDir()
		check(t, os.CopyFS(dir, os.DirFS(fixtureDir(version))))
		// The second start also reads what this release has added to the old files.
		for range 2 {
			s, state := open(t, inOneDir(vfs.OS{}, dir))
			if check(t, s.Close()); spell(t, state) != string(want) {
				t.Fatalf("format %d holds:\n%s", version, spell(t, state))
			}
		}
	}
}

// spell returns all that a state holds.
func spell(t *testing.T, state store.State) string {
	var text strings.Builder
	v := state.View
	fmt.Fprintf(&text, "epochs %+v\nzxid %v digest %#x\nsessions %v\n", state.Epochs, v.Zxid(), v.Digest(), maps.Collect(v.Sessions()))
	for n := range v.Nodes() {
		fmt.Fprintf(&text, "node %q data %q null %v acl %v\n", n.Path, n.Data, n.Data == nil, v.ACL(n.ACL).Entries())
		fmt.Fprintf(&text, "  czxid %v mzxid %v pzxid %v ctime %d mtime %d version %d cversion %d aversion %d children %d owner %#x\n",
			n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime, n.Version, n.Cversion, n.Aversion, n.Children, uint64(n.Owner))
	}
	fmt.Fprintln(&text, "log after", state.Base)
	for _, txn := range transactions(state.Log) {
		var body wire.TxnBody
		check(t, txn.Decode(&body))
		fmt.Fprintf(&text, "txn %v type %d session %v path %q crc %08x\n", txn.Zxid(), txn.Op(), txn.Session(), body.Mutations[0].Path, crc32.ChecksumIEEE(txn))
	}
	return text.String()
}

// writeFixture leaves a snapshot and a log with every kind of node and record, and an uncommitted tail.
func writeFixture(t testing.TB, o store.Options) {
	const first, second, third wire.SessionID = 0x0100000000000001, 0x0200000000000002, 0x0300000000000003
	s, state := open(t, o)
	d, z := state.View.Edit(), wire.Epoch(1).Start()
	var committed wire.Zxid
	log := func(session wire.SessionID, parts ...wire.Mutation) {
		z++
		header := wire.TxnHeader{Session: session, Cxid: 7, Zxid: z, Time: 1700000000000 + wire.Millis(z.Epoch())*1000 + wire.Millis(z.Counter())}
		txn := parts[0].Append(header.Append(nil, parts[0].Op))
		if len(parts) > 1 {
			txn = wire.AppendInt(header.Append(nil, wire.OpMulti), len(parts))
			for _, part := range parts {
				txn = part.AppendPart(txn)
			}
		}
		check(t, d.Apply(txn, nil))
		var b wire.Batch
		b.Add(wire.AppendDigest(txn, d.Digest()))
		check(t, s.Append(b, committed))
		check(t, s.Sync())
		committed = z
	}
	anyone := wire.RawACLs(wire.OpenACLs)
	guarded := wire.AppendACLs(nil, []wire.ACL{
		{Perms: wire.PermAll, Identity: wire.Identity{Scheme: "digest", ID: "ann:c2VjcmV0"}},
		{Perms: wire.PermRead, Identity: wire.Identity{Scheme: "ip", ID: "10.0.0.0/8"}},
	})
	node := func(op wire.Op, path string, data []byte, acl wire.RawACLs, nth int32) wire.Mutation {
		return wire.Mutation{Op: op, Path: []byte(path), Data: data, ACLs: acl, Version: nth, Lifetime: 60000, Ephemeral: strings.Contains(path, "ephemeral")}
	}
	// Each kind is there twice: in the snapshot, and in the log behind it.
	everyKind := func(session wire.SessionID, parent string, nth int32) {
		log(session, wire.Mutation{Op: wire.OpCreateSession, Lifetime: 4000 * wire.Millis(nth)})
		log(session, node(wire.OpCreate, parent, nil, anyone, nth))
		log(session, node(wire.OpCreate2, parent+"/empty", []byte{}, guarded, 1))
		log(session, node(wire.OpCreate, parent+"/ephemeral", []byte("é\x00"), anyone, 2))
		log(session, node(wire.OpCreateContainer, parent+"/container", []byte("c"), anyone, 3))
		log(session, node(wire.OpCreateTTL, parent+"/ttl", []byte("t"), anyone, 4))
		log(session, node(wire.OpCreate, parent+"/seq-0000000004", []byte(strings.Repeat("long ", 104)), anyone, 5),
			node(wire.OpCreate, parent+"/gone", nil, anyone, 6), node(wire.OpSetData, parent+"/container", []byte("set"), nil, 1))
		log(session, node(wire.OpSetACL, parent+"/ttl", nil, guarded, 1))
		log(session, node(wire.OpDelete, parent+"/gone", nil, nil, 0))
	}
	check(t, s.SetEpochs(wire.Epochs{Accepted: 1, Current: 1}))
	everyKind(first, "/in-snapshot", 1)
	check(t, s.Install(d.Freeze()))
	everyKind(second, "/in-log", 2)

	kept, keptZxid := d.Freeze(), z
	log(second, node(wire.OpCreate, "/truncated", nil, anyone, 3))
	check(t, s.Truncate(keptZxid))
	d, z, committed = kept.Edit(), wire.Epoch(2).Start(), keptZxid
	check(t, s.SetEpochs(wire.Epochs{Accepted: 3, Current: 2}))
	log(third, wire.Mutation{Op: wire.OpCreateSession, Lifetime: 5000})
	log(third, node(wire.OpCreate, "/ephemeral-closed", nil, anyone, 3))
	log(third, wire.Mutation{Op: wire.OpError, Code: wire.NodeExists})
	log(third, wire.Mutation{Op: wire.OpCloseSession, Paths: [][]byte{[]byte("/ephemeral-closed")}})
	log(first, node(wire.OpCreate, "/uncommitted", []byte("tail"), anyone, 4))
	check(t, s.Close())
}
