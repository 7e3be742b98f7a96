// Package watch keeps who watches what. It is not offered to other programs.
package watch

import (
	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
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

	oneShot = Data | Child
)

func firedBy(event wire.EventType) Kinds {
	switch event {
	case wire.NodeDeleted:
		return Any
	case wire.NodeChildrenChanged:
		return Child | Persistent
	default:
		return Data | Persistent | Recursive
	}
}

// Table holds the watches of some connections, each named by a W. The zero value is empty.
type Table[W comparable] struct {
	byPath    map[string]*watched[W]
	byWatcher map[W]map[*watched[W]]struct{}
	// recursive counts the recursive watches. Without any, a change need not look at its ancestors.
	recursive int
}

type watched[W comparable] struct {
	path string
	by   map[W]Kinds
}

// Add sets watches.
func (t *Table[W]) Add(watcher W, path string, kinds Kinds) {
	if t.byPath == nil {
		t.byPath, t.byWatcher = map[string]*watched[W]{}, map[W]map[*watched[W]]struct{}{}
	}
	w := t.byPath[path]
	if w == nil {
		w = &watched[W]{path, map[W]Kinds{}}
		t.byPath[path] = w
	}
	if t.byWatcher[watcher] == nil {
		t.byWatcher[watcher] = map[*watched[W]]struct{}{}
	}
	if kinds&^w.by[watcher]&Recursive != 0 {
		t.recursive++
	}
	w.by[watcher] |= kinds
	t.byWatcher[watcher][w] = struct{}{}
}

// Has reports whether the watcher has any of the kinds on exactly that path.
func (t *Table[W]) Has(watcher W, path string, kinds Kinds) bool {
	w := t.byPath[path]
	return w != nil && w.by[watcher]&kinds != 0
}

// Remove takes those kinds of watch off a path.
func (t *Table[W]) Remove(watcher W, path string, kinds Kinds) {
	if w := t.byPath[path]; w != nil {
		t.remove(watcher, w, kinds)
	}
}

func (t *Table[W]) remove(watcher W, w *watched[W], kinds Kinds) {
	had := w.by[watcher]
	if had&kinds&Recursive != 0 {
		t.recursive--
	}
	if had&^kinds != 0 {
		w.by[watcher] = had &^ kinds
		return
	}
	delete(t.byWatcher[watcher], w)
	if delete(w.by, watcher); len(w.by) == 0 {
		delete(t.byPath, w.path)
	}
}

// Forget removes all watches of a watcher.
func (t *Table[W]) Forget(watcher W) {
	for w := range t.byWatcher[watcher] {
		t.remove(watcher, w, Any)
	}
	delete(t.byWatcher, watcher)
}

// Fire calls notify once for each watcher that an event concerns, and uses up the one-shot watches.
// Notify must not change the table.
func (t *Table[W]) Fire(event wire.EventType, path []byte, notify func(W)) {
	if len(t.byPath) == 0 {
		return
	}
	told, kinds := t.fireAbove(event, path, notify), firedBy(event)
	w := t.byPath[string(path)]
	if w == nil {
		return
	}
	for watcher, has := range w.by {
		if has&kinds == 0 {
			continue
		}
		if t.remove(watcher, w, kinds&oneShot); !told[watcher] {
			notify(watcher)
		}
	}
}

func (t *Table[W]) fireAbove(event wire.EventType, path []byte, notify func(W)) (told map[W]bool) {
	for t.recursive > 0 && event != wire.NodeChildrenChanged && len(path) > 1 {
		path = tree.Parent(path)
		w := t.byPath[string(path)]
		if w == nil {
			continue
		}
		for watcher, has := range w.by {
			if has&Recursive == 0 || told[watcher] {
				continue
			}
			if told == nil {
				told = map[W]bool{}
			}
			told[watcher] = true
			notify(watcher)
		}
	}
	return told
}
