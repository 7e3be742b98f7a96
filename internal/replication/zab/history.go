package zab

import (
	"sort"

	"github.com/troupe/troupe/internal/invariant"
	"github.com/troupe/troupe/internal/wire"
)

// history is the end of the log, in memory and without a gap: some committed transactions, for
// short DIFFs, and all that may not be committed.
type history struct {
	base    wire.Zxid // the position that the first batch continues from
	batches []wire.Batch
	bytes   int
}

func (h *history) last() wire.Zxid {
	if len(h.batches) == 0 {
		return h.base
	}
	return h.batches[len(h.batches)-1].Last
}

func (h *history) append(b wire.Batch) {
	if !b.First.Follows(h.last()) {
		invariant.Violated("zab: appending %v after %v", b.First, h.last())
	}
	h.batches = append(h.batches, b)
	h.bytes += len(b.Bytes)
}

// firstAfter returns the index of the first batch that has a transaction above z.
func (h *history) firstAfter(z wire.Zxid) int {
	return firstAbove(h.batches, z, func(b *wire.Batch) wire.Zxid { return b.Last })
}

// firstAbove returns the index of the first item that ends above z. It is nearly always among the newest, so the search
// widens from there, and leaves the memory of the old ones alone.
func firstAbove[T any](sorted []T, z wire.Zxid, last func(*T) wire.Zxid) int {
	from := len(sorted)
	for step := 1; from > 0 && last(&sorted[from-1]) > z; step *= 2 {
		from = max(0, from-step)
	}
	return from + sort.Search(len(sorted)-from, func(i int) bool { return last(&sorted[from+i]) > z })
}

// floor returns the highest position in the history that is not above z, which is not below base.
func (h *history) floor(z wire.Zxid) wire.Zxid {
	i := h.firstAfter(z)
	if i < len(h.batches) {
		if through, _ := h.batches[i].Split(z); !through.Empty() {
			return through.Last
		}
	}
	if i == 0 {
		return h.base
	}
	return h.batches[i-1].Last
}

// between appends to list the transactions above after, up to and including through.
func (h *history) between(list []wire.Batch, after, through wire.Zxid) []wire.Batch {
	if after < h.base {
		invariant.Violated("zab: history from %v is wanted, but starts at %v", after, h.base)
	}
	for _, b := range h.batches[h.firstAfter(after):] {
		_, b = b.Split(after)
		b, _ = b.Split(through)
		if b.Empty() {
			break
		}
		list = append(list, b)
	}
	return list
}

func (h *history) truncate(keep wire.Zxid) {
	kept := h.between(nil, h.base, keep)
	*h = history{base: h.base}
	for _, b := range kept {
		h.append(b)
	}
}

// forget drops committed batches until at most maxBytes are left.
func (h *history) forget(committed wire.Zxid, maxBytes int) {
	for h.bytes > maxBytes && h.batches[0].Last <= committed {
		h.base = h.batches[0].Last
		h.bytes -= len(h.batches[0].Bytes)
		h.batches[0] = wire.Batch{}
		h.batches = h.batches[1:]
	}
}
