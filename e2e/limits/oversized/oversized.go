// Package oversized has the requests and the data directories for tests of the limit on a transaction.
// It is not offered to other programs.
package oversized

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/wire"
)

// Creates is the number of parts in the multi of SendMulti.
const Creates = 20_000

// SendMulti logs in five times and sends a multi of 969 KB, which the scheme auth would inflate to 5 MB.
func SendMulti(t testing.TB, m *harness.Member) raw.Frame {
	t.Helper()
	c := raw.Open(t, m.Address, raw.Lasting())
	for i := range 5 {
		c.Must(raw.Auth("digest", fmt.Sprintf("user%d:secret", i)))
	}
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll, Identity: wire.Identity{Scheme: "auth"}}})
	var body []byte
	for i := range Creates {
		body = wire.AppendString(wire.AppendMultiPart(body, wire.OpCreate), fmt.Sprint("/n-", i))
		body = wire.AppendInt(append(wire.AppendBuffer(body, nil), acl...), wire.Persistent)
	}
	return c.Do(raw.Request{Op: raw.OpMulti, Body: wire.AppendMultiEnd(body)})
}

// FailedMulti is a transaction of 2.3 MB, such as earlier versions made of SendMulti's request.
func FailedMulti(header wire.TxnHeader) wire.Txn {
	const prepared = 2100
	b := wire.AppendInt(header.Append(nil, wire.OpMulti), Creates)
	acl := wire.AppendACLs(nil, []wire.ACL{{Perms: wire.PermAll, Identity: wire.Identity{Scheme: "digest", ID: strings.Repeat("u", 940) + ":x"}}})
	for i := range Creates {
		part := wire.Mutation{Op: wire.OpError, Code: wire.RuntimeInconsistency}
		if i < prepared {
			part = wire.Mutation{Op: wire.OpCreate, Path: fmt.Append(nil, "/n-", i), ACLs: acl, Version: int32(i + 1)}
		} else if i == prepared {
			part.Code = wire.BadArguments
		}
		b = part.AppendPart(b)
	}
	return b
}

// SucceededMulti is a transaction of 3 MB that cannot be shortened. A Java leader can make such a one.
func SucceededMulti(header wire.TxnHeader) wire.Txn {
	const parts = 6
	b := wire.AppendInt(header.Append(nil, wire.OpMulti), parts)
	for i := range parts {
		part := wire.Mutation{Op: wire.OpSetData, Path: []byte("/"), Data: slices.Repeat([]byte{'a' + byte(i)}, 500_000), Version: int32(i + 1)}
		b = part.AppendPart(b)
	}
	return b
}

func open(t testing.TB, m *harness.Member) (*store.Store, store.State) {
	t.Helper()
	s, state, err := store.OpenExisting(store.Options{FS: vfs.OS{}, DataDir: m.DataDir, LogDir: m.DataDir, RecentBytes: 32 << 20, Log: zerolog.Nop()})
	harness.Check(t, err)
	return s, state
}

// RequireReadableLog requires that Java could read every transaction of a troupe member that is down.
func RequireReadableLog(t testing.TB, m *harness.Member) {
	t.Helper()
	const javaLimitBytes = 2 * 0xfffff
	s, state := open(t, m)
	harness.Check(t, s.Close())
	for _, b := range state.Log {
		for txn := range b.All() {
			if len(txn) > javaLimitBytes {
				t.Fatalf("%v has logged %d bytes at %v", m, len(txn), txn.Zxid())
			}
		}
	}
}

// Append adds a transaction to the log of a troupe member that is down.
func Append(t testing.TB, m *harness.Member, txn func(wire.TxnHeader) wire.Txn, committed bool) {
	t.Helper()
	s, state := open(t, m)
	last := state.View.Zxid()
	if len(state.Log) > 0 {
		last = state.Log[len(state.Log)-1].Last
	}
	var b wire.Batch
	b.Add(txn(wire.TxnHeader{Session: 1, Zxid: last + 1}))
	commitPoint := state.View.Zxid()
	if committed {
		commitPoint = b.Last
	}
	harness.Check(t, s.Append(b, commitPoint))
	harness.Check(t, s.Close())
}

// Fill gives a running ensemble some data, and kills it once all members have the same history.
func Fill(t testing.TB, e *harness.Ensemble) {
	t.Helper()
	raw.Open(t, e.Leader().Address, raw.Lasting()).Must(raw.Create("/before", "kept", raw.Plain))
	for _, m := range e.Running() {
		harness.Eventually(t, func() error { return hasLogged(t, m, "/before") })
	}
	e.KillAll()
}

// hasLogged looks at the files, since a member can apply a write before its own log has it.
func hasLogged(t testing.TB, m *harness.Member, text string) error {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.DataDir, "*", "log.[0-9a-f]*"))
	harness.Check(t, err)
	for _, path := range paths {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			return nil
		}
	}
	return fmt.Errorf("%v has not logged %s", m, text)
}

// RequireService requires that every running member takes a write and has the data of Fill.
func RequireService(t testing.TB, e *harness.Ensemble) {
	t.Helper()
	e.Leader()
	for _, m := range e.Running() {
		raw.Open(t, m.Address, raw.Lasting()).Must(raw.Create("/after-", "", raw.Sequential))
	}
	tree := dump(t, e.Leader())
	if _, applied := tree["/n-0"]; applied || tree["/before"].Data != "kept" {
		t.Fatalf("/before has %q, and whether the failed multi was applied is %t", tree["/before"].Data, applied)
	}
	for _, m := range e.Running() {
		if diff := tree.Diff(dump(t, m)); diff != "" {
			t.Fatalf("the trees of the leader and %v differ:\n%.2000s", m, diff)
		}
		m.RequireNoDigestMismatch()
	}
}

// dump leaves out the config, which names each member's own relays.
func dump(t testing.TB, m *harness.Member) harness.Tree {
	t.Helper()
	tree := harness.DumpMember(t, m)
	delete(tree, "/zookeeper/config")
	return tree
}
