package tree

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// TestIndexAgreesWithAMap also checks that no later change reaches an earlier generation.
func TestIndexAgreesWithAMap(t *testing.T) {
	type frozen struct {
		index
		model map[string]string
	}
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		x, model, now := index{&page{}}, map[string]string{}, generation(1)
		var kept []frozen
		for step := range 60000 {
			// The tree grows to three levels, then shrinks to nothing.
			number := random.IntN(6000)
			if step >= 50000 {
				number = step % 6000
			}
			key := fmt.Sprint(number, strings.Repeat("k", number%300/290*200*int(1+seed/3*100)))
			var r route
			if x.find([]byte(key), &r); step >= 50000 || random.IntN(4) == 0 {
				delete(model, key)
				x.put(now, &r, nil)
			} else {
				model[key] = strings.Repeat(fmt.Sprint(step%10), random.IntN(500))
				x.put(now, &r, appendRecord(nil, []byte(key), []byte(model[key])))
			}
			if random.IntN(50) == 0 {
				now++
			}
			if step%5000 == 4999 {
				kept = append(kept, frozen{x, maps.Clone(model)})
				now++
			}
		}
		for i, f := range kept {
			keys := slices.Sorted(maps.Keys(f.model))
			from := fmt.Sprint(random.IntN(6000))
			at, _ := slices.BinarySearch(keys, from)
			if rank := f.rank([]byte(from)); rank != at || f.root.weight() != len(keys) {
				t.Fatalf("seed %d, state %d: %q has rank %d of %d, want %d of %d", seed, i, from, rank, f.root.weight(), at, len(keys))
			}
			f.root.ascend([]byte(from), func(key, _ []byte) bool {
				if at++; string(key) != keys[at-1] {
					t.Fatalf("seed %d, state %d: found %q where %q belongs", seed, i, key, keys[at-1])
				}
				return true
			})
			if at != len(keys) {
				t.Fatalf("seed %d, state %d: the scan ended after %d of %d keys", seed, i, at, len(keys))
			}
			for key, want := range f.model {
				if value, found := f.get([]byte(key)); !found || !bytes.Equal(value, []byte(want)) {
					t.Fatalf("seed %d, state %d: %q has %q, want %q", seed, i, key, value, want)
				}
			}
		}
		if x.root.count != 0 || x.root.kids != nil {
			t.Errorf("seed %d: an emptied index keeps %d entries", seed, x.root.count)
		}
	}
}
