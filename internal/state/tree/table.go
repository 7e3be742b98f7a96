package tree

import (
	"cmp"
	"iter"
	"sort"

	"github.com/tidwall/btree"
)

// table is an ordered map that views share, for the parts of the state that most writes leave alone.
type table[K cmp.Ordered, V any] struct {
	createdIn generation
	entries   *btree.Map[K, V]
}

func newTable[K cmp.Ordered, V any]() table[K, V] {
	const degree = 8 // Small nodes, since each generation copies a path of them.
	return table[K, V]{entries: btree.NewMap[K, V](degree)}
}

func (t *table[K, V]) edit(gen generation) *btree.Map[K, V] {
	if t.createdIn != gen {
		// Copy writes to its receiver, which other goroutines may be reading.
		header := *t.entries
		t.createdIn, t.entries = gen, header.Copy()
	}
	return t.entries
}

// share has the next edit make a copy, since no draft has generation 0.
func (t *table[K, V]) share() { t.createdIn = 0 }

func (t *table[K, V]) get(key K) (V, bool) { return t.entries.Get(key) }

// floor returns the last key that is not above key, or the zero key.
func (t *table[K, V]) floor(key K) (floor K) {
	t.entries.Descend(key, func(found K, _ V) bool {
		floor = found
		return false
	})
	return floor
}

// keyAt returns the key that has so many below it.
func (t *table[K, V]) keyAt(position int) K {
	key, _, _ := t.entries.GetAt(position)
	return key
}

// rank returns how many keys are below key, without visiting them.
func (t *table[K, V]) rank(key K) int {
	return sort.Search(t.entries.Len(), func(position int) bool { return t.keyAt(position) >= key })
}

func (t *table[K, V]) all() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.entries.Scan(yield) }
}
