package watch

import (
	"maps"
	"slices"
)

// This file gives back the room of watches that are gone. A map or a slice keeps the room of its largest size, which is half
// the memory that a million watches took.

const (
	// Less room than leastRoom is not worth giving back.
	leastRoom = 1024
	// The copy holds up a loop, so it waits until little is left.
	shrinkFactor = 16
)

func isSparse(count, room int) bool { return room >= leastRoom && count <= room/shrinkFactor }

// peak is the most entries that a map has had. All deletions from that map go through without.
type peak int32

// without deletes a key, and returns the map or a smaller copy.
func without[K comparable, V any](m map[K]V, key K, most *peak) map[K]V {
	*most = max(*most, peak(len(m)))
	delete(m, key)
	if !isSparse(len(m), int(*most)) {
		return m
	}
	*most = peak(len(m))
	smaller := make(map[K]V, len(m)) // maps.Clone would keep the room.
	maps.Copy(smaller, m)
	return smaller
}

// withoutLast drops the last item, and returns the slice or a smaller copy.
func withoutLast[T any](items []*T) []*T {
	last := len(items) - 1
	items[last] = nil
	if isSparse(last, cap(items)) {
		return slices.Concat(items[:last])
	}
	return items[:last]
}
