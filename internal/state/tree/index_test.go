package tree

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
)

// TestIndexAgreesWithAMap also checks that no later change reaches an earlier generation.
func TestIndexAgreesWithAMap(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	type frozen struct {
		index
		model map[string]string
	}
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 0))
		x, model, gen := emptyIndex(), map[string]string{}, generation(1)
		var kept []frozen
		var remembered shortcuts
		for step := range 60000 {
			// The tree grows to three levels, then shrinks to nothing.
			number := random.IntN(6000)
			if step >= 50000 {
				number = step % 6000
			}
			key := fmt.Sprint(number, strings.Repeat("k", number%300/290*200*int(1+seed/3*100)))
			var r, byShortcut route
			x.find([]byte(key), &r)
			remembered.find(x, []byte(key), &byShortcut)
			if !reflect.DeepEqual(r, byShortcut) {
				t.Fatalf("seed %d, step %d: a shortcut leads to %v, and a search to %v", seed, step, byShortcut, r)
			}
			if step >= 50000 || random.IntN(4) == 0 {
				delete(model, key)
				x.put(gen, &r, []byte(key), nil)
			} else {
				model[key] = strings.Repeat(fmt.Sprint(step%10), random.IntN(500))
				x.put(gen, &r, []byte(key), []byte(model[key]))
			}
			if random.IntN(50) == 0 {
				gen++
			}
			if step%5000 == 4999 {
				kept = append(kept, frozen{x, maps.Clone(model)})
				gen++
			}
		}
		for i, f := range kept {
			keys := slices.Sorted(maps.Keys(f.model))
			from := fmt.Sprint(random.IntN(6000))
			at, _ := slices.BinarySearch(keys, from)
			if rank := f.rank([]byte(from)); rank != at || f.root.recordCount() != len(keys) {
				t.Fatalf("seed %d, state %d: %q has rank %d of %d, want %d of %d", seed, i, from, rank, f.root.recordCount(), at, len(keys))
			}
			f.ascend([]byte(from), func(key, _ []byte) bool {
				at++
				if string(key) != keys[at-1] {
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
		if x.root.below != 0 || len(x.root.leaves) != 1 {
			t.Errorf("seed %d: an emptied index keeps %d entries", seed, x.root.below)
		}
	}
}

func putText(x *index, gen generation, key, value string) {
	var r route
	x.find([]byte(key), &r)
	x.put(gen, &r, []byte(key), []byte(value))
}

func contentOf(x index) map[string]string {
	content := map[string]string{}
	x.ascend(nil, func(key, value []byte) bool {
		content[string(key)] = string(value)
		return true
	})
	return content
}

// A leaf that is appended to shares its buffer with its earlier versions, and with those of rival drafts.
func TestDraftsThatAppendToOneViewDoNotSeeEachOther(t *testing.T) {
	type version struct {
		index
		gen   generation
		model map[string]string
	}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		versions := []version{{emptyIndex(), 0, map[string]string{}}}
		var readers sync.WaitGroup
		for step := range 200 {
			v := versions[max(0, len(versions)-1-random.IntN(3))]
			v.gen, v.model = v.gen+1, maps.Clone(v.model)
			for range 1 + random.IntN(4) {
				key := fmt.Sprintf("%06d", len(v.model))
				if random.IntN(5) == 0 {
					key = fmt.Sprintf("%06d", max(0, len(v.model)-1-random.IntN(3)))
				}
				v.model[key] = strings.Repeat(fmt.Sprint(step, ","), random.IntN(40))
				putText(&v.index, v.gen, key, v.model[key])
			}
			versions = append(versions, v)
			readers.Go(func() { contentOf(v.index) }) // For the race detector.
		}
		readers.Wait()
		for i, v := range versions {
			if !maps.Equal(contentOf(v.index), v.model) {
				t.Fatalf("seed %d: version %d has changed", seed, i)
			}
		}
	}
}

func TestLeavesAreWellFilledInAnyOrder(t *testing.T) {
	const count, valueBytes = 20000, 150
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(count)
	for name, c := range map[string]struct {
		key func(i int) string
		// perLeaf is the least average, of the 12 that fit.
		perLeaf int
	}{
		"rising":          {func(i int) string { return fmt.Sprintf("/p\x00%09d", i) }, 10},
		"rising, in turn": {func(i int) string { return fmt.Sprintf("/%02d\x00%08d", i%50, i) }, 9},
		"falling":         {func(i int) string { return fmt.Sprintf("/p\x00%09d", count-i) }, 6},
		"falling, behind a full leaf": {func(i int) string {
			if i < 12 {
				return fmt.Sprintf("/p\x00%09d", i)
			}
			return fmt.Sprintf("/p\x00%09d", 2*count-i)
		}, 5},
		"random": {func(i int) string { return fmt.Sprintf("/p\x00%09d", shuffled[i]) }, 7},
	} {
		x, leaves := emptyIndex(), 0
		for i := range count {
			putText(&x, generation(1+i/10), c.key(i), strings.Repeat("v", valueBytes))
		}
		x.root.leavesFrom(nil, func(*leaf, int) bool {
			leaves++
			return true
		})
		if count/leaves < c.perLeaf || heldBytes(x)/count > valueBytes*4/3 {
			t.Errorf("%s: %d records take %d leaves, and %d bytes each", name, count, leaves, heldBytes(x)/count)
		}
	}
}

// The keys share prefixes of every length around those that the pages treat specially, and some are longer than a leaf.
func TestKeysOfAnyLengthAndLikenessAreFound(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 2))
		var keys []string
		for range 400 {
			shared := []int{0, 5, 8, 100, 127, 128, maxPrefixBytes + 3, maxLeafBytes, 70_000}[random.IntN(1+int(seed)%9)]
			end := make([]byte, random.IntN(12))
			for i := range end {
				end[i] = []byte{0, 1, 'a', 0xff}[random.IntN(4)]
			}
			keys = append(keys, strings.Repeat("p", shared)+string(end))
		}
		x, model := emptyIndex(), map[string]string{}
		for step := range 2000 {
			key, gen := keys[random.IntN(len(keys))], generation(1+step/3)
			if random.IntN(3) == 0 {
				delete(model, key)
				removeText(&x, gen, key)
			} else {
				model[key] = strings.Repeat("v", random.IntN(4)*random.IntN(200))
				putText(&x, gen, key, model[key])
			}
		}
		sorted := slices.Sorted(maps.Keys(model))
		for _, each := range []index{x, packed(model)} {
			for _, key := range keys {
				wantRank, wantFound := slices.BinarySearch(sorted, key)
				value, found := each.get([]byte(key))
				if rank := each.rank([]byte(key)); found != wantFound || string(value) != model[key] || rank != wantRank {
					t.Fatalf("seed %d: a key of %d bytes is found: %t, at %d, want %t, at %d", seed, len(key), found, rank, wantFound, wantRank)
				}
			}
		}
	}
}

func removeText(x *index, gen generation, key string) {
	var r route
	x.find([]byte(key), &r)
	x.put(gen, &r, []byte(key), nil)
}

func heldBytes(x index) (sum int) {
	x.root.leavesFrom(nil, func(l *leaf, _ int) bool {
		sum += cap(l.buf)
		return true
	})
	return sum
}

func TestLeavesShrinkWithTheirRecords(t *testing.T) {
	const count, valueBytes = 16000, 120
	key := func(i int) string { return fmt.Sprintf("/p\x00%09d", i) }
	x, gen := emptyIndex(), generation(1)
	for round := range 4 {
		for i := range count {
			gen++
			putText(&x, gen, key(i), strings.Repeat(fmt.Sprint(round), valueBytes))
		}
		if held := heldBytes(x); held > count*valueBytes*7/4 {
			t.Errorf("after %d writes to each, a record takes %d bytes", round+1, held/count)
		}
	}
	for i := range count {
		gen++
		if i%maxRecords != 0 {
			removeText(&x, gen, key(i))
		}
	}
	if held := heldBytes(x) / x.root.below; held > 8*valueBytes {
		t.Errorf("each record that is left takes %d bytes", held)
	}
}

func packed(model map[string]string) index {
	var k packer
	for _, key := range slices.Sorted(maps.Keys(model)) {
		k.add([]byte(key), []byte(model[key]))
	}
	return indexOf(k.finish())
}

func requireEachFound(t *testing.T, x index, model map[string]string, seed uint64) {
	t.Helper()
	for key, want := range model {
		if value, found := x.get([]byte(key)); !found || string(value) != want {
			t.Fatalf("seed %d: %.40q is found: %t, with %d bytes, want %d", seed, key, found, len(value), len(want))
		}
	}
}

// A scan does not read the tags, so only a lookup shows that they are right.
func TestEachRecordOfUnevenSizeIsFoundAfterPacking(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 3))
		model := map[string]string{}
		for len(model) < 3000 {
			// Stretches of like records, so that a leaf's end falls anywhere between small and large ones.
			mostKeyBytes, mostValueBytes := []int{1, 1, 50, 1200}[random.IntN(4)], []int{1, 30, 600}[random.IntN(3)]
			for range 1 + random.IntN(maxRecords) {
				key := fmt.Sprintf("%05d%s", len(model), strings.Repeat("k", random.IntN(mostKeyBytes)))
				model[key] = strings.Repeat("v", mostValueBytes-random.IntN(1+mostValueBytes/4))
			}
		}
		requireEachFound(t, packed(model), model, seed)
	}
}

func longestSeparator(b *branch) (bytes int) {
	for i := range int(b.keys.count) {
		bytes = max(bytes, len(b.keys.key(i)))
	}
	for _, below := range b.branches {
		bytes = max(bytes, longestSeparator(below))
	}
	return bytes
}

func TestARemovedKeyIsNotKeptAsASeparator(t *testing.T) {
	const shortKeys, longBytes = 2000, 20_000
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 4))
		x, model, gen := emptyIndex(), map[string]string{}, generation(1)
		put := func(key string) {
			gen++
			model[key] = "v"
			putText(&x, gen, key, "v")
		}
		var long []string
		for range 100 {
			// Some long keys differ only at their ends, so that no short separator lies between them.
			start := fmt.Sprintf("%04d%s", random.IntN(shortKeys), strings.Repeat("a", longBytes))
			for i := range 1 + random.IntN(1+int(seed)*3) {
				long = append(long, fmt.Sprint(start, i))
				put(fmt.Sprint(start, i))
			}
			for range shortKeys / 100 {
				put(fmt.Sprintf("%04db", random.IntN(shortKeys)))
			}
		}
		if seed%2 == 1 {
			x = packed(model)
		}
		for _, i := range random.Perm(len(long)) {
			gen++
			delete(model, long[i])
			removeText(&x, gen, long[i])
		}
		requireEachFound(t, x, model, seed)
		if longest := longestSeparator(x.root); longest >= longBytes {
			t.Errorf("seed %d: only short keys are left, and a separator has %d bytes", seed, longest)
		}
	}
}
