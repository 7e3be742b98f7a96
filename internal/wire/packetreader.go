package wire

import (
	"encoding/binary"
	"fmt"
	"io"
)

// PacketReader splits a stream into packets, which have no length in front.
type PacketReader struct {
	// OnPartial, if set, is told of the bytes that do not come out of Burst at once: those of a snapshot, and of a
	// transaction or request that is not whole yet.
	OnPartial func(bytes int)

	from           io.Reader
	maxPacketBytes int
	buffer, unread []byte
}

// NewPacketReader returns a reader that refuses a packet longer than maxPacketBytes.
func NewPacketReader(from io.Reader, maxPacketBytes int) *PacketReader {
	const firstBufferBytes = 4096 // Small, because an unidentified peer gets this buffer too.
	return &PacketReader{from: from, maxPacketBytes: maxPacketBytes, buffer: make([]byte, firstBufferBytes)}
}

// LargeBytes is the length from which a request or a transaction has an array to itself, so that all who keep its
// data can share that. Copying a shorter one costs less than handling it alone.
const LargeBytes = 32 << 10

// Burst waits for a packet, and returns a copy of all the whole ones that have arrived. One of LargeBytes comes alone.
// It stops after a SNAP, and says so, because the snapshot follows as plain bytes for Read.
//
// An oversized packet is refused as soon as its length fields show that, but only after all earlier packets have
// been returned. The result does not depend on how the stream is cut into reads.
func (r *PacketReader) Burst() (packets []byte, snapshotFollows bool, err error) {
	for arrived := 0; ; {
		whole := 0
		for size := 0; !snapshotFollows && size < LargeBytes; {
			size, err = r.measure(r.unread[whole:])
			if err != nil || whole+size > len(r.unread) || whole > 0 && size >= LargeBytes {
				break
			}
			snapshotFollows = typeOf(r.unread[whole:]) == PacketSnap
			whole += size
		}
		if whole > 0 {
			packets, r.unread = append([]byte(nil), r.unread[:whole]...), r.unread[whole:]
			return packets, snapshotFollows, nil
		}
		if err != nil {
			return nil, false, err
		}
		if arrived > 0 && mayBeLong(r.unread) {
			r.notePartial(arrived)
		}
		before := len(r.unread)
		if err := r.fill(); err != nil {
			return nil, false, err
		}
		arrived = len(r.unread) - before
	}
}

func typeOf(packet []byte) PacketType { return PacketType(binary.BigEndian.Uint32(packet)) }

// mayBeLong reports whether b begins with a packet that carries a client's data.
func mayBeLong(b []byte) bool {
	if len(b) < 4 {
		return false
	}
	kind := typeOf(b)
	return kind == PacketProposal || kind == PacketInform || kind == PacketInformAndActivate || kind == PacketRequest
}

func (r *PacketReader) notePartial(bytes int) {
	if r.OnPartial != nil {
		r.OnPartial(bytes)
	}
}

// measure returns the length of the packet that b begins with, or more than len(b) if b has only a part of it.
func (r *PacketReader) measure(b []byte) (int, error) {
	end := PacketLengthAt
	// Field 0 is the data, field 1 the number of identities, and each of those has two more. All open with an int.
	for field, fields := 0, 2; field < fields; field++ {
		if end+4 > len(b) {
			return end + 4, nil
		}
		claim := int(int32(binary.BigEndian.Uint32(b[end:])))
		if claim < -1 {
			return 0, fmt.Errorf("%v has a field of length %d: %w", typeOf(b), claim, ErrMalformed)
		}
		end += 4
		if field == 1 {
			fields += 2 * max(claim, 0)
		} else {
			end += max(claim, 0)
		}
		if least := end + 4*(fields-field-1); least > r.maxPacketBytes {
			return 0, fmt.Errorf("%v has at least %d bytes, and the limit is %d; jute.maxbuffer must agree on all members",
				typeOf(b), least, r.maxPacketBytes)
		}
	}
	return end, nil
}

func (r *PacketReader) fill() error {
	const busyBufferBytes = 256 << 10
	// The last read filled the buffer if the unread bytes end where it does.
	if full := r.unread != nil && cap(r.unread) == len(r.unread); len(r.unread) == len(r.buffer) || full && len(r.buffer) < busyBufferBytes {
		r.buffer = make([]byte, 2*len(r.buffer))
	}
	kept := copy(r.buffer, r.unread)
	n, err := io.ReadAtLeast(r.from, r.buffer[kept:], 1)
	r.unread = r.buffer[:kept+n]
	return err
}

// Read returns the bytes after the last burst.
func (r *PacketReader) Read(b []byte) (int, error) {
	if len(r.unread) == 0 {
		if err := r.fill(); err != nil {
			return 0, err
		}
		r.notePartial(len(r.unread))
	}
	n := copy(b, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
