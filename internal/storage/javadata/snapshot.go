// Package javadata reads and writes Apache ZooKeeper's formats: a tree as a SNAP carries it, snapshot
// files and log files. It is not offered to other programs.
package javadata

import (
	"cmp"
	"fmt"
	"io"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

const (
	openACLID = -1
	endOfTree = "/"
	signature = "BenWasHere"
)

// WriteSnap writes v as it follows a SNAP packet.
func WriteSnap(w io.Writer, v *tree.View, dialect wire.Dialect) error {
	return writeTree(w, v, dialect, wire.AppendString(nil, signature))
}

// SnapBytes returns about how much WriteSnap writes. It leaves out the ACLs.
func SnapBytes(v *tree.View) int64 {
	const sessionBytes, nodeBytes = 12, 76 // A node has its path and its data besides.
	return int64(sessionBytes*v.SessionCount()) + nodeBytes*int64(v.NodeCount()) + v.DataBytes()
}

// CheckReadable fails if v has a node that is too long for Java, in a SNAP or in a snapshot file of its own.
func CheckReadable(v *tree.View, maxFieldBytes int) error {
	aclBytes := map[tree.ACLID]int{}
	for id, list := range v.ACLs() {
		aclBytes[id] = len(list) + list.JavaGrowth()
	}
	for n := range v.Nodes() {
		if size := max(len(n.Path), len(n.Data), aclBytes[n.ACL]); size > maxFieldBytes {
			return fmt.Errorf("node %.200q has %d bytes, and jute.maxbuffer allows %d", cmp.Or(string(n.Path), "/"), size, maxFieldBytes)
		}
	}
	return nil
}

// writeTree writes the body that a SNAP and a snapshot file share, and then suffix.
func writeTree(w io.Writer, v *tree.View, dialect wire.Dialect, suffix []byte) error {
	const chunkBytes = 64 << 10
	b := wire.AppendInt(nil, v.SessionCount())
	for id, timeout := range v.Sessions() {
		b = wire.AppendInt(wire.AppendLong(b, id), int32(timeout))
	}
	b, countAt := wire.Reserve(b)
	count := 0
	for id, list := range v.ACLs() {
		b = append(wire.AppendLong(b, int64(id)), list...)
		count++
	}
	wire.SetInt(b, countAt, count)
	for n := range v.Nodes() {
		if b = appendNode(b, n, dialect); len(b) >= chunkBytes {
			if _, err := w.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	_, err := w.Write(append(wire.AppendString(b, endOfTree), suffix...))
	return err
}

func appendNode(b []byte, n *tree.Node, dialect wire.Dialect) []byte {
	acl := int64(n.ACL)
	if n.ACL == tree.OpenACL {
		acl = openACLID
	}
	b = wire.AppendLong(wire.AppendBuffer(wire.AppendString(b, n.Path), n.Data), acl)
	b = wire.AppendLong(wire.AppendLong(wire.AppendLong(wire.AppendLong(b, n.Czxid), n.Mzxid), n.Ctime), n.Mtime)
	b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, n.Version), n.Cversion), n.Aversion)
	return wire.AppendLong(wire.AppendLong(b, n.OwnerIn(dialect)), n.Pzxid)
}

// ReadSnap reads what follows a SNAP packet, and not a byte more. The tree may be fuzzy.
// It refuses a path, data or ACL longer than maxFieldBytes.
func ReadSnap(r io.Reader, maxFieldBytes int) (*tree.Draft, error) {
	s := &stream{from: r, maxFieldBytes: maxFieldBytes}
	d, _ := s.tree()
	if end := s.buffer(nil); s.err == nil && string(end) != signature {
		s.err = fmt.Errorf("it ends in %.20q", end)
	}
	if s.err != nil {
		return nil, fmt.Errorf("reading the leader's snapshot: %w", s.err)
	}
	return d, nil
}

// placeholderACL stands for a list that a snapshot lacks. It gives nobody access.
func placeholderACL() wire.RawACLs {
	return wire.AppendACLs(nil, []wire.ACL{{Identity: wire.Anyone()}})
}

// tree also returns the paths of the nodes that got the placeholder.
func (s *stream) tree() (d *tree.Draft, lackACL []string) {
	d = tree.Blank()
	for left := s.int(); left > 0 && s.err == nil; left-- {
		d.OpenSession(wire.SessionID(s.long()), wire.Millis(s.int()))
	}
	acls := map[int64]wire.RawACLs{openACLID: wire.RawACLs(wire.OpenACLs)}
	for left := s.int(); left > 0 && s.err == nil; left-- {
		id := s.long()
		acls[id] = s.acls()
	}
	// A fuzzy snapshot can refer to an ACL that was created after its ACL table was written. Only the transactions
	// that follow have the real one.
	placeholder := placeholderACL()
	var path, data []byte
	for path = s.buffer(path); s.err == nil && string(path) != endOfTree; path = s.buffer(path) {
		data = s.buffer(data)
		acl, known := acls[s.long()]
		if !known {
			acl = placeholder
			lackACL = append(lackACL, cmp.Or(string(path), "/"))
		}
		meta := tree.Meta{
			Czxid: wire.Zxid(s.long()), Mzxid: wire.Zxid(s.long()), Ctime: wire.Millis(s.long()), Mtime: wire.Millis(s.long()),
			Version: s.int(), Cversion: s.int(), Aversion: s.int(), Owner: tree.Owner(s.long()), Pzxid: wire.Zxid(s.long()),
		}
		if s.err == nil {
			s.err = d.LoadNode(path, data, acl, meta)
		}
	}
	d.AddBuiltIns()
	return d, lackACL
}
