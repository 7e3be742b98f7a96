package frame

import (
	"encoding/binary"
	"fmt"
	"io"
)

// Skip checks the next frame as Next does, without holding it in memory. So a damaged length costs no more than
// the time to read that far.
func (r *Reader) Skip() error {
	header, length, err := r.nextHeader()
	if err != nil {
		return err
	}
	checksum := extend(r.chain.checksum, header[8:12])
	for left := length; left > 0; {
		piece, err := r.input.Peek(int(min(left, int64(r.input.Size()))))
		if err != nil {
			return err
		}
		checksum = extend(checksum, piece)
		left -= int64(len(piece))
		_, _ = r.input.Discard(len(piece)) // What has been peeked at is in the buffer.
	}
	if checksum != binary.BigEndian.Uint32(header[12:]) {
		return fmt.Errorf("%w: bad checksum", ErrDamaged)
	}
	r.chain.checksum = checksum
	r.offset += headerBytes + length
	return nil
}

// Reread returns the payload of the last frame that was skipped, which began at offset.
func (r *Reader) Reread(offset int64) ([]byte, error) {
	payload := make([]byte, r.offset-offset-headerBytes)
	_, err := io.ReadFull(io.NewSectionReader(r.file, offset+headerBytes, int64(len(payload))), payload)
	return payload, err
}
