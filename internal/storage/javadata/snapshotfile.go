package javadata

import (
	"bytes"
	"errors"
	"fmt"
	"hash"
	"hash/adler32"
	"io"
	"math"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

const (
	snapshotMagic = "ZKSN"
	formatVersion = 2
	// A file's header is its magic, the format's version and an id that Java does not use.
	fileHeaderBytes = 16

	sealBytes = 8 + 4 + len(endOfTree)
	// Two optional parts may follow the tree's seal, which is Java's term for a checksum and an end marker. Each
	// part opens with a zxid and has a seal of its own.
	digestPartBytes   = 8 + 4 + 8 + sealBytes
	lastZxidPartBytes = 8 + sealBytes
)

// ErrTorn reports a snapshot that ends early, as one does whose writer was stopped.
var ErrTorn = errors.New("the file ends early")

// Snapshot is the content of a snapshot file.
type Snapshot struct {
	// Tree is fuzzy: it may contain any subset of the transactions that were applied while the file was written.
	Tree *tree.Draft
	// Ended is the last zxid applied when the writing ended, or 0 if the file does not say.
	Ended wire.Zxid
	// lackACL has the paths of the nodes whose ACL is not in the file.
	lackACL []string
}

// NodesWithoutACL returns the paths of the nodes whose ACL was not in the file, and that no change to Tree has since
// deleted or given one. Nobody has access to them.
func (s Snapshot) NodesWithoutACL() (paths []string) {
	placeholder := placeholderACL()
	var n tree.Node
	for _, path := range s.lackACL {
		if s.Tree.Get([]byte(path), &n) && bytes.Equal(s.Tree.ACL(n.ACL).Raw(), placeholder) {
			paths = append(paths, path)
		}
	}
	return paths
}

// WriteSnapshot writes v as a snapshot file. It leaves out the parts after the tree's seal, which
// Java cannot read when they are switched off.
func WriteSnapshot(w io.Writer, v *tree.View) error { return WriteSnapshotIn(wire.JavaDialect, w, v) }

// WriteSnapshotIn is WriteSnapshot for a server of the given dialect.
func WriteSnapshotIn(dialect wire.Dialect, w io.Writer, v *tree.View) error {
	sum := adler32.New()
	summed := io.MultiWriter(w, sum)
	if _, err := summed.Write(fileHeader(snapshotMagic, -1)); err != nil {
		return err
	}
	if err := writeTree(summed, v, dialect, nil); err != nil {
		return err
	}
	_, err := w.Write(wire.AppendString(wire.AppendLong(nil, int64(sum.Sum32())), endOfTree))
	return err
}

func fileHeader(magic string, id int64) []byte {
	return wire.AppendLong(wire.AppendInt([]byte(magic), formatVersion), id)
}

// ReadSnapshot reads a snapshot file, compressed or not, and checks its seals.
func ReadSnapshot(file io.Reader) (Snapshot, error) {
	var snapshot Snapshot
	ended, err := readSnapshotFile(file, func(s *stream) { snapshot.Tree, snapshot.lackACL = s.tree() })
	if err != nil {
		return Snapshot{}, err
	}
	snapshot.Ended = ended
	return snapshot, nil
}

// readSnapshotFile reads all but the tree, which it leaves to readTree.
func readSnapshotFile(file io.Reader, readTree func(*stream)) (ended wire.Zxid, err error) {
	plain, compressed, err := unpack(file)
	input := &summingReader{from: plain, sum: adler32.New()}
	s := &stream{from: input, maxFieldBytes: math.MaxInt32, err: err}
	if header := s.read(make([]byte, fileHeaderBytes)); s.err == nil && !bytes.HasPrefix(header, []byte(snapshotMagic)) {
		return 0, errors.New("offset 0: not a ZooKeeper snapshot")
	}
	readTree(s)
	s.checkSeal(input)
	ended = s.trailer(input)
	if errors.Is(s.err, io.EOF) || errors.Is(s.err, io.ErrUnexpectedEOF) {
		s.err = ErrTorn
	}
	switch {
	case s.err == nil:
		return ended, nil
	case compressed:
		return 0, fmt.Errorf("offset %d after unpacking: %w", input.offset, s.err)
	}
	return 0, fmt.Errorf("offset %d: %w", input.offset, s.err)
}

func (s *stream) checkSeal(input *summingReader) {
	want := int64(input.sum.Sum32())
	got := s.long()
	end := s.buffer(nil)
	if s.err == nil && (got != want || string(end) != endOfTree) {
		s.err = errors.New("bad checksum of the bytes up to here")
	}
}

// trailer reads the parts after the tree's seal, which only their lengths tell apart.
func (s *stream) trailer(input *summingReader) (ended wire.Zxid) {
	if s.err != nil {
		return 0
	}
	const longestBytes = digestPartBytes + lastZxidPartBytes
	var rest []byte
	rest, s.err = io.ReadAll(io.LimitReader(input.from, int64(longestBytes)+1))
	input.from = bytes.NewReader(rest)
	if s.err == nil && len(rest) > longestBytes {
		s.err = errors.New("unknown bytes follow the tree")
	}
	for left := len(rest); left > 0 && s.err == nil; {
		partBytes := lastZxidPartBytes
		if left >= digestPartBytes {
			partBytes = digestPartBytes
		}
		ended = max(ended, wire.Zxid(s.long()))
		s.read(make([]byte, partBytes-8-sealBytes))
		s.checkSeal(input)
		if s.err != nil && left != partBytes && left != longestBytes {
			s.err = ErrTorn
		}
		left -= partBytes
	}
	return ended
}

type summingReader struct {
	from   io.Reader
	sum    hash.Hash32
	offset int64
}

func (r *summingReader) Read(b []byte) (int, error) {
	n, err := r.from.Read(b)
	r.sum.Write(b[:n])
	r.offset += int64(n)
	return n, err
}
