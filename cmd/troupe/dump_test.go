package main

import (
	"hash/adler32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func TestADumpOfASnapshotMarksWhatCannotBeLoaded(t *testing.T) {
	const openACL, missingACL, statBytes = int64(-1), int64(7), 60
	snapshot := wire.AppendLong(wire.AppendInt([]byte("ZKSN"), 2), int64(-1))
	snapshot = wire.AppendInt(wire.AppendInt(snapshot, 0), 0) // It has no sessions, and an empty ACL table.
	addNode := func(path string, acl int64) {
		snapshot = wire.AppendLong(wire.AppendString(wire.AppendString(snapshot, path), ""), acl)
		snapshot = append(snapshot, make([]byte, statBytes)...)
	}
	addNode("", missingACL)
	addNode("/old\x7f", openACL)
	addNode("/whole", openACL)
	snapshot = wire.AppendString(snapshot, "/")
	snapshot = wire.AppendString(wire.AppendLong(snapshot, int64(adler32.Checksum(snapshot))), "/")
	file := filepath.Join(t.TempDir(), "snapshot.1")
	if err := os.WriteFile(file, snapshot, 0o600); err != nil {
		t.Fatal(err)
	}

	var output strings.Builder
	cmd := dumpCommand()
	cmd.SetOut(&output)
	cmd.SetErr(&output)
	cmd.SetArgs([]string{"--from", file, "/"})
	if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), "2 nodes could not be read") {
		t.Errorf("got %v", err)
	}
	for _, want := range []string{`{"path":"/","unreadable":"the snapshot lacks its ACL`, `cannot read "/old\x7f"`, `{"path":"/whole","data":""}`} {
		if !strings.Contains(output.String(), want) {
			t.Errorf("%s is not in\n%s", want, &output)
		}
	}
}
