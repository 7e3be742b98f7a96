package simdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// sectorBytes is the unit in which a write is kept or lost. It is far below any real disk's, so that
// the small writes of a test tear too.
const sectorBytes = 32

// inode is a file or a directory, both as a process sees it and as it is durably stored.
type inode struct {
	data, syncedData []byte
	dirty            map[int]bool // by sector
	writes           int64
	flips            []flippedBit

	entries, syncedEntries map[string]*inode
	changes                []entryChange
}

func newDir() *inode {
	return &inode{entries: map[string]*inode{}, syncedEntries: map[string]*inode{}}
}

func (n *inode) isDir() bool { return n.entries != nil }

// entryChange is a rename, a creation (no from) or a removal (no to).
type entryChange struct {
	from, to string
	node     *inode
	// displaced makes a rename an exchange: it takes the name from.
	displaced *inode
}

func (c entryChange) apply(entries map[string]*inode) {
	if entries[c.from] == c.node {
		delete(entries, c.from)
	}
	if c.to != "" {
		entries[c.to] = c.node
	}
	if c.displaced != nil {
		entries[c.from] = c.displaced
	}
}

func (n *inode) change(c entryChange) {
	c.apply(n.entries)
	n.changes = append(n.changes, c)
}

func resize(b []byte, size int) []byte {
	if size <= len(b) {
		return b[:size]
	}
	return append(b, make([]byte, size-len(b))...)
}

func (n *inode) write(b []byte, offset int) {
	if len(b) == 0 {
		return
	}
	if n.dirty == nil {
		n.dirty = map[int]bool{}
	}
	n.writes++
	end := offset + len(b)
	for sector := min(offset, len(n.data)) / sectorBytes; sector*sectorBytes < end; sector++ {
		n.dirty[sector] = true
	}
	n.data = resize(n.data, max(end, len(n.data)))
	copy(n.data[offset:], b)
}

// flush gives the durable copy the file's size, and those dirty sectors for which survives returns true.
func (n *inode) flush(survives func() bool) {
	n.syncedData = resize(n.syncedData, len(n.data))
	for _, sector := range slices.Sorted(maps.Keys(n.dirty)) {
		if start := sector * sectorBytes; survives() {
			copy(n.syncedData[start:], n.data[start:min(start+sectorBytes, len(n.data))])
		}
	}
	n.dirty = nil
}

// randomSurvival returns a function that decides whether each unsynced change survives. Some such functions keep
// everything and some nothing, which independent draws would almost never do to a long write.
func randomSurvival(random *rand.Rand) func() bool {
	share := [...]float64{0, 0.5, 0.9, 1}[random.IntN(4)]
	return func() bool { return random.Float64() < share }
}

// crash makes the tree that the next process finds.
type crash struct {
	random   *rand.Rand
	powerCut bool
	copies   map[*inode]*inode
}

func (c crash) afterCrash(n *inode) *inode {
	if known := c.copies[n]; known != nil {
		return known
	}
	s := &inode{data: slices.Clone(n.data), syncedData: slices.Clone(n.syncedData), dirty: maps.Clone(n.dirty)}
	c.copies[n] = s
	if n.isDir() {
		c.copyEntries(s, n)
	} else if c.powerCut {
		oldSize := len(s.syncedData)
		s.flush(randomSurvival(c.random))
		if oldSize < len(s.data) && c.random.IntN(2) == 0 {
			s.syncedData = s.syncedData[:oldSize+c.random.IntN(len(s.data)-oldSize)]
		}
		s.data = slices.Clone(s.syncedData)
	}
	return s
}

func (c crash) copyEntries(s, n *inode) {
	s.syncedEntries = map[string]*inode{}
	for _, name := range slices.Sorted(maps.Keys(n.syncedEntries)) {
		s.syncedEntries[name] = c.afterCrash(n.syncedEntries[name])
	}
	s.entries = maps.Clone(s.syncedEntries)
	survives := randomSurvival(c.random)
	for _, change := range n.changes {
		if !c.powerCut || survives() {
			change.node = c.afterCrash(change.node)
			if change.displaced != nil {
				change.displaced = c.afterCrash(change.displaced)
			}
			s.change(change)
		}
	}
	if c.powerCut {
		s.syncedEntries = maps.Clone(s.entries)
		s.changes = nil
	}
}
