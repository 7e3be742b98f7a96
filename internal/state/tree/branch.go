package tree

import (
	"slices"
	"sync/atomic"
)

const (
	// With this many, a branch fills one of the allocator's sizes.
	maxSubpages = 30
	// Adding a subpage copies the keys of its branch, so a branch with very long keys is split early.
	maxBranchBytes = 32 << 10
	minSubpages    = 4
)

// branch is an inner page of the index. It has either leaves, and is then called a twig, or branches.
type branch struct {
	createdIn generation
	keys      *separators
	leaves    []*leaf
	branches  []*branch
	// below counts the records under it.
	below int
	// names caches a twig's encoded names. It is the only field of a frozen branch that changes.
	names atomic.Pointer[nameCache]
}

type page interface {
	*leaf | *branch
	recordCount() int
}

// subpage is a page on its way into a branch, and the separator ahead of it. That of a branch's first is not stored.
type subpage[P page] struct {
	from []byte
	page P
}

func (b *branch) recordCount() int { return b.below }

func recordCountOf[P page](pages []P) (sum int) {
	for _, p := range pages {
		sum += p.recordCount()
	}
	return sum
}

// A branch and its list of subpages are one allocation, which saves a cache miss on every way down.
func blankTwig(count int) (*branch, []*leaf) {
	block := &struct {
		branch branch
		leaves [maxSubpages]*leaf
	}{}
	block.branch.leaves = block.leaves[:count]
	return &block.branch, block.branch.leaves
}

func blankBranch(count int) (*branch, []*branch) {
	block := &struct {
		branch   branch
		branches [maxSubpages]*branch
	}{}
	block.branch.branches = block.branches[:count]
	return &block.branch, block.branch.branches
}

// blank is blankTwig or blankBranch.
type blank[P page] func(count int) (*branch, []P)

// newBranch leaves it to the caller to count the records.
func newBranch[P page](gen generation, allocate blank[P], subpages []subpage[P]) subpage[*branch] {
	b, pages := allocate(len(subpages))
	b.createdIn, b.keys = gen, separatorsOf(subpages)
	for i := range subpages {
		pages[i] = subpages[i].page
	}
	return subpage[*branch]{subpages[0].from, b}
}

func (b *branch) countRecords() { b.below = recordCountOf(b.leaves) + recordCountOf(b.branches) }

// copyFor returns a copy of b for a draft to change.
func (b *branch) copyFor(gen generation) *branch {
	var next *branch
	if b.leaves != nil {
		next, _ = blankTwig(len(b.leaves))
		copy(next.leaves, b.leaves)
	} else {
		next, _ = blankBranch(len(b.branches))
		copy(next.branches, b.branches)
	}
	next.createdIn, next.keys, next.below = gen, b.keys, b.below
	return next
}

// regroup returns what takes the place of b, whose pages these are, when parts take the place of page i. That is no
// branch, one or two. The count of b's records must include the change.
//
// The first part has a separator only if it has lost its first leaf. That then replaces a long one, which was made for
// the lost leaf and would keep its key in memory. The same holds for the first branch that is returned.
func regroup[P page](b *branch, pages []P, i int, parts []subpage[P], allocate blank[P]) []subpage[*branch] {
	replacesSeparator := i > 0 && len(parts) > 0 && parts[0].from != nil && len(b.keys.key(i-1)) > maxLeafBytes
	if len(parts) == 1 && !replacesSeparator {
		pages[i] = parts[0].page
		if i == 0 {
			return []subpage[*branch]{{parts[0].from, b}}
		}
		return []subpage[*branch]{{page: b}}
	}
	all := make([]subpage[P], 0, maxSubpages+1)
	for j, p := range pages {
		start := len(all)
		if j == i {
			all = append(all, parts...)
		} else {
			all = append(all, subpage[P]{page: p})
		}
		if j > 0 && len(all) > start && (j != i || !replacesSeparator) {
			all[start].from = b.keys.key(j - 1)
		}
	}
	switch {
	case len(all) == 0:
		return nil
	case len(all) <= maxSubpages && (len(all) < 2*minSubpages || separatorBytes(all) <= maxBranchBytes):
		whole := newBranch(b.createdIn, allocate, all)
		whole.page.below = b.below
		return []subpage[*branch]{whole}
	}
	// A run of new children goes on where it is, so the branch that it leaves behind may be full.
	at := min(max(len(all)/2, i+len(parts)), len(all)-2, maxSubpages)
	halves := []subpage[*branch]{newBranch(b.createdIn, allocate, all[:at]), newBranch(b.createdIn, allocate, all[at:])}
	halves[1].page.countRecords()
	halves[0].page.below = b.below - halves[1].page.below
	return halves
}

// branchesOver groups pages that are in order.
func branchesOver[P page](gen generation, allocate blank[P], level []subpage[P]) (above []subpage[*branch]) {
	const fill = maxSubpages * 7 / 8 // So that the first split of a leaf does not split its twig too.
	for subpages := range slices.Chunk(level, fill) {
		made := newBranch(gen, allocate, subpages)
		made.page.countRecords()
		above = append(above, made)
	}
	return above
}
