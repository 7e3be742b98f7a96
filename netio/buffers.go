package netio

import "bytes"

// This file keeps a connection's buffers no larger than their content needs, and counts them.

// Idle connections hold no buffer. Each loop pools a few for its active connections.
const (
	keptBuffers     = 32
	keptBufferBytes = 512 << 10
)

func (l *Loop) takeBuffer() (b []byte) {
	if last := len(l.buffers) - 1; last >= 0 {
		b, l.buffers = l.buffers[last], l.buffers[:last]
	}
	return b
}

func (l *Loop) returnBuffer(b []byte) {
	if cap(b) > 0 && cap(b) <= keptBufferBytes && len(l.buffers) < keptBuffers {
		l.buffers = append(l.buffers, b[:0])
	}
}

// BufferedBytes returns the memory of all connections' input and output, as of the last turn.
func (l *Loop) BufferedBytes() int { return l.bufferedBytes }

// BufferedBytes returns the memory of its input and output, as of the last turn.
func (c *Conn) BufferedBytes() int { return c.bufferedBytes }

// isMostlyEmpty reports whether it is worth copying the content out of an array.
func isMostlyEmpty(contentBytes, arrayBytes int) bool { return arrayBytes > 2*contentBytes+(4<<10) }

func (c *Conn) copyInput() {
	c.in = bytes.Clone(c.in)
	c.inArrayBytes = cap(c.in)
}

// beginWriting moves the output for the socket to c.writing, but for its first bytes.
func (c *Conn) beginWriting(skip int) {
	out := c.forSocket()
	c.writing, c.writingArrayBytes = (*out)[skip:], cap(*out)
	if isMostlyEmpty(len(c.writing), cap(*out)) {
		c.writing = bytes.Clone(c.writing)
		c.writingArrayBytes = cap(c.writing)
		c.loop.returnBuffer(*out)
	}
	*out = nil
}

// trimBuffers comes at the end of a turn. Without it, each of a crowd of slow clients would keep a pooled buffer.
func (c *Conn) trimBuffers() {
	switch {
	case len(c.in) == 0:
		c.in, c.inArrayBytes = nil, 0
	case isMostlyEmpty(len(c.in), c.inArrayBytes):
		c.copyInput()
	}
	if len(c.writing) == 0 {
		c.writing, c.writingArrayBytes = nil, 0
	}
	out := c.forSocket()
	if pooled := *out; isMostlyEmpty(len(pooled), cap(pooled)) {
		*out = append([]byte(nil), pooled...)
		c.loop.returnBuffer(pooled)
	}
	held := c.inArrayBytes + c.writingArrayBytes + cap(*out)
	c.loop.bufferedBytes += held - c.bufferedBytes
	c.bufferedBytes = held
}
