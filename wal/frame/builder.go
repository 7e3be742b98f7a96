package frame

import (
	"encoding/binary"
	"math"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/troupe/troupe/internal/wire"
)

// Builder collects the values of one frame. A snapshot has a dozen for each node, and the msgpack library's writer would take
// a third of its time. So integers and bins are appended here.
type Builder struct {
	frame []byte
	// shared belongs into frame.
	shared wire.Insertions
	// pieces is reused for each frame.
	pieces [][]byte
}

// NewBuilder returns an empty Builder.
func NewBuilder() *Builder { return &Builder{frame: make([]byte, headerBytes)} }

// Empty reports whether b holds no value.
func (b *Builder) Empty() bool { return len(b.frame) == headerBytes }

// Size returns the number of bytes that the frame would take in a file.
func (b *Builder) Size() int { return len(b.frame) + b.shared.Bytes() }

// Record begins an array of the record's kind and that many further fields, of which there are at most 14.
func (b *Builder) Record(kind Kind, fields int) {
	b.frame = append(b.frame, msgpcode.FixedArrayLow|byte(1+fields))
	b.Int(int64(kind))
}

// Int adds an integer in its shortest form.
func (b *Builder) Int(v int64) {
	be := binary.BigEndian
	switch {
	case v >= -32 && v <= math.MaxInt8:
		b.frame = append(b.frame, byte(v))
	case v > math.MaxUint32:
		b.frame = be.AppendUint64(append(b.frame, msgpcode.Uint64), uint64(v))
	case v > math.MaxUint16:
		b.frame = be.AppendUint32(append(b.frame, msgpcode.Uint32), uint32(v))
	case v > math.MaxUint8:
		b.frame = be.AppendUint16(append(b.frame, msgpcode.Uint16), uint16(v))
	case v > 0:
		b.frame = append(b.frame, msgpcode.Uint8, byte(v))
	case v >= math.MinInt8:
		b.frame = append(b.frame, msgpcode.Int8, byte(v))
	case v >= math.MinInt16:
		b.frame = be.AppendUint16(append(b.frame, msgpcode.Int16), uint16(v))
	case v >= math.MinInt32:
		b.frame = be.AppendUint32(append(b.frame, msgpcode.Int32), uint32(v))
	default:
		b.frame = be.AppendUint64(append(b.frame, msgpcode.Int64), uint64(v))
	}
}

// Bytes adds a bin, or nil for a nil slice.
func (b *Builder) Bytes(v []byte) {
	b.binHeader(v)
	b.frame = append(b.frame, v...)
}

// SharedBytes is Bytes without the copy of a long slice, which must not change until the frame has been written.
func (b *Builder) SharedBytes(v []byte) {
	b.binHeader(v)
	b.frame = b.shared.Append(b.frame, v)
}

func (b *Builder) binHeader(v []byte) {
	switch {
	case v == nil:
		b.frame = append(b.frame, msgpcode.Nil)
	case len(v) <= math.MaxUint8:
		b.frame = append(b.frame, msgpcode.Bin8, byte(len(v)))
	case len(v) <= math.MaxUint16:
		b.frame = binary.BigEndian.AppendUint16(append(b.frame, msgpcode.Bin16), uint16(len(v)))
	default:
		b.frame = binary.BigEndian.AppendUint32(append(b.frame, msgpcode.Bin32), uint32(len(v)))
	}
}

// Map adds a struct as a map from its msgpack field names to their values.
func (b *Builder) Map(header any) error {
	encoded, err := msgpack.Marshal(header)
	b.frame = append(b.frame, encoded...)
	return err
}
