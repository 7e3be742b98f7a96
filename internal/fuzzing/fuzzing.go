// Package fuzzing holds the check that fuzz targets share. It is not offered to other programs.
package fuzzing

import (
	"runtime/metrics"
	"testing"
)

const (
	// fixedBytes covers buffers of a fixed size, and that the runtime counts small objects late.
	fixedBytes = 2 << 20
	// One byte of input can pay for a copy of a page of the tree.
	bytesPerInputByte = 1 << 10
)

// Bounded fails the test if work allocates out of proportion to its input, as it would by a length
// that the input merely claims. Nothing else may run meanwhile.
func Bounded(t testing.TB, inputBytes int, work func()) {
	t.Helper()
	before := allocated()
	work()
	if spent := allocated() - before; spent > fixedBytes+bytesPerInputByte*uint64(inputBytes) {
		t.Fatalf("%d bytes of input allocated %d", inputBytes, spent)
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
