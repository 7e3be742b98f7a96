package wire

import (
	"encoding/binary"
	"fmt"
	"iter"
)

// Batch is a run of transactions without a gap, each as a jute buffer. The zero value is empty.
// Bytes already in a batch never change, so copies of it may be read on other goroutines.
type Batch struct {
	First, Last Zxid
	Bytes       []byte
	// IsShareable says that it is one large transaction, in an array that holds little else and is never reused.
	IsShareable bool
}

// ParseBatch checks the framing and the order of bytes that come from outside the process.
func ParseBatch(b []byte) (Batch, error) {
	batch := Batch{Bytes: b}
	for d, first := NewDecoder(b), true; d.restBytes() > 0; first = false {
		txn := Txn(d.Buffer())
		if len(txn) < TxnHeaderBytes {
			return Batch{}, fmt.Errorf("transaction after %v: %w", batch.Last, ErrMalformed)
		}
		if first {
			batch.First = txn.Zxid()
		} else if !txn.Zxid().Follows(batch.Last) {
			return Batch{}, fmt.Errorf("transaction %v does not follow %v", txn.Zxid(), batch.Last)
		}
		batch.Last = txn.Zxid()
	}
	return batch, nil
}

// Empty reports whether b holds no transaction.
func (b Batch) Empty() bool { return len(b.Bytes) == 0 }

// Add copies txn to the end of b.
func (b *Batch) Add(txn Txn) {
	if b.Empty() {
		b.First = txn.Zxid()
	}
	b.Last = txn.Zxid()
	b.Bytes = AppendString(b.Bytes, txn)
}

// All yields the transactions in order.
func (b Batch) All() iter.Seq[Txn] {
	return func(yield func(Txn) bool) {
		for rest := b.Bytes; len(rest) > 0; {
			end := 4 + int(binary.BigEndian.Uint32(rest))
			if !yield(Txn(rest[4:end:end])) {
				return
			}
			rest = rest[end:]
		}
	}
}

// Split returns the transactions up to and including z, and those after it. It copies nothing.
func (b Batch) Split(z Zxid) (through, after Batch) {
	if b.Empty() || z >= b.Last {
		return b, Batch{}
	}
	if z < b.First {
		return Batch{}, b
	}
	through.First, after.Last = b.First, b.Last
	size := 0
	for txn := range b.All() {
		after.First = txn.Zxid()
		if after.First > z {
			break
		}
		through.Last = after.First
		size += 4 + len(txn)
	}
	through.Bytes, after.Bytes = b.Bytes[:size:size], b.Bytes[size:]
	return through, after
}
