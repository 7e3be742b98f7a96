package tree

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestReadingAPathByWordsAgreesWithReadingItByBytes(t *testing.T) {
	const odd = "/./.\x00\x1f -0~\x7f\x80\xaf\xc3\xff"
	random := rand.New(rand.NewPCG(1, 2))
	plain := 0
	for range 200_000 {
		path := append([]byte("/"), bytes.Repeat([]byte("a"), random.IntN(30))...)
		for i := random.IntN(4); i > 0 && len(path) > 1; i-- {
			path[1+random.IntN(len(path)-1)] = odd[random.IntN(len(odd))]
		}
		if got, want := ValidPath(path), hasValidNames(path); got != want {
			t.Fatalf("%q is valid: %t", path, got)
		}
		if got, want := lastSlash(path[1:]), bytes.LastIndexByte(path[1:], '/'); got != want {
			t.Fatalf("the last slash of %q is at %d, not %d", path[1:], want, got)
		}
		if isPlain(path) {
			plain++
		}
	}
	if plain < 50_000 {
		t.Errorf("only %d paths have passed the quick test", plain)
	}
}
