// Package frame is the container that log segments and snapshots share: a preamble, then frames of
// msgpack values under chained checksums. The package is not offered to other programs.
//
//	preamble  magic [4]byte | version uint32 | tag [8]byte | checksum uint32
//	frame     tag [8]byte | length uint32 | checksum uint32 | payload
//
// Numbers are big-endian and checksums are CRC-32C. The preamble's covers the 16 bytes before it.
// A frame's continues the previous checksum over its length and its payload.
//
// The tag is random for each file. So nothing that a recycled file held before, and nothing that a
// client stores in a node, can pass for a frame, and frames can be found again behind damage.
package frame

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
)

// Magic is the four letters that say what kind of file this is.
type Magic string

// Version is the format of the files that this build reads and writes.
const Version = 1

const (
	preambleBytes = 20
	headerBytes   = 16
	tagBytes      = 8
)

// ErrDamaged reports bytes that are not what a Chain wrote.
var ErrDamaged = errors.New("damaged")

func extend(checksum uint32, b []byte) uint32 {
	return crc32.Update(checksum, crc32.MakeTable(crc32.Castagnoli), b)
}

// Chain links the frames of one file.
type Chain struct {
	tag      [tagBytes]byte
	checksum uint32
}

// NewChain begins a file and returns its preamble.
func NewChain(magic Magic) (Chain, []byte) {
	var c Chain
	_, _ = rand.Read(c.tag[:]) // Documented never to fail.
	preamble := append(binary.BigEndian.AppendUint32([]byte(magic), Version), c.tag[:]...)
	c.checksum = extend(0, preamble)
	return c, binary.BigEndian.AppendUint32(preamble, c.checksum)
}

// Seal returns b's values as the file's next frame and empties b.
// The bytes are valid until b is used again.
func (c *Chain) Seal(b *Builder) []byte {
	pieces := c.SealPieces(b)
	if len(pieces) == 1 {
		return pieces[0]
	}
	return slices.Concat(pieces...)
}

// SealPieces is Seal that leaves the shared bytes where they are.
func (c *Chain) SealPieces(b *Builder) [][]byte {
	pieces := b.shared.Pieces(b.pieces[:0], b.frame)
	b.pieces = pieces
	first := pieces[0]
	copy(first, c.tag[:])
	binary.BigEndian.PutUint32(first[8:], uint32(b.Size()-headerBytes))
	c.checksum = extend(extend(c.checksum, first[8:12]), first[headerBytes:])
	for _, piece := range pieces[1:] {
		c.checksum = extend(c.checksum, piece)
	}
	binary.BigEndian.PutUint32(first[12:], c.checksum)
	b.frame = b.frame[:headerBytes]
	b.shared.Reset()
	return pieces
}
