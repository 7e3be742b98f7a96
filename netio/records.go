package netio

import "encoding/binary"

const (
	// recordHeaderBytes is the start of a TLS record: its type, a version, and two bytes of length.
	recordHeaderBytes = 5
	// maxRecordBodyBytes is the longest body that any version of TLS allows.
	maxRecordBodyBytes = 16<<10 + 2<<10
)

// firstRecordBytes returns the size of the TLS record that b begins with, or 0 if it is incomplete. Of a record that
// is too long it counts only the header, which crypto/tls will refuse.
func firstRecordBytes(b []byte) int {
	if len(b) < recordHeaderBytes {
		return 0
	}
	body := int(binary.BigEndian.Uint16(b[recordHeaderBytes-2:]))
	switch {
	case body > maxRecordBodyBytes:
		return recordHeaderBytes
	case len(b) < recordHeaderBytes+body:
		return 0
	default:
		return recordHeaderBytes + body
	}
}

// recordCursor follows the boundaries of the records in a TLS stream. The zero value is at the start of a record.
type recordCursor struct {
	headerSeen uint8
	bodyLeft   uint16
}

// advance moves over the start of b, at most to the end of the present record, and returns how far.
func (c *recordCursor) advance(b []byte) (n int) {
	for ; c.headerSeen < recordHeaderBytes && n < len(b); n++ {
		c.bodyLeft = c.bodyLeft<<8 | uint16(b[n]) // The header's last two bytes remain, and are the length.
		c.headerSeen++
	}
	if c.headerSeen < recordHeaderBytes {
		return n
	}
	body := min(int(c.bodyLeft), len(b)-n)
	c.bodyLeft -= uint16(body)
	if c.bodyLeft == 0 {
		c.headerSeen = 0
	}
	return n + body
}
