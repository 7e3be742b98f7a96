package load

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/cli/dump"
)

// Result is a load, or its plan, as a command prints it.
type Result struct {
	// IsApplied is false for a plan.
	IsApplied bool `json:"applied"`
	Report
	// Nodes has every node that failed. See List for the others.
	Nodes []Outcome `json:"nodes"`
	// unlisted counts the nodes that List has left out for brevity.
	unlisted int
}

// examples is how many nodes of each action, and how many counters, a short result has.
const examples = 10

// List fills in Nodes. A full list has all but those that are the same already. A short one has examples of those
// that are kept, and for a plan also of those that it would write.
func (r *Result) List(l *Loader, isFull bool) {
	r.Nodes = []Outcome{}
	listed := map[Action]int{}
	for o := range l.Outcomes() {
		isOfNote := o.Action == Keep || !r.IsApplied && (o.Action == Create || o.Action == Update)
		switch {
		case o.Action == Fail, isFull && o.Action != Same, isOfNote && listed[o.Action] < examples:
			r.Nodes = append(r.Nodes, o)
			listed[o.Action]++
		case isOfNote:
			r.unlisted++
		}
	}
}

// IsComplete reports whether no node has failed, and no counter is left behind.
func (r *Result) IsComplete() bool {
	return r.Fail == 0 && !slices.ContainsFunc(r.Counters, func(c Counter) bool { return c.IsLeft })
}

// Err fails if a node has.
func (r *Result) Err() error {
	if r.Fail == 0 {
		return nil
	}
	return fmt.Errorf("%d of the nodes failed; remove the cause, and run the command again", r.Fail+r.Blocked)
}

// Print writes the result for people.
func (r *Result) Print(to io.Writer) error {
	out := bufio.NewWriter(to)
	for _, o := range r.Nodes {
		fmt.Fprintf(out, "%-7s %s", o.Action, dump.Printable(o.Path))
		if o.Reason != "" {
			fmt.Fprint(out, ": ", o.Reason)
		}
		fmt.Fprintln(out)
	}
	if r.unlisted > 0 {
		fmt.Fprintf(out, "and %d more, which --dry-run lists\n", r.unlisted)
	}
	for _, path := range r.MaybeTwice {
		fmt.Fprintf(out, "%-7s %s\n", "twice?", path)
	}
	if len(r.MaybeTwice) > 0 {
		fmt.Fprintln(out, "Replies were lost while clients deleted nodes. Those marked twice? were sent again, so a consumer may get them a second time.")
	}
	r.printCounters(out)
	if r.UncheckedACLs > 0 {
		fmt.Fprintf(out, "The password hashes in %d of the ACLs were not compared, since that needs the permission admin.\n", r.UncheckedACLs)
	}
	fmt.Fprintln(out, r.summary())
	return out.Flush()
}

func (r *Result) printCounters(out io.Writer) {
	for i, c := range r.Counters {
		switch {
		case c.IsLeft:
			fmt.Fprintf(out, "counter %s: left behind at %d, and must reach %d before sequential creates there are safe\n", c.Path, c.From, c.To)
		case i < examples:
			fmt.Fprintf(out, "counter %s: from %d to at least %d, past its sequential children\n", c.Path, c.From, c.To)
		default:
			fmt.Fprintf(out, "and %d more counters\n", len(r.Counters)-i)
			return
		}
	}
}

func (r *Result) summary() string {
	var parts []string
	for i, part := range []struct {
		count            int
		planned, applied string
	}{
		{r.Create, "to create", "created"},
		{r.Update, "to overwrite", "overwritten"},
		{r.Same, "the same already", "the same already"},
		{r.Keep, "newer and to be kept", "newer and kept"},
		{r.Skip, "to skip", "skipped"},
		{r.Fail, "failed", "failed"},
		{r.Blocked, "below those that failed", "below those that failed"},
	} {
		words := part.planned
		if r.IsApplied {
			words = part.applied
		}
		if part.count > 0 || i == 0 {
			parts = append(parts, fmt.Sprint(part.count, " ", words))
		}
	}
	return "Nodes: " + strings.Join(parts, ", ") + "."
}
