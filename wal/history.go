package wal

import "github.com/troupe/troupe/internal/wire"

// History is the most recent part of a log.
type History struct {
	// Base is the zxid from which Batches continue without a gap.
	Base wire.Zxid
	// Batches holds some committed transactions, and then all that are not known to be committed.
	Batches []wire.Batch
}

// window is the part of the history that a replay holds in memory. A transaction waits in the tail
// until it is committed or truncated, and then stays among the recent ones for a while.
type window struct {
	base                        wire.Zxid
	recent, tail                []wire.Batch
	recentBytes, maxRecentBytes int
	tailBytes                   int
}

func (w *window) append(b wire.Batch) {
	w.tail = append(w.tail, b)
	w.tailBytes += len(b.Bytes)
}

// commit passes the tail up to z to apply.
func (w *window) commit(z wire.Zxid, apply func(wire.Batch) error) error {
	for len(w.tail) > 0 && w.tail[0].First <= z {
		var done wire.Batch
		done, w.tail[0] = w.tail[0].Split(z)
		w.tailBytes -= len(done.Bytes)
		if w.tail[0].Empty() {
			w.tail = w.tail[1:]
		}
		if err := apply(done); err != nil {
			return err
		}
		w.recent = append(w.recent, done)
		for w.recentBytes += len(done.Bytes); w.recentBytes > w.maxRecentBytes; w.recent = w.recent[1:] {
			w.base = w.recent[0].Last
			w.recentBytes -= len(w.recent[0].Bytes)
			w.recent[0] = wire.Batch{}
		}
	}
	return nil
}

func (w *window) truncate(z wire.Zxid) {
	for len(w.tail) > 0 {
		last := &w.tail[len(w.tail)-1]
		var void wire.Batch
		*last, void = last.Split(z)
		w.tailBytes -= len(void.Bytes)
		if !last.Empty() {
			break
		}
		w.tail = w.tail[:len(w.tail)-1]
	}
	// The truncation may reach into segments before the first one that was read.
	w.base = min(w.base, z)
}

func (w *window) history() History { return History{w.base, append(w.recent, w.tail...)} }
