package watch

import (
	"container/heap"
	"iter"

	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/internal/wire"
)

// Watcher is one connection's watches, and the events that it has yet to read.
type Watcher[W any] struct {
	table       *Table[W]
	name        W
	entries     map[*list[W]]*entry[W]
	mostEntries peak
	counts      [kindCount]int32

	// The unread events are those of oneShots and of all cursors, merged by their numbers.
	oneShots ring.Queue[*Event]
	cursors  cursorHeap[W]

	isForgotten bool
	// unswept is how many more of its watches Sweep is to remove.
	unswept int
}

// NewWatcher returns one without watches.
func (t *Table[W]) NewWatcher(name W) *Watcher[W] {
	return &Watcher[W]{table: t, name: name, entries: map[*list[W]]*entry[W]{}}
}

// Count returns how many watches it has.
func (w *Watcher[W]) Count() int { return len(w.entries) }

// Watches yields its watches, one kind at a time and in no order.
func (w *Watcher[W]) Watches() iter.Seq2[string, Kinds] {
	return func(yield func(string, Kinds) bool) {
		for l := range w.entries {
			if !yield(l.path, l.kind) {
				return
			}
		}
	}
}

// HasEvents reports whether any is unread.
func (w *Watcher[W]) HasEvents() bool { return w.oneShots.Len() > 0 || len(w.cursors) > 0 }

// HasEventThrough reports whether an event of that zxid or an earlier one is unread.
func (w *Watcher[W]) HasEventThrough(zxid wire.Zxid) bool {
	next := w.peek()
	return next != nil && next.Zxid <= zxid
}

func (w *Watcher[W]) peek() (next *Event) {
	if len(w.cursors) > 0 {
		next = w.cursors[0].next.event
	}
	if w.oneShots.Len() > 0 && (next == nil || (*w.oneShots.At(0)).number < next.number) {
		next = *w.oneShots.At(0)
	}
	return next
}

// Read takes the oldest unread event, which comes once however many watches it has fired. There must be one.
func (w *Watcher[W]) Read() *Event {
	event := w.peek()
	for w.oneShots.Len() > 0 && *w.oneShots.At(0) == event {
		w.oneShots.Pop()
	}
	for len(w.cursors) > 0 && w.cursors[0].next.event == event {
		hasMore := w.table.advance(w.cursors[0])
		if !hasMore {
			heap.Pop(&w.cursors)
		} else if len(w.cursors) > 1 {
			heap.Fix(&w.cursors, 0)
		}
	}
	return event
}

// UnreadBytes returns how much of Table.UnreadBytes it keeps alive. Other watchers may keep the same events.
func (w *Watcher[W]) UnreadBytes() int {
	sum := 0
	for _, c := range w.cursors {
		sum += c.chargedBytes(w.table.unread.exempt.zxid)
	}
	return sum
}

func (w *Watcher[W]) dropEvents() {
	for _, c := range w.cursors {
		w.table.end(c)
	}
	w.cursors = nil
	w.oneShots = ring.Queue[*Event]{}
}

// cursorHeap has the cursor with the oldest event first.
type cursorHeap[W any] []*cursor[W]

func (h *cursorHeap[W]) Len() int { return len(*h) }

func (h *cursorHeap[W]) Less(i, j int) bool {
	return (*h)[i].next.event.number < (*h)[j].next.event.number
}

func (h *cursorHeap[W]) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *cursorHeap[W]) Push(c any) { *h = append(*h, c.(*cursor[W])) }

func (h *cursorHeap[W]) Pop() any {
	c := (*h)[len(*h)-1]
	*h = withoutLast(*h)
	return c
}
