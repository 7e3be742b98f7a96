package frame

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Kind is the first field of a record, which says what the others mean.
type Kind int64

// Values reads what a Builder wrote. After a failure it returns zeros, so callers check Err once
// for each record.
type Values struct {
	buffer  *bytes.Buffer
	decoder *msgpack.Decoder
	err     error
}

// NewValues reads a frame's payload.
func NewValues(payload []byte) *Values {
	buffer := bytes.NewBuffer(payload)
	return &Values{buffer: buffer, decoder: msgpack.NewDecoder(buffer)}
}

// Reset begins another payload, without allocating.
func (v *Values) Reset(payload []byte) {
	*v.buffer = *bytes.NewBuffer(payload)
	v.err = nil
}

// More reports whether there is something left to read.
func (v *Values) More() bool { return v.err == nil && v.buffer.Len() > 0 }

// Err returns the first failure. It wraps ErrDamaged.
func (v *Values) Err() error {
	if v.err == nil {
		return nil
	}
	return fmt.Errorf("%w: malformed record: %w", ErrDamaged, v.err)
}

// Record begins a record, and returns its kind and the number of further fields.
func (v *Values) Record() (kind Kind, fields int) {
	if v.err == nil {
		fields, v.err = v.decoder.DecodeArrayLen()
	}
	return Kind(v.Int()), fields - 1
}

// Reject records an error for a record that the caller does not know.
func (v *Values) Reject(kind Kind, fields int) {
	if v.err == nil {
		v.err = fmt.Errorf("kind %d with %d fields is unknown", kind, fields)
	}
}

// Int reads an integer.
func (v *Values) Int() (n int64) {
	if v.err != nil {
		return 0
	}
	// The library reads byte by byte through an interface. These are the forms that fill a snapshot.
	if rest := v.buffer.Bytes(); len(rest) > 8 {
		switch code := rest[0]; {
		case code <= msgpcode.PosFixedNumHigh:
			return int64(v.buffer.Next(1)[0])
		case code == msgpcode.Uint32:
			return int64(binary.BigEndian.Uint32(v.buffer.Next(5)[1:]))
		case code == msgpcode.Uint64:
			return int64(binary.BigEndian.Uint64(v.buffer.Next(9)[1:]))
		}
	}
	n, v.err = v.decoder.DecodeInt64()
	return n
}

// Bytes reads a bin or nil. The result is part of the payload.
func (v *Values) Bytes() []byte {
	if v.err != nil {
		return nil
	}
	var n int
	n, v.err = v.decoder.DecodeBytesLen()
	if n > v.buffer.Len() {
		v.err = io.ErrUnexpectedEOF
	}
	if v.err != nil || n < 0 {
		return nil
	}
	return v.buffer.Next(n)[:n:n]
}

// maxMapBytes is far above any header, and bounds the depth to which the library recurses.
const maxMapBytes = 64 << 10

// Map reads a map into a pointer to a struct. It skips keys for which that has no field.
func (v *Values) Map(header any) {
	if v.err == nil && v.buffer.Len() > maxMapBytes {
		v.err = fmt.Errorf("a header has %d bytes", v.buffer.Len())
	}
	if v.err == nil {
		v.err = NewValues(v.buffer.Bytes()).checkWhole()
	}
	if v.err == nil {
		v.err = v.decoder.Decode(header)
	}
}

// checkWhole verifies that the next value is as long as it claims. The msgpack library would allocate the
// claimed length before checking.
func (v *Values) checkWhole() error {
	for left := 1; left > 0; left-- {
		code, err := v.decoder.PeekCode()
		var items, size int
		switch {
		case err != nil:
		case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
			items, err = v.decoder.DecodeMapLen()
			items *= 2
		case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
			items, err = v.decoder.DecodeArrayLen()
		case msgpcode.IsString(code) || msgpcode.IsBin(code):
			size, err = v.decoder.DecodeBytesLen()
		case msgpcode.IsExt(code):
			_, size, err = v.decoder.DecodeExtHeader()
		default:
			err = v.decoder.Skip()
		}
		if err != nil {
			return err
		}
		left += items
		if len(v.buffer.Next(size)) < size {
			return io.ErrUnexpectedEOF
		}
	}
	return nil
}
