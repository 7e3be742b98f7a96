package watch

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func liveBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestWatchesThatAreGoneLeaveNoRoomBehind(t *testing.T) {
	const count = 30_000
	for _, kind := range []Kinds{Data, Persistent} {
		table := NewTable(ignore[int])
		staying, leaving := table.NewWatcher(1), table.NewWatcher(2)
		table.Add(staying, "/stays", kind)
		before := liveBytes()
		for i := range count {
			path := fmt.Sprint("/", i)
			table.Add(staying, path, kind)
			table.Add(leaving, path, kind)
			fire(table, wire.Zxid(i+1), wire.NodeDataChanged, path)
			table.Add(staying, path, kind)
		}
		heard := len(readAll(staying))
		table.Forget(leaving)
		for i := range count {
			table.Remove(staying, fmt.Sprint("/", i), kind)
		}
		table.Sweep(math.MaxInt)
		if kept := liveBytes() - before; kept > 4*count {
			t.Errorf("watches of kind %d leave %d bytes behind", kind, kept)
		}
		if heard != count || len(table.lists) != 1 || !table.Has(staying, "/stays", kind) {
			t.Errorf("%d events were heard, and %d paths are left", heard, len(table.lists))
		}
	}
}
