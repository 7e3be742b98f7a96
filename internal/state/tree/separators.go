package tree

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
)

// separators are the keys between the subpages of a branch: key i is above all under subpage i, and not above any under
// the next. They never change, so the versions of a branch share them.
//
// Neighbours begin alike, and the 8 bytes after their common start mostly tell them apart. So a search reads a few cache
// lines of those heads, in place of one or two for each step.
type separators struct {
	keys               []byte
	count, commonBytes int32
	// heads is filled up with the highest value.
	heads [headGroups * headsPerGroup]uint64
	ends  [maxSubpages - 1]uint32
}

const headGroups, headsPerGroup = 4, 8

// headOf keeps the order of keys, though different ones may have the same head.
func headOf(rest []byte) uint64 {
	if len(rest) >= 8 {
		return binary.BigEndian.Uint64(rest)
	}
	var head uint64
	for i, c := range rest {
		head |= uint64(c) << (56 - 8*i)
	}
	return head
}

// separatorBetween returns the shortest separator for two keys in order. It outlives them, and must not keep a long one in memory.
func separatorBetween(below, above []byte) []byte { return above[:commonBytes(below, above)+1] }

func separatorsOf[P page](subpages []subpage[P]) *separators {
	later := subpages[1:]
	s := &separators{keys: make([]byte, 0, separatorBytes(subpages)), count: int32(len(later))}
	if len(later) > 0 {
		s.commonBytes = int32(commonBytes(later[0].from, later[len(later)-1].from))
	}
	for i := range s.heads {
		s.heads[i] = math.MaxUint64
	}
	for i := range later {
		s.keys = append(s.keys, later[i].from...)
		s.ends[i] = uint32(len(s.keys))
		s.heads[i] = headOf(later[i].from[s.commonBytes:])
	}
	return s
}

func separatorBytes[P page](subpages []subpage[P]) (sum int) {
	for i := 1; i < len(subpages); i++ {
		sum += len(subpages[i].from)
	}
	return sum
}

func (s *separators) key(i int) []byte {
	if i == 0 {
		return s.keys[:s.ends[0]]
	}
	return s.keys[s.ends[i-1]:s.ends[i]]
}

// isBelow returns 1 or 0, without a branch for the processor to guess wrongly.
func isBelow(a, b uint64) int {
	_, borrow := bits.Sub64(a, b, 0)
	return int(borrow)
}

// subpageFor returns the index of the subpage whose range holds key.
func (s *separators) subpageFor(key []byte) int {
	common := s.keys[:s.commonBytes]
	rest, isWithin := bytes.CutPrefix(key, common)
	if !isWithin {
		if bytes.Compare(key, common) < 0 {
			return 0
		}
		return int(s.count)
	}
	head, h := headOf(rest), &s.heads
	low := headsPerGroup * (isBelow(h[headsPerGroup-1], head) + isBelow(h[2*headsPerGroup-1], head) + isBelow(h[3*headsPerGroup-1], head))
	group := (*[headsPerGroup]uint64)(h[low:])
	low += isBelow(group[0], head) + isBelow(group[1], head) + isBelow(group[2], head) + isBelow(group[3], head) +
		isBelow(group[4], head) + isBelow(group[5], head) + isBelow(group[6], head)
	high := low
	for high < int(s.count) && h[high] == head {
		high++
	}
	for low < high {
		middle := (low + high) / 2
		if bytes.Compare(s.key(middle)[len(common):], rest) <= 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
