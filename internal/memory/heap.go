package memory

import "runtime/metrics"

// minHeadroom is the least that the heap may grow by between two collections.
const minHeadroom = 16 * MiB

// GoShare returns the part of the process's limit that Go's runtime may use. The rest is for what the runtime does
// not count and a cgroup does: the program's code, the sockets' buffers, and files on their way to the disk.
func GoShare(limit Size) Size {
	return max(limit-limit/10-16*MiB, limit/2)
}

// Heap is what Go's runtime holds.
type Heap struct {
	// Live is the objects that survived the last collection.
	Live Size
	// Scannable is the part of the objects that a collection has to read, because it may have pointers.
	Scannable Size
	// Overhead is what no object can use: stacks, the runtime's own tables, and the gaps between objects.
	Overhead Size
}

// ReadHeap measures this process.
func ReadHeap() Heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
		{Name: "/gc/scan/heap:bytes"},
	}
	metrics.Read(samples)
	size := func(i int) Size { return Size(samples[i].Value.Uint64()) }
	return Heap{Live: size(0), Scannable: size(5), Overhead: size(1) - size(2) - size(3) - size(4)}
}

// Needed returns what no collection can free.
func (h Heap) Needed() Size { return h.Live + h.Overhead }

// SoftLimit returns the soft limit for Go's runtime in a process that may use limit. It is GoShare, unless the heap
// needs nearly all of that. It then stays a tenth above the heap, since Go would otherwise collect without pause,
// free nothing, and take half of the CPU for it.
func (h Heap) SoftLimit(limit Size) Size {
	return max(GoShare(limit), h.Needed()+max(h.Live/10, minHeadroom))
}

// Headroom returns by how much the heap should grow between two collections. A collection costs in proportion to what is
// scannable, and the tree has few pointers. The minimum keeps a small heap from being collected a hundred times a second.
func (h Heap) Headroom() Size {
	return max(24*MiB, min(h.Live/2, h.Live/16+2*h.Scannable))
}
