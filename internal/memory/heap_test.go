package memory

import "testing"

func TestTheSoftLimitStaysAboveTheHeap(t *testing.T) {
	for _, c := range []struct{ limit, live, want Size }{
		{1000 * MiB, 10 * MiB, 884 * MiB},
		{1000 * MiB, 700 * MiB, 884 * MiB},
		{1000 * MiB, 850 * MiB, 945 * MiB},
		{1000 * MiB, 2000 * MiB, 2210 * MiB},
		{16 * MiB, 4 * MiB, 30 * MiB},
	} {
		if got := (Heap{Live: c.live, Overhead: 10 * MiB}).SoftLimit(c.limit); got != c.want {
			t.Errorf("%v live of %v: got %v, want %v", c.live, c.limit, got, c.want)
		}
	}
}

func TestAHeapWithFewPointersGetsLessHeadroom(t *testing.T) {
	for heap, want := range map[Heap]Size{
		{Live: 4 * MiB, Scannable: 3 * MiB}:       24 * MiB,
		{Live: 1600 * MiB, Scannable: 100 * MiB}:  300 * MiB,
		{Live: 1600 * MiB, Scannable: 1200 * MiB}: 800 * MiB,
	} {
		if got := heap.Headroom(); got != want {
			t.Errorf("%+v: got %v, want %v", heap, got, want)
		}
	}
}
