package frame

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/troupe/troupe/internal/storage/vfs"
)

// Reader yields a file's frames in order.
type Reader struct {
	file              vfs.File
	input             *bufio.Reader
	chain             Chain
	offset, fileBytes int64
}

// NewReader checks a file's preamble and reads its first frame, a map, into header.
func NewReader(file vfs.File, magic Magic, header any) (*Reader, error) {
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	if size < preambleBytes {
		return nil, fmt.Errorf("%w: the file has only %d bytes", ErrDamaged, size)
	}
	r := &Reader{file: file, offset: preambleBytes, fileBytes: size}
	r.input = bufio.NewReaderSize(io.NewSectionReader(file, 0, size), int(min(size, 64<<10)))
	var preamble [preambleBytes]byte
	if _, err := io.ReadFull(r.input, preamble[:]); err != nil {
		return nil, err
	}
	r.chain = Chain{[tagBytes]byte(preamble[8:16]), extend(0, preamble[:16])}
	if Magic(preamble[:4]) != magic || r.chain.checksum != binary.BigEndian.Uint32(preamble[16:]) {
		return nil, fmt.Errorf("%w: no valid %s preamble", ErrDamaged, magic)
	}
	if version := binary.BigEndian.Uint32(preamble[4:]); version != Version {
		return nil, fmt.Errorf("format version is %d and this build reads %d; run the release that wrote it", version, Version)
	}
	// A damaged length must not make us allocate the size of the file.
	r.fileBytes = min(size, preambleBytes+headerBytes+maxMapBytes)
	payload, err := r.Next(nil)
	r.fileBytes = size
	if err != nil {
		return nil, err
	}
	values := NewValues(payload)
	values.Map(header)
	return r, values.Err()
}

// Offset returns where the last good frame ends.
func (r *Reader) Offset() int64 { return r.offset }

// Chain returns the checksum state after the last good frame, for appending another.
func (r *Reader) Chain() Chain { return r.chain }

// FileBytes returns the size of the file.
func (r *Reader) FileBytes() int64 { return r.fileBytes }

// Next returns the next payload, in buffer if it fits. Where no whole frame follows, even at the
// end of the file, the error wraps ErrDamaged. Next must not be called after an error.
func (r *Reader) Next(buffer []byte) ([]byte, error) {
	header, length, err := r.nextHeader()
	if err != nil {
		return nil, err
	}
	if int64(cap(buffer)) < length {
		buffer = make([]byte, length)
	}
	payload := buffer[:length]
	if _, err := io.ReadFull(r.input, payload); err != nil {
		return nil, err
	}
	checksum := extend(extend(r.chain.checksum, header[8:12]), payload)
	if checksum != binary.BigEndian.Uint32(header[12:]) {
		return nil, fmt.Errorf("%w: bad checksum", ErrDamaged)
	}
	r.chain.checksum = checksum
	r.offset += headerBytes + length
	return payload, nil
}

func (r *Reader) nextHeader() (header [headerBytes]byte, length int64, err error) {
	room := r.fileBytes - r.offset - headerBytes
	if room < 0 {
		return header, 0, fmt.Errorf("%w: the file ends early", ErrDamaged)
	}
	if _, err := io.ReadFull(r.input, header[:]); err != nil {
		return header, 0, err
	}
	length = int64(binary.BigEndian.Uint32(header[8:]))
	if [tagBytes]byte(header[:]) != r.chain.tag || length > room {
		return header, 0, fmt.Errorf("%w: bad frame header", ErrDamaged)
	}
	return header, length, nil
}

// Remains says what a file holds from the place where Next has failed.
type Remains int

const (
	// Nothing means that no frame of this file begins there or later.
	Nothing Remains = iota
	// BrokenFrame means that a frame begins there, and none later.
	BrokenFrame
	// LaterFrame means that some frame begins further on.
	LaterFrame
)

const searchBytes = 256 << 10

// Remains searches the rest of the file for its tag.
func (r *Reader) Remains() (Remains, error) {
	found := Nothing
	buffer := make([]byte, min(searchBytes, r.fileBytes-r.offset))
	// The windows overlap, since a tag may lie across their border.
	for at := r.offset; at+tagBytes <= r.fileBytes; at += searchBytes - (tagBytes - 1) {
		window := buffer[:min(searchBytes, r.fileBytes-at)]
		if n, err := r.file.ReadAt(window, at); n < len(window) {
			return Nothing, err
		}
		if at == r.offset && r.resemblesTag(window) {
			found = BrokenFrame
			window = window[tagBytes:]
		}
		if bytes.Contains(window, r.chain.tag[:]) {
			return LaterFrame, nil
		}
	}
	return found, nil
}

// resemblesTag reports whether b begins with at least half of the tag's bytes, so that a frame with a damaged
// tag is found too. Random bytes pass about once in sixty million times.
func (r *Reader) resemblesTag(b []byte) bool {
	equal := 0
	for i, want := range r.chain.tag {
		if b[i] == want {
			equal++
		}
	}
	return equal >= tagBytes/2
}
