package netio

import (
	"crypto/tls"
	"runtime"
	"testing"
)

func liveHeapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // This one empties the pools.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAnIdleSecureConnectionKeepsLittleMemory(t *testing.T) {
	const clients = 50
	for _, c := range []struct {
		frameBytes, mostBytes int
		// Go's records grow step by step, which can double the buffer at the last step. Java's are full at once.
		growingRecords bool
	}{{100, 12 << 10, false}, {1 << 20, 30 << 10, false}, {1 << 20, 44 << 10, true}} {
		m := startMirror(t, 0)
		m.client.DynamicRecordSizingDisabled = !c.growingRecords
		// Only the client's socket outlives this, so the heap holds the server's side of TLS alone.
		visit := func() { expectEcho(t, tls.Client(dialRaw(t, m.address), m.client), c.frameBytes) }
		for range 5 {
			visit() // These fill the loop's own buffers.
		}
		before := liveHeapBytes()
		for range clients {
			visit()
		}
		each := (liveHeapBytes() - before) / clients
		t.Logf("after a frame of %d bytes each way, a connection holds %d bytes", c.frameBytes, each)
		if each > c.mostBytes {
			t.Errorf("that is more than %d", c.mostBytes)
		}
	}
}
