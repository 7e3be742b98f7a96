package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/memory"
)

// tuneRuntime fits Go's defaults to a server that has the process to itself. GOMAXPROCS, GOGC and
// GOMEMLIMIT in the environment overrule it. It does not ask for huge pages: they gain
// little, cost memory under a small tree, and Go has no supported way to request them.
func tuneRuntime(config troupe.Config, log zerolog.Logger) {
	// An event loop in epoll, or the journal in an fsync, holds its P until the runtime notices and takes it back.
	// Without spare Ps, goroutines wait while cores are idle.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2 * runtime.GOMAXPROCS(0))
	}
	if os.Getenv("GOGC") == "" {
		repeatAfterCollections(adjustGCPercent)
	}
	if limit := configs.MemoryInEffect(config).Limit.Size; limit != 0 && os.Getenv("GOMEMLIMIT") == "" {
		repeatAfterCollections(func(heap memory.Heap) { debug.SetMemoryLimit(int64(heap.SoftLimit(limit))) })
		log.Info().Int64("bytes", debug.SetMemoryLimit(-1)).Msg("set Go's soft memory limit")
	}
}

func adjustGCPercent(heap memory.Heap) {
	const leastLive = 4 * memory.MiB
	debug.SetGCPercent(int(100 * heap.Headroom() / max(heap.Live, leastLive)))
}

// repeatAfterCollections calls adjust now, and again after each garbage collection.
func repeatAfterCollections(adjust func(memory.Heap)) {
	adjust(memory.ReadHeap())
	// The cleanup of a fresh object runs after the next collection.
	runtime.AddCleanup(new([32]byte), repeatAfterCollections, adjust)
}
