package vfs_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/troupe/troupe/internal/storage/vfs"
)

func TestUncachedReadsNeedNoAlignment(t *testing.T) {
	content := make([]byte, 600_001)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // It never fails.
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := vfs.OS{}.OpenUncached(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, read := range []struct{ offset, length int }{{3, 5}, {262_140, 9}, {1, 600_000}, {599_990, 100}, {0, 1}, {600_001, 1}} {
		want := content[read.offset:min(read.offset+read.length, len(content))]
		var wantErr error
		if len(want) < read.length {
			wantErr = io.EOF
		}
		got := make([]byte, read.length)
		n, err := file.ReadAt(got, int64(read.offset))
		if !bytes.Equal(got[:n], want) || !errors.Is(err, wantErr) {
			t.Errorf("%+v gave %d bytes and %v; want the file's %d and %v", read, n, err, len(want), wantErr)
		}
	}
}
