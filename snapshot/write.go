package snapshot

import (
	"context"
	"fmt"
	"io"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/vfs"
	"github.com/troupe/troupe/wal"
	"github.com/troupe/troupe/wal/frame"
)

// blockBytes is the size at which a block ends. It stays within a core's cache between being
// encoded, summed and written.
const blockBytes = 256 << 10

// Write stores v durably and returns the size of the file.
func (d Dir) Write(ctx context.Context, generation wal.Generation, v *tree.View) (int64, error) {
	writeFile := vfs.WriteFile
	if d.Pace != nil {
		writeFile = vfs.WriteFileBesideLog
	}
	size, err := writeFile(d.FS, d.unfinished(), func(out io.Writer) error {
		w := writer{ctx: ctx, out: out, block: frame.NewBuilder(), afterBlock: d.Pace, progress: d.Progress}
		return w.view(generation, v)
	})
	if err == nil {
		err = d.FS.Rename(d.unfinished(), d.File(ID{generation, v.Zxid()}))
	}
	if err == nil {
		err = d.FS.SyncDir(d.Path)
	}
	if err != nil {
		return 0, fmt.Errorf("snapshot at %v: %w", v.Zxid(), err)
	}
	return size, nil
}

type writer struct {
	ctx          context.Context
	out          io.Writer
	chain        frame.Chain
	block        *frame.Builder
	afterBlock   func(int)
	progress     func(int64)
	writtenBytes int64
}

func (w *writer) view(generation wal.Generation, v *tree.View) error {
	if err := w.begin(header{generation, v.Zxid(), v.Digest()}); err != nil {
		return err
	}
	for id, timeout := range v.Sessions() {
		w.block.Record(kindSession, 2)
		w.block.Int(int64(id))
		w.block.Int(int64(timeout))
		if err := w.flushIfFull(); err != nil {
			return err
		}
	}
	for id, list := range v.ACLs() {
		w.block.Record(kindACL, 2)
		w.block.Int(int64(id))
		w.block.Bytes(list)
		if err := w.flushIfFull(); err != nil {
			return err
		}
	}
	for n := range v.Nodes() {
		encodeNode(w.block, n)
		if err := w.flushIfFull(); err != nil {
			return err
		}
	}
	w.block.Record(kindEnd, 0)
	return w.flush()
}

func (w *writer) begin(h header) error {
	if err := w.block.Map(h); err != nil {
		return err
	}
	var preamble []byte
	w.chain, preamble = frame.NewChain(magic)
	_, err := w.out.Write(append(preamble, w.chain.Seal(w.block)...))
	return err
}

func (w *writer) flushIfFull() error {
	size := w.block.Size()
	if size < blockBytes {
		return nil
	}
	err := w.flush()
	if err == nil && w.afterBlock != nil {
		w.afterBlock(size)
	}
	return err
}

func (w *writer) flush() error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	n, err := w.out.Write(w.chain.Seal(w.block))
	w.writtenBytes += int64(n)
	if err == nil && w.progress != nil {
		w.progress(w.writtenBytes)
	}
	return err
}
