// Package javadata reads and writes a tree in Java's layout, which is how a SNAP carries it.
// It is not offered to other programs.
package javadata

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
)

const (
	openACLID = -1
	endOfTree = "/"
	signature = "BenWasHere"
)

// WriteSnap writes v as it follows a SNAP packet.
func WriteSnap(w io.Writer, v *tree.View) error {
	const chunkBytes = 64 << 10
	b := wire.AppendInt(nil, v.SessionCount())
	for id, timeout := range v.Sessions() {
		b = wire.AppendInt(wire.AppendLong(b, id), int32(timeout))
	}
	b, countAt := wire.Reserve(b)
	count := 0
	for id, list := range v.ACLs() {
		b, count = append(wire.AppendLong(b, int64(id)), list...), count+1
	}
	wire.SetInt(b, countAt, count)
	for n := range v.Nodes() {
		if b = appendNode(b, n); len(b) >= chunkBytes {
			if _, err := w.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	_, err := w.Write(wire.AppendString(wire.AppendString(b, endOfTree), signature))
	return err
}

func appendNode(b []byte, n *tree.Node) []byte {
	acl := int64(n.ACL)
	if n.ACL == tree.OpenACL {
		acl = openACLID
	}
	b = wire.AppendLong(wire.AppendBuffer(wire.AppendString(b, n.Path), n.Data), acl)
	b = wire.AppendLong(wire.AppendLong(wire.AppendLong(wire.AppendLong(b, n.Czxid), n.Mzxid), n.Ctime), n.Mtime)
	b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, n.Version), n.Cversion), n.Aversion)
	return wire.AppendLong(wire.AppendLong(b, n.Owner), n.Pzxid)
}

// ReadSnap reads what follows a SNAP packet, and not a byte more. The tree may be fuzzy.
// It refuses a path, data or ACL longer than maxFieldBytes.
func ReadSnap(r io.Reader, maxFieldBytes int) (*tree.Draft, error) {
	s, d := &stream{from: r, maxFieldBytes: maxFieldBytes}, tree.Blank()
	for left := s.int(); left > 0 && s.err == nil; left-- {
		d.OpenSession(wire.SessionID(s.long()), wire.Millis(s.int()))
	}
	acls := map[int64]wire.RawACLs{openACLID: wire.RawACLs(wire.OpenACLs)}
	for left := s.int(); left > 0 && s.err == nil; left-- {
		id := s.long()
		acls[id] = s.acls()
	}
	// A fuzzy snapshot can name a list made after its table was written. The transactions that
	// follow set the real one; until then nobody has access.
	locked := wire.AppendACLs(nil, []wire.ACL{{Identity: wire.Anyone()}})
	var path, data []byte
	for path = s.buffer(path); s.err == nil && string(path) != endOfTree; path = s.buffer(path) {
		data = s.buffer(data)
		acl, known := acls[s.long()]
		if !known {
			acl = locked
		}
		meta := tree.Meta{
			Czxid: wire.Zxid(s.long()), Mzxid: wire.Zxid(s.long()), Ctime: wire.Millis(s.long()), Mtime: wire.Millis(s.long()),
			Version: s.int(), Cversion: s.int(), Aversion: s.int(), Owner: tree.Owner(s.long()), Pzxid: wire.Zxid(s.long()),
		}
		if s.err == nil {
			s.err = d.Restore(path, data, acl, meta)
		}
	}
	if end := s.buffer(nil); s.err == nil && string(end) != signature {
		s.err = fmt.Errorf("it ends in %.20q", end)
	}
	if s.err != nil {
		return nil, fmt.Errorf("reading the leader's snapshot: %w", s.err)
	}
	d.AddBuiltIns()
	return d, nil
}

// stream reads jute fields from a reader. After the first error every field is zero.
type stream struct {
	from          io.Reader
	maxFieldBytes int
	scratch       [8]byte
	err           error
}

func (s *stream) read(b []byte) []byte {
	if s.err == nil {
		_, s.err = io.ReadFull(s.from, b)
	}
	if s.err != nil {
		clear(b)
	}
	return b
}

func (s *stream) int() int32  { return int32(binary.BigEndian.Uint32(s.read(s.scratch[:4]))) }
func (s *stream) long() int64 { return int64(binary.BigEndian.Uint64(s.read(s.scratch[:]))) }

func (s *stream) checkSize(size int) bool {
	if s.err == nil && (size < 0 || size > s.maxFieldBytes) {
		s.err = fmt.Errorf("a field has %d bytes, and jute.maxbuffer allows %d", size, s.maxFieldBytes)
	}
	return s.err == nil
}

// buffer reads into the memory of reused. Null is nil.
func (s *stream) buffer(reused []byte) []byte {
	size := int(s.int())
	if size == -1 || !s.checkSize(size) {
		return nil
	}
	return s.read(slices.Grow(reused[:0], max(size, 1))[:size])
}

func (s *stream) acls() wire.RawACLs {
	count := max(s.int(), 0)
	list := wire.AppendInt(nil, count)
	for ; count > 0 && s.checkSize(len(list)); count-- {
		list = wire.AppendInt(list, s.int())
		list = wire.AppendString(list, s.buffer(nil))
		list = wire.AppendString(list, s.buffer(nil))
	}
	return list
}
