package tree

// index is a copy-on-write B+tree. Pages are never merged, only dropped when empty: a leaf's buffer shrinks with its
// records, so a thin leaf wastes little more than its header. Only an empty index has an empty leaf.
type index struct{ root *branch }

func emptyIndex() index { return indexOf([]subpage[*leaf]{{page: &leaf{}}}) }

// indexOf stacks branches on leaves that are in order.
func indexOf(leaves []subpage[*leaf]) index {
	level := branchesOver(0, blankTwig, leaves)
	for len(level) > 1 {
		level = branchesOver(0, blankBranch, level)
	}
	return index{level[0].page}
}

func (x index) get(key []byte) (value []byte, found bool) {
	b := x.root
	for b.leaves == nil {
		b = b.branches[b.keys.subpageFor(key)]
	}
	l := b.leaves[b.keys.subpageFor(key)]
	i, found := l.lookUp(key, tagOf(key))
	if found {
		_, value = l.record(i)
	}
	return value, found
}

// rank returns how many keys are below key.
func (x index) rank(key []byte) (rank int) {
	b := x.root
	for b.leaves == nil {
		i := b.keys.subpageFor(key)
		rank += recordCountOf(b.branches[:i])
		b = b.branches[i]
	}
	i := b.keys.subpageFor(key)
	return rank + recordCountOf(b.leaves[:i]) + b.leaves[i].countBelow(key)
}

// firstFrom returns the index of the subpage that has the keys from this one on. Nil is below all keys.
func (b *branch) firstFrom(from []byte) int {
	if from == nil {
		return 0
	}
	return b.keys.subpageFor(from)
}

// leavesFrom visits the leaves from a key on, each with the index of its first record at or above that key,
// until visit returns false.
func (b *branch) leavesFrom(from []byte, visit func(l *leaf, first int) bool) bool {
	start := b.firstFrom(from)
	for i := start; i < len(b.branches); i++ {
		if !b.branches[i].leavesFrom(from, visit) {
			return false
		}
		from = nil
	}
	for i := start; i < len(b.leaves); i++ {
		if !visit(b.leaves[i], b.leaves[i].firstFrom(from)) {
			return false
		}
		from = nil
	}
	return true
}

func (l *leaf) firstFrom(from []byte) int {
	if from == nil {
		return 0
	}
	return l.countBelow(from)
}

// ascend visits the records from a key on, until visit returns false. It may change the key, whose memory is reused.
func (x index) ascend(from []byte, visit func(key, value []byte) bool) {
	var key []byte
	x.root.leavesFrom(from, func(l *leaf, first int) bool {
		for i := first; i < int(l.count); i++ {
			suffix, value := l.record(i)
			key = append(append(key[:0], l.prefix()...), suffix...)
			if !visit(key, value) {
				return false
			}
		}
		return true
	})
}

// change is one record on its way to a leaf, where it has the index at.
type change struct {
	gen        generation
	kind       changeKind
	at         int
	key, value []byte
}

// changeKind is also by how many records the index grows.
type changeKind int

const (
	removes changeKind = iota - 1
	replaces
	inserts
)

// put stores a value at the end of its key's route. A nil value removes the key. It reports whether cached
// routes are still valid.
func (x *index) put(gen generation, r *route, key, value []byte) (sameShape bool) {
	c := change{gen: gen, kind: replaces, at: r.record, key: key, value: value}
	switch {
	case value == nil && !r.found:
		return true
	case value == nil:
		c.kind = removes
	case !r.found:
		c.kind = inserts
	}
	twig := x.ownRoute(&c, r)
	i := r.steps[len(r.steps)-1]
	l := twig.leaves[i]
	lastChanged := l.createdIn
	if lastChanged != gen {
		l = l.fork(gen)
		twig.leaves[i] = l
	}
	if c.kind == inserts {
		c.at = l.countBelow(key)
	}
	if l.try(&c) {
		return c.kind == replaces
	}
	repacked := repacking{c, l, lastChanged}
	if compacted := repacked.compact(); compacted != nil {
		twig.leaves[i] = compacted
		return c.kind == replaces
	}
	parts := repacked.leaves(make([]subpage[*leaf], 0, 2))
	if len(parts) == 1 {
		twig.leaves[i] = parts[0].page
		return c.kind == replaces
	}
	x.setRoot(gen, x.root.replaceLeaf(r.steps, parts))
	return false
}

// ownRoute makes the branches of a route the draft's own, counts the change in them, and returns the last.
func (x *index) ownRoute(c *change, r *route) (twig *branch) {
	if x.root.createdIn != c.gen {
		x.root = x.root.copyFor(c.gen)
	}
	b := x.root
	for _, i := range r.steps[:len(r.steps)-1] {
		b.below += int(c.kind)
		if b.branches[i].createdIn != c.gen {
			b.branches[i] = b.branches[i].copyFor(c.gen)
		}
		b = b.branches[i]
	}
	b.below += int(c.kind)
	if b.names.Load() != nil { // The draft itself has been listed.
		b.names.Store(nil)
	}
	return b
}

// replaceLeaf puts parts in the place of the leaf that the steps lead to, and returns what takes the place of b.
func (b *branch) replaceLeaf(steps []int, parts []subpage[*leaf]) []subpage[*branch] {
	if b.leaves != nil {
		return regroup(b, b.leaves, steps[0], parts, blankTwig)
	}
	return regroup(b, b.branches, steps[0], b.branches[steps[0]].replaceLeaf(steps[1:], parts), blankBranch)
}

func (x *index) setRoot(gen generation, tops []subpage[*branch]) {
	switch len(tops) {
	case 0:
		*x = emptyIndex()
	case 1:
		x.root = tops[0].page
	default:
		x.root = branchesOver(gen, blankBranch, tops)[0].page
	}
	for len(x.root.branches) == 1 {
		x.root = x.root.branches[0]
	}
}
