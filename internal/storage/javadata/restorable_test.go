package javadata_test

import (
	"bytes"
	"hash/adler32"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/storage/javadata"
	"github.com/troupe/troupe/internal/wire"
)

// snapshotLackingAnACL has an empty ACL table, and a node /app that refers to it.
func snapshotLackingAnACL(t *testing.T, owner wire.SessionID) javadata.Snapshot {
	const openACL, missingACL, bytesBeforeOwner = int64(-1), int64(7), 44
	file := wire.AppendLong(wire.AppendInt([]byte("ZKSN"), 2), int64(-1))
	file = wire.AppendInt(wire.AppendInt(file, 0), 0)
	addNode := func(path string, acl int64, owner wire.SessionID) {
		file = wire.AppendLong(wire.AppendString(wire.AppendString(file, path), "data"), acl)
		file = append(file, make([]byte, bytesBeforeOwner)...)
		file = wire.AppendLong(wire.AppendLong(file, owner), wire.Zxid(0))
	}
	addNode("", openACL, 0)
	addNode("/app", missingACL, owner)
	file = wire.AppendString(file, "/")
	file = wire.AppendString(wire.AppendLong(file, int64(adler32.Checksum(file))), "/")
	snapshot, err := javadata.ReadSnapshot(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

func TestARestoreNeedsTheACLOfEachNodeThatItKeeps(t *testing.T) {
	_, err := snapshotLackingAnACL(t, 0).MakeRestorable(1 << 20)
	if err == nil || !strings.Contains(err.Error(), `lacks the ACL of "/app"`) {
		t.Errorf("a persistent node: %v", err)
	}
	if _, err := snapshotLackingAnACL(t, 5).MakeRestorable(1 << 20); err != nil {
		t.Errorf("an ephemeral node: %v", err)
	}
}
