package report

import (
	"fmt"
	"math"

	"github.com/troupe/troupe/internal/memory"
)

// WarningKind names one of the known ways to an outage.
type WarningKind string

// The kinds, as the metrics label them.
const (
	ChildList     WarningKind = "child_list"
	Sequence      WarningKind = "sequence"
	DiskFilling   WarningKind = "disk"
	MemoryFilling WarningKind = "memory"
)

// Warning is an outage that can still be averted.
type Warning struct {
	Kind WarningKind
	// Path is a node's, or a directory for DiskFilling. For MemoryFilling it is the root, for the whole tree.
	Path string
	// Share is how much of the limit is used up.
	Share float64
	// Text gives the cost and the next step.
	Text string
}

const (
	warningShare = 0.75
	// A disk counts as filling when less than a tenth is free. ampleFreeBytes caps that threshold for large
	// disks.
	ampleFreeBytes = 10 << 30
)

// Warnings needs a report WithSurvey and WithDisks.
func (r *Report) Warnings() (list []Warning) {
	// Clients have the same default for jute.maxbuffer, and are told to follow the servers' setting.
	limit := r.Config.MaxFrameBytes
	for _, x := range r.Survey.ChildLists {
		if share := float64(x.Value) / float64(limit); share >= warningShare {
			list = append(list, Warning{ChildList, x.Path, share, fmt.Sprintf(
				"a child list takes %d bytes, and Java clients cannot receive more than jute.maxbuffer, %d; "+
					"delete children, or raise that on the clients", x.Value, limit)})
		}
	}
	for _, x := range r.Survey.Sequences {
		if share := float64(x.Value) / math.MaxInt32; share >= warningShare {
			list = append(list, Warning{Sequence, x.Path, share, fmt.Sprintf(
				"a node's sequence counter is at %d, and after %d the names of sequential children no longer rise; "+
					"delete the node and create it again", x.Value, math.MaxInt32)})
		}
	}
	for i, d := range []Disk{r.Data, r.Log} {
		need := min(d.TotalBytes/10, ampleFreeBytes)
		if i == 0 && r.View != nil {
			need = max(need, 2*r.View.DataBytes()) // For the next snapshot.
		}
		if d.TotalBytes > 0 && d.FreeBytes < need && (i == 0 || d.Dir != r.Data.Dir) {
			list = append(list, Warning{DiskFilling, d.Dir, 1 - float64(d.FreeBytes)/float64(d.TotalBytes), fmt.Sprintf(
				"a disk has %d MiB left, and the member stops serving when it cannot write its log; "+
					"free some room, and check autopurge.purgeInterval", d.FreeBytes>>20)})
		}
	}
	return append(list, memoryWarnings(memory.ReadHeap(), r.Config.MemoryLimit)...)
}

func memoryWarnings(heap memory.Heap, limit memory.Size) []Warning {
	if limit == 0 {
		return nil
	}
	room := memory.GoShare(limit)
	share := float64(heap.Needed()) / float64(room)
	if share < warningShare {
		return nil
	}
	return []Warning{{MemoryFilling, "/", share, fmt.Sprintf(
		"the tree, the watches and the clients take %d MiB, and a memory limit of %v has room for %d MiB; beyond that the "+
			"member may be killed; delete nodes, or raise the limit", heap.Needed()/memory.MiB, limit, room/memory.MiB)}}
}
