package tree

import (
	"bytes"
	"slices"
	"sync/atomic"
	"weak"
)

// nameCache keeps the names under a twig encoded, once they are listed often. A change copies the twig and leaves
// its cache behind, so the cache is never stale, and one change to a long list costs only that twig's part of it.
type nameCache struct {
	// listed counts the names that have been encoded one by one since the cache was last filled.
	listed atomic.Int64
	// The pointer is weak, so that lists take no memory beyond the next collection.
	filled atomic.Pointer[weak.Pointer[encodedNames]]
}

// encodedNames has the names of a twig's leaves as strings.
type encodedNames struct {
	bytes []byte
	// leaves has where each leaf's names begin, and then their end.
	leaves [maxSubpages + 1]struct{ at, namesBefore int }
}

// cachedNames returns nil until listing so many more names makes it worth encoding them all.
func (b *branch) cachedNames(wanted int) *encodedNames {
	const listsToPayOff = 2
	cache := b.names.Load()
	if cache == nil {
		cache = &nameCache{}
		b.names.Store(cache)
	}
	if filled := cache.filled.Load(); filled != nil {
		if names := filled.Value(); names != nil {
			return names
		}
	}
	if cache.listed.Add(int64(min(wanted, b.below))) <= listsToPayOff*int64(b.below) {
		return nil
	}
	names := b.encodeNames()
	cache.listed.Store(0)
	cache.filled.Store(new(weak.Make(names)))
	return names
}

func (b *branch) encodeNames() *encodedNames {
	names := &encodedNames{}
	for i, l := range b.leaves {
		names.bytes = l.appendNames(names.bytes)
		if i == 0 {
			names.bytes = slices.Grow(names.bytes, min(len(names.bytes), maxLeafBytes)*len(b.leaves))
		}
		names.leaves[i+1].at = len(names.bytes)
		names.leaves[i+1].namesBefore = names.leaves[i].namesBefore + int(l.count)
	}
	return names
}

// appendNames appends the names of all its nodes as strings, whichever their parents are.
func (l *leaf) appendNames(b []byte) []byte {
	prefix := l.prefix()
	separatorAt := bytes.IndexByte(prefix, keySeparator)
	for i := range int(l.count) {
		suffix := l.suffixAt(i)
		nameAt := separatorAt + 1
		if separatorAt < 0 {
			nameAt = len(prefix) + bytes.IndexByte(suffix, keySeparator) + 1
		}
		b = appendName(b, prefix, suffix, nameAt)
	}
	return b
}
