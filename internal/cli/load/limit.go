package load

import (
	"context"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/cli/dump"
	"github.com/troupe/troupe/internal/cli/remote"
	"github.com/troupe/troupe/internal/client"
)

// No request tells a client the servers' jute.maxbuffer, and they just hang up on one that exceeds it. So a load
// assumes the default, and measures the limit once it has a reason to doubt that.

// requestLimit is a size in bytes up to which the servers take a request.
type requestLimit int

const (
	defaultLimit requestLimit = 1<<20 - 1
	// leastLimit is taken for granted.
	leastLimit requestLimit = 1<<10 - 1
)

// batchBytes is the size at which a multi is full. It leaves room for a step that must stay with the one before it.
func (limit requestLimit) batchBytes() int { return min(maxBatchBytes, int(limit)/2) }

// heldBatchBytes bounds a multi with such steps. It leaves a margin, since the size of a step is an estimate.
func (limit requestLimit) heldBatchBytes() int { return int(limit - limit/8) }

// splits reports whether the data fits into a setData, but may not fit into a create, which also has the ACL.
func (limit requestLimit) splits(n *dump.Node) bool {
	forSetData, forCreate := limitsNeeded(n)
	return n.Data != nil && forSetData <= limit && forCreate > limit
}

// limitsNeeded returns the size of the node's setData, and the most that its create can have.
func limitsNeeded(n *dump.Node) (forSetData, forCreate requestLimit) {
	const setDataBytes, unlockBytes = 8 + 4 + 4 + 4, 512
	size := len(n.Path) + len(n.Data)
	return requestLimit(size + setDataBytes), requestLimit(size + createBytes + aclBytes(n.ACL) + unlockBytes)
}

// needsTwoWrites reports whether the node is created without its data, and then filled. The default limit keeps
// counting after a measurement, since it may have left a node waiting for its data.
func (l *Loader) needsTwoWrites(n *dump.Node) bool {
	return defaultLimit.splits(n) || l.limit.splits(n)
}

// doubtsLimit reports whether the plan may depend on a limit other than the default: a lost request may have been too
// large, or an earlier load may have created a node without its data, which would now pass for a client's.
func (l *Loader) doubtsLimit(findings []finding) bool {
	if len(l.lostCreates) > 0 {
		return true
	}
	for i, f := range findings {
		_, forCreate := limitsNeeded(l.entries[i].Node)
		if !l.options.Overwrite && f.isBare && f.dataDiffers && forCreate > leastLimit {
			return true
		}
	}
	return false
}

// measureLimit finds the largest of the sizes that matter to this load which the servers take.
func (l *Loader) measureLimit(ctx context.Context) (requestLimit, error) {
	sizes := l.sizesThatMatter()
	// The servers take sizes[taken], and not sizes[refused]. The largest goes first, since it usually passes.
	taken, refused := 0, len(sizes)
	for next := refused - 1; next > taken; next = (taken + refused) / 2 {
		isTaken, err := l.probe(ctx, sizes[next])
		switch {
		case err != nil:
			return 0, err
		case isTaken:
			taken = next
		default:
			refused = next
		}
	}
	return sizes[taken], nil
}

// sizesThatMatter returns sizes for multis, and those of the nodes' own writes, in ascending order from leastLimit.
func (l *Loader) sizesThatMatter() (sizes []requestLimit) {
	for size := defaultLimit; size >= leastLimit; size /= 2 {
		sizes = append(sizes, size)
	}
	for i := range l.entries {
		if forSetData, forCreate := limitsNeeded(l.entries[i].Node); forCreate > leastLimit {
			sizes = append(sizes, max(forSetData, leastLimit), forCreate)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// probe reports whether the servers answer a request of that size. It asks for a node with a long name, which writes nothing.
func (l *Loader) probe(ctx context.Context, size requestLimit) (isTaken bool, err error) {
	const (
		statBytes = 8 + 4 + 1
		prefix    = dump.SystemPath + "/"
		// A single lost connection may have another cause.
		attempts = 2
	)
	s := l.session
	path := prefix + strings.Repeat("x", int(size)-statBytes-len(prefix))
	for range attempts {
		// An outage must not pass for a refusal, so wait for a server that answers.
		if _, err := remote.Ask(ctx, s, s.CatchUp); err != nil {
			return false, err
		}
		err := s.Stat(path, false).Err(ctx)
		if !client.IsTransient(err) {
			return true, ctx.Err()
		}
	}
	return false, nil
}
