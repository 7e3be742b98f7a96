package wire

import "slices"

// leastInsertedBytes is the length from which copying costs more than another piece of a write does.
const leastInsertedBytes = 4 << 10

// Insertions are long pieces that belong into a buffer, and have not been copied there. Their bytes must never change.
// The zero value has none, and nil takes none.
type Insertions struct {
	list  []insertion
	bytes int
}

type insertion struct {
	at    int
	piece []byte
}

// Append is append(b, piece...), except that it only notes a long piece.
func (in *Insertions) Append(b, piece []byte) []byte {
	if in == nil || len(piece) < leastInsertedBytes {
		return append(b, piece...)
	}
	in.list = append(in.list, insertion{len(b), piece})
	in.bytes += len(piece)
	return b
}

// Count returns the number of pieces.
func (in *Insertions) Count() int { return len(in.list) }

// Bytes returns the length of all pieces.
func (in *Insertions) Bytes() int {
	if in == nil {
		return 0
	}
	return in.bytes
}

// Reset forgets all pieces, and keeps the memory of the list.
func (in *Insertions) Reset() {
	clear(in.list)
	in.list, in.bytes = in.list[:0], 0
}

// DropAfter forgets the pieces behind an offset, for a buffer that is cut there.
func (in *Insertions) DropAfter(offset int) {
	for in != nil && len(in.list) > 0 && in.list[len(in.list)-1].at > offset {
		last := len(in.list) - 1
		in.bytes -= len(in.list[last].piece)
		in.list = slices.Delete(in.list, last, last+1) // That also clears it, or an idle connection would keep the piece in memory.
	}
}

// Pieces appends the parts of b to a list, with the insertions between them.
func (in *Insertions) Pieces(pieces [][]byte, b []byte) [][]byte {
	from := 0
	for _, inserted := range in.list {
		pieces = append(pieces, b[from:inserted.at], inserted.piece)
		from = inserted.at
	}
	return append(pieces, b[from:])
}
