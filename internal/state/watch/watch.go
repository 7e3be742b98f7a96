// Package watch keeps who watches what, and the events that each watcher has yet to read.
//
// An event of a persistent watch is stored once, in a feed that all watchers of the path read at their own pace.
// So a change costs the same for one watcher and for thousands, and each pays for its copy when it reads.
//
// The package is not offered to other programs.
package watch

import (
	"iter"
	"math/bits"

	"github.com/troupe/troupe/internal/ring"
)

// Kinds is a set of the kinds of watch that a connection has on one path.
type Kinds uint8

// The kinds of watch.
const (
	Data Kinds = 1 << iota
	Child
	Persistent
	Recursive
	Any = Data | Child | Persistent | Recursive

	oneShot   = Data | Child
	kindCount = 4
)

// each yields the kinds one at a time, the one-shot ones first.
func (k Kinds) each() iter.Seq[Kinds] {
	return func(yield func(Kinds) bool) {
		for kind := Data; kind <= k; kind <<= 1 {
			if k&kind != 0 && !yield(kind) {
				return
			}
		}
	}
}

func (k Kinds) index() int { return bits.TrailingZeros8(uint8(k)) }

// Table holds the watches of some connections, each named by a W.
// Each kind is kept apart, so that an event costs nothing for the watches that it does not fire.
type Table[W any] struct {
	// OnPath is called with 1 when a path gets its first watch of a kind, and with -1 when it has lost the last.
	OnPath func(path string, change int32)

	byPath    [kindCount]map[string]*list[W]
	mostPaths [kindCount]peak
	// lists has them all, for Walk.
	lists  []*list[W]
	counts [kindCount]int
	// recursiveLengths counts the recursively watched paths of each length. Looking up every
	// ancestor of a change would cost the square of its depth.
	recursiveLengths map[int]int
	// forgotten watchers still have entries, which Sweep removes.
	forgotten ring.Queue[*Watcher[W]]

	// wake is told of a watcher that had no event to read, and now has.
	wake   func(name W)
	events eventNumber
	// feeds has the lists for which some watcher has events to read.
	feeds     map[*list[W]]*feed
	mostFeeds peak
	unread    unreadBytes
}

// NewTable returns an empty table. It calls wake when a watcher that had no unread event gets one. Wake must not
// use the table.
func NewTable[W any](wake func(name W)) *Table[W] {
	t := &Table[W]{recursiveLengths: map[int]int{}, feeds: map[*list[W]]*feed{}, wake: wake, OnPath: func(string, int32) {}}
	for i := range t.byPath {
		t.byPath[i] = map[string]*list[W]{}
	}
	return t
}

// list is the watches of one kind on one path. Most have one, for which a map would take 200 bytes.
// The entries without a cursor come first, so a new event visits only those.
type list[W any] struct {
	path  string
	first *entry[W]
	// position is its place in Table.lists.
	position int32
	kind     Kinds
}

type entry[W any] struct {
	of             *Watcher[W]
	previous, next *entry[W]
	// cursor is nil unless this persistent watch has unread events.
	cursor *cursor[W]
}

func (l *list[W]) pushFront(e *entry[W]) {
	e.previous, e.next = nil, l.first
	if e.next != nil {
		e.next.previous = e
	}
	l.first = e
}

func (l *list[W]) unlink(e *entry[W]) {
	if e.next != nil {
		e.next.previous = e.previous
	}
	if e.previous != nil {
		e.previous.next = e.next
	} else {
		l.first = e.next
	}
}

// Add sets watches, unless the watcher has been forgotten.
func (t *Table[W]) Add(w *Watcher[W], path string, kinds Kinds) {
	if w.isForgotten {
		return
	}
	for kind := range kinds.each() {
		l := t.listFor(path, kind)
		if w.entries[l] != nil {
			continue
		}
		e := &entry[W]{of: w}
		l.pushFront(e)
		w.entries[l] = e
		w.counts[kind.index()]++
		t.counts[kind.index()]++
	}
}

func (t *Table[W]) listFor(path string, kind Kinds) *list[W] {
	l := t.byPath[kind.index()][path]
	if l != nil {
		return l
	}
	l = &list[W]{path: path, kind: kind, position: int32(len(t.lists))}
	t.byPath[kind.index()][path] = l
	t.lists = append(t.lists, l)
	t.OnPath(path, 1)
	if kind == Recursive {
		t.recursiveLengths[len(path)]++
	}
	return l
}

// find yields those of the watches that are set.
func (t *Table[W]) find(w *Watcher[W], path string, kinds Kinds) iter.Seq2[*list[W], *entry[W]] {
	return func(yield func(*list[W], *entry[W]) bool) {
		for kind := range kinds.each() {
			if l := t.byPath[kind.index()][path]; w.entries[l] != nil && !yield(l, w.entries[l]) {
				return
			}
		}
	}
}

// Has reports whether the watcher has any of the kinds on exactly that path.
func (t *Table[W]) Has(w *Watcher[W], path string, kinds Kinds) bool {
	for range t.find(w, path, kinds) {
		return true
	}
	return false
}

// Remove takes those kinds of watch off a path. The events that they have fired can still be read.
func (t *Table[W]) Remove(w *Watcher[W], path string, kinds Kinds) {
	for l, e := range t.find(w, path, kinds) {
		t.remove(l, e)
	}
}

func (t *Table[W]) remove(l *list[W], e *entry[W]) {
	if !e.of.isForgotten {
		e.of.counts[l.kind.index()]--
		t.counts[l.kind.index()]--
	}
	if e.cursor != nil {
		t.detach(e.cursor)
	}
	e.of.entries = without(e.of.entries, l, &e.of.mostEntries)
	l.unlink(e)
	if l.first == nil {
		t.removeList(l)
	}
}

func (t *Table[W]) removeList(l *list[W]) {
	last := len(t.lists) - 1
	t.lists[l.position] = t.lists[last]
	t.lists[l.position].position = l.position
	t.lists = withoutLast(t.lists)
	kind := l.kind.index()
	t.byPath[kind] = without(t.byPath[kind], l.path, &t.mostPaths[kind])
	t.OnPath(l.path, -1)
	if l.kind == Recursive {
		t.recursiveLengths[len(l.path)]--
		if t.recursiveLengths[len(l.path)] == 0 {
			delete(t.recursiveLengths, len(l.path))
		}
	}
}

// Forget ends all watches of a watcher, and drops its events. It leaves the memory of the watches to Sweep, since
// there can be millions.
func (t *Table[W]) Forget(w *Watcher[W]) {
	w.dropEvents()
	w.isForgotten = true
	w.unswept = len(w.entries)
	for i, count := range w.counts {
		t.counts[i] -= int(count)
	}
	w.counts = [kindCount]int32{}
	t.forgotten.Push(w)
}

// Sweep removes up to so many watches of forgotten watchers.
func (t *Table[W]) Sweep(most int) {
	for most > 0 && t.forgotten.Len() > 0 {
		w := *t.forgotten.At(0)
		// Events remove some too. Those are not counted: it would make the number of calls depend on the order of the
		// map, and a simulated run could not be repeated.
		count := min(most, w.unswept)
		w.unswept -= count
		most -= count
		for l, e := range w.entries {
			if count == 0 {
				break
			}
			t.remove(l, e)
			count--
		}
		if w.unswept == 0 {
			t.forgotten.Pop()
		}
	}
}

// NeedsSweep reports whether Sweep has work.
func (t *Table[W]) NeedsSweep() bool { return t.forgotten.Len() > 0 }

// Count returns how many watches there are of one kind.
func (t *Table[W]) Count(kind Kinds) int { return t.counts[kind.index()] }

// Empty reports whether nobody watches anything.
func (t *Table[W]) Empty() bool { return t.counts == [kindCount]int{} }

// Walk is a visit to all watches, between whose steps the table may change. A watch that is there
// throughout is visited at least once. The zero value is at the start.
type Walk struct {
	// left is how many of Table.lists are still to come. A removal only ever moves a list to a lower place.
	left    int
	isBegun bool
}

// Step visits about so many watches, and reports whether the walk is over.
func (t *Table[W]) Step(walk *Walk, most int, visit func(name W, path string, kind Kinds)) (isOver bool) {
	if !walk.isBegun || walk.left > len(t.lists) {
		*walk = Walk{left: len(t.lists), isBegun: true}
	}
	for most > 0 && walk.left > 0 {
		walk.left--
		l := t.lists[walk.left]
		for e := l.first; e != nil; e = e.next {
			if !e.of.isForgotten {
				visit(e.of.name, l.path, l.kind)
			}
			most--
		}
	}
	return walk.left == 0
}
