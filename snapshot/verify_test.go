package snapshot_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/snapshot"
	"github.com/troupe/troupe/wal/frame"
)

func TestVerifyNoticesACutBetweenTwoBlocks(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	draft := tree.New().Edit()
	for z := wire.Zxid(1); z <= 3; z++ {
		m := wire.Mutation{Op: wire.OpCreate, Path: fmt.Appendf(nil, "/%d", z), Data: make([]byte, 300<<10), ACLs: wire.RawACLs(wire.OpenACLs), Version: int32(z)}
		must(draft.Apply(m.Append(wire.TxnHeader{Zxid: z}.Append(nil, m.Op)), nil))
	}
	dir, id := snapshot.Dir{FS: simdisk.New(1), Path: "/"}, snapshot.ID{Zxid: 3}
	size, err := dir.Write(t.Context(), 0, draft.Freeze())
	must(err)
	must(dir.Verify(id))
	must(vfs.CopyFile(dir.FS, dir.File(id), 0, "/whole"))
	whole, err := dir.FS.OpenToRead("/whole")
	must(err)
	r, err := frame.NewReader(whole, "TRPS", &struct{}{})
	must(err)
	for ; r.Offset() < size; must(r.Skip()) {
		_, err := vfs.WriteFile(dir.FS, dir.File(id), func(w io.Writer) error {
			_, err := io.Copy(w, io.NewSectionReader(whole, 0, r.Offset()))
			return err
		})
		must(err)
		if err := dir.Verify(id); !errors.Is(err, frame.ErrDamaged) {
			t.Errorf("cut to %d bytes of %d: %v", r.Offset(), size, err)
		}
	}
}
