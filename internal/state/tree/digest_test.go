package tree

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func plainChecksum(n *Node) uint32 {
	b := append(append([]byte{}, n.Path...), n.Data...)
	for _, field := range []int64{int64(n.Czxid), int64(n.Mzxid), int64(n.Pzxid), int64(n.Ctime), int64(n.Mtime)} {
		b = wire.AppendLong(b, field)
	}
	return crc32.ChecksumIEEE(wire.AppendLong(wire.AppendInt(wire.AppendInt(wire.AppendInt(b, n.Version), n.Cversion), n.Aversion), n.Owner))
}

func TestAChecksumIsThePlainOneAtEveryLength(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var g digester
	for length := range 600 {
		content := make([]byte, length)
		for i := range content {
			content[i] = byte(random.Uint32())
		}
		cut := random.IntN(length + 1)
		n := Node{Path: content[:cut], Data: content[cut:], Meta: Meta{
			Czxid: wire.Zxid(random.Uint64()), Mzxid: 2, Pzxid: 3, Ctime: 4, Mtime: 5, Version: -1, Cversion: 7, Aversion: 8, Owner: containerOwner,
		}}
		n.checksum = g.of(&n)
		if n.checksum != plainChecksum(&n) {
			t.Fatalf("%d bytes of path and %d of data have the wrong checksum", cut, length-cut)
		}
		old := n.Meta
		n.Pzxid, n.Cversion, n.Aversion = wire.Zxid(random.Uint64()), int32(random.Uint32()), int32(random.Uint32())
		if g.after(&n, old.listingFields()) != plainChecksum(&n) {
			t.Fatalf("%d bytes have the wrong checksum after a change", length)
		}
	}
}
