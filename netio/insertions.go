package netio

import (
	"bytes"

	"golang.org/x/sys/unix"

	"github.com/troupe/troupe/internal/wire"
)

// maxInsertions leaves room for the pieces of one more reply of a megabyte, within the 1,024 that a writev takes.
const maxInsertions = 200

// Insertions returns the list of what belongs into Output without being copied there. It is nil if all must be copied.
func (c *Conn) Insertions() *wire.Insertions {
	if c.polled == nil || c.secure != nil || c.insertions.Count() >= maxInsertions {
		return nil
	}
	return &c.insertions
}

// writeOutput writes as much as the socket takes. If that is not all, the buffer for the socket then has the insertions too.
func (c *Conn) writeOutput() (written int, isWhole bool, err error) {
	out := c.forSocket()
	if c.insertions.Count() == 0 {
		if len(*out) > 0 {
			written, err = unix.Write(c.polled.Fd(), *out)
		}
		return max(written, 0), written == len(*out), err
	}
	pieces := c.insertions.Pieces(c.loop.pieces[:0], *out)
	written, err = unix.Writev(c.polled.Fd(), pieces)
	isWhole = written == len(*out)+c.insertions.Bytes()
	if !isWhole {
		joined := bytes.Join(pieces, nil)
		c.loop.returnBuffer(*out)
		*out = joined
	}
	clear(pieces)
	c.loop.pieces = pieces
	c.insertions = wire.Insertions{}
	return max(written, 0), isWhole, err
}
