package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports a record that ends early or claims an impossible length.
var ErrMalformed = errors.New("malformed record")

// Decoder reads jute fields from a slice. After the first failure every read gives a zero value,
// so a caller checks Err once, at the end.
type Decoder struct {
	// An offset moves on, and not the slice: that stores one word, and no pointer for the collector to hear of.
	record []byte
	at     int
	failed bool
}

// NewDecoder starts at the beginning of b.
func NewDecoder(b []byte) Decoder { return Decoder{record: b} }

// Err returns ErrMalformed if any read has failed.
func (d *Decoder) Err() error {
	if d.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the record as malformed.
func (d *Decoder) Fail() {
	d.at = len(d.record)
	d.failed = true
}

// Rest returns what has not been read. It is nil after a failure.
func (d *Decoder) Rest() []byte {
	if d.failed {
		return nil
	}
	return d.record[d.at:]
}

func (d *Decoder) restBytes() int { return len(d.record) - d.at }

// Int reads 4 bytes.
func (d *Decoder) Int() int32 {
	at := d.at
	if at+4 > len(d.record) {
		d.Fail()
		return 0
	}
	d.at = at + 4
	return int32(binary.BigEndian.Uint32(d.record[at : at+4]))
}

// Long reads 8 bytes.
func (d *Decoder) Long() int64 {
	at := d.at
	if at+8 > len(d.record) {
		d.Fail()
		return 0
	}
	d.at = at + 8
	return int64(binary.BigEndian.Uint64(d.record[at : at+8]))
}

// Bool reads one byte.
func (d *Decoder) Bool() bool {
	at := d.at
	if at >= len(d.record) {
		d.Fail()
		return false
	}
	d.at = at + 1
	return d.record[at] != 0
}

// Buffer reads a buffer or a string without copying it. Null is nil; empty is not.
func (d *Decoder) Buffer() []byte {
	record, start := d.record, d.at+4
	if start > len(record) {
		d.Fail()
		return nil
	}
	n := int(int32(binary.BigEndian.Uint32(record[start-4 : start])))
	if n < -1 || n > len(record)-start {
		d.Fail()
		return nil
	}
	if n == -1 {
		d.at = start
		return nil
	}
	d.at = start + n
	return record[start : start+n : start+n]
}

// Text reads a string into memory of its own. Null is empty.
func (d *Decoder) Text() string { return string(d.Buffer()) }

// Count reads a vector's length, which is -1 for null. It fails unless that many items of at least
// itemBytes each can follow, so the result is safe to allocate by.
func (d *Decoder) Count(itemBytes int) int {
	n := int(d.Int())
	if n < -1 || n > d.restBytes()/itemBytes {
		d.Fail()
		return 0
	}
	return n
}

// Buffers reads a vector of buffers or strings. Null is nil; empty is not.
func (d *Decoder) Buffers() [][]byte {
	n := d.Count(4)
	if n < 0 {
		return nil
	}
	list := make([][]byte, n)
	for i := range list {
		list[i] = d.Buffer()
	}
	return list
}

// AppendInt appends 4 bytes.
func AppendInt[T ~int32 | ~int](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(v))
}

// AppendLong appends 8 bytes.
func AppendLong[T ~int64 | ~uint64](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

// AppendBool appends one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBuffer appends v with its length, or null if v is nil.
func AppendBuffer(b, v []byte) []byte {
	if v == nil {
		return AppendInt(b, -1)
	}
	return AppendString(b, v)
}

// AppendString appends v with its length. It never writes null.
func AppendString[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(AppendInt(b, len(v)), v...)
}

// Reserve appends an int whose value is not known yet, and returns where it is.
func Reserve(b []byte) (grown []byte, at int) { return append(b, 0, 0, 0, 0), len(b) }

// SetInt fills in a reserved int.
func SetInt[T ~int32 | ~int](b []byte, at int, v T) { binary.BigEndian.PutUint32(b[at:], uint32(v)) }

// SetLength fills in a reserved int with the number of bytes that follow it.
func SetLength(b []byte, at int) []byte {
	SetInt(b, at, len(b)-at-4)
	return b
}
