package load

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

// A sequential name gets the number of children that its parent has ever had. A new parent counts from 0 again, and
// would stop for good at the first name that was loaded, since a create that fails does not count. No write sets the
// counter. So we move it one at a time, by creating a child and deleting it in the same multi, where no read sees it.
const scratchName = ".troupe-counter"

// MaxMoves is how far a load moves counters unasked, in all. That adds over a gigabyte to each member's log.
const MaxMoves = 10_000_000

// LargeCounters says what becomes of the counters beyond MaxMoves.
type LargeCounters string

// The choices.
const (
	// Undecided leaves them too, but CheckCounters then fails.
	Undecided LargeCounters = ""
	Advance   LargeCounters = "advance"
	Leave     LargeCounters = "leave"
)

// Counter is a sequence counter that has not passed the node's sequential children.
type Counter struct {
	Path string `json:"path"`
	From int64  `json:"from"`
	// To is the least value that is above all those children.
	To int64 `json:"to"`
	// Moves is how many extra children that takes, and LogBytes about what they add to each member's log.
	Moves    int64 `json:"moves"`
	LogBytes int64 `json:"logBytes"`
	// IsLeft says that the counter is not moved.
	IsLeft bool `json:"left"`
	entry  int
}

// planCounters sets the moves of each work, and lists the counters with the farthest first.
func (l *Loader) planCounters(findings []finding, works []work) (counters []Counter) {
	var total int64
	for i, w := range works {
		moves := w.leastCounter - findings[i].children.created
		if !l.options.CountersFirst {
			moves -= w.newChildren
		}
		if moves <= 0 || w.isCutOff || l.entries[i].action == Fail {
			continue
		}
		if findings[i].unreadable != "" {
			l.entries[i].fail("no permission to read its sequence counter")
			continue
		}
		path := l.entries[i].Path
		counters = append(counters, Counter{
			Path: path, From: findings[i].children.created, To: w.leastCounter, Moves: moves, LogBytes: moves * int64(moveBytes(path)), entry: i,
		})
		total += moves
	}
	slices.SortStableFunc(counters, func(a, b Counter) int { return cmp.Compare(b.Moves, a.Moves) })
	for i := range counters {
		c := &counters[i]
		if total > MaxMoves && l.options.LargeCounters != Advance {
			c.IsLeft = true
			total -= c.Moves
		} else {
			works[c.entry].moves = c.Moves
		}
	}
	return counters
}

// CheckCounters fails if the plan leaves a counter behind, and the user has not chosen that.
func (l *Loader) CheckCounters(plan *Plan) error {
	counters := plan.Report.Counters
	if l.options.LargeCounters != Undecided || len(counters) == 0 || !counters[0].IsLeft {
		return nil
	}
	var moves, logBytes int64
	for _, c := range counters {
		moves += c.Moves
		logBytes += c.LogBytes
	}
	return fmt.Errorf("nothing was written, since moving sequence counters such as that of %s takes %d creates and as many deletes, "+
		"which add about %.1f GB to each member's log\n"+
		"  --large-counters=advance  does that\n"+
		"  --large-counters=leave    writes the nodes only; new sequential names then sort before them, and fail once the counter reaches one\n"+
		"To have the nodes soon, run with leave, and then again with advance", counters[0].Path, moves, float64(logBytes)/1e9)
}

// moveBytes is the size of one move in a multi, and about that in the log.
func moveBytes(parent string) int { return 2*(len(parent)+1+len(scratchName)+partBytes) + 32 }

// appendMoves cuts the moves of one counter into steps that each fill a multi.
func (l *Loader) appendMoves(steps []step, entry int, path string, moves int64) []step {
	most := int64(max(1, min(batchWrites/2, l.limit.batchBytes()/moveBytes(path))))
	for ; moves > 0; moves -= most {
		steps = append(steps, step{entry: entry, op: move, moves: int32(min(moves, most))})
	}
	return steps
}

func addMoves(batch *client.Batch, parent string, moves int32) {
	// Nobody may read the child, so servers that check ACLs for events tell no recursive watcher of it.
	scratch := client.NewNode{Path: client.Child(parent, scratchName), ACLs: []wire.ACL{{Identity: wire.Anyone()}}}
	for range moves {
		batch.Create(scratch)
		batch.Delete(scratch.Path, wire.AnyVersion)
	}
}
