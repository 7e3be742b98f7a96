package report

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/memory"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

func add(t *testing.T, d *tree.Draft, path string, cversion int32) {
	t.Helper()
	if err := d.LoadNode([]byte(path), nil, wire.RawACLs(wire.OpenACLs), tree.Meta{Cversion: cversion}); err != nil {
		t.Fatal(err)
	}
}

func subjects(r *Report) (list []string) {
	for _, w := range r.Warnings() {
		list = append(list, fmt.Sprint(w.Kind, " ", w.Path))
	}
	return list
}

func TestSequenceNearItsEnd(t *testing.T) {
	d := tree.New().Edit()
	add(t, d, "/half", math.MaxInt32/2)
	add(t, d, "/near", math.MaxInt32/5*4)
	add(t, d, "/wrapped", math.MinInt32)
	got := subjects(&Report{Config: configs.Default(), Survey: survey(d.Freeze())})
	if want := []string{"sequence /wrapped", "sequence /near"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDiskFilling(t *testing.T) {
	const gib = 1 << 30
	for _, c := range []struct {
		data, log Disk
		want      []string
	}{
		{Disk{Dir: "d", FreeBytes: 2 * gib, TotalBytes: 10 * gib}, Disk{Dir: "l", FreeBytes: gib / 2, TotalBytes: 10 * gib}, []string{"disk l"}},
		{Disk{Dir: "d", TotalBytes: gib}, Disk{Dir: "d", TotalBytes: gib}, []string{"disk d"}},
		{Disk{Dir: "large", FreeBytes: 50 * gib, TotalBytes: 1000 * gib}, Disk{Dir: "unknown"}, nil},
	} {
		if got := subjects(&Report{Data: c.data, Log: c.log}); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestMemoryFilling(t *testing.T) {
	for _, c := range []struct {
		live, limit memory.Size
		want        int
	}{{600 * memory.MiB, memory.GiB, 0}, {700 * memory.MiB, memory.GiB, 1}, {2 * memory.GiB, memory.GiB, 1}, {memory.TiB, 0, 0}} {
		if got := memoryWarnings(memory.Heap{Live: c.live, Overhead: 20 * memory.MiB}, c.limit); len(got) != c.want {
			t.Errorf("%v of %v: got %v", c.live, c.limit, got)
		}
	}
}

func TestLongestChildListsAmongMany(t *testing.T) {
	d := tree.New().Edit()
	add(t, d, "/p", 0)
	for parent := range 3 * keptExtremes {
		add(t, d, fmt.Sprintf("/p/%02d", parent), 0)
		for child := range parent {
			add(t, d, fmt.Sprintf("/p/%02d/%02d", parent, child), 0)
		}
	}
	got := survey(d.Freeze()).ChildLists
	want := Extremes{{"/p", emptyListBytes + 30*6}, {"/p/29", emptyListBytes + 29*6}}
	if len(got) != keptExtremes || !slices.Equal(got[:2], want) {
		t.Errorf("got %v, want %v first", got, want)
	}
}
