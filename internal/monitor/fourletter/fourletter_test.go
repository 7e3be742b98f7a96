package fourletter

import (
	"slices"
	"testing"

	"github.com/troupe/troupe/configs"
)

func TestTheWhitelistTakesExactlyTheWordsThatAreAnswered(t *testing.T) {
	const letters = 26
	var answered []string
	for n := range letters * letters * letters * letters {
		var name [4]byte
		for i := len(name) - 1; i >= 0; i-- {
			name[i] = byte('a' + n%letters)
			n /= letters
		}
		if _, known := lookUp(string(name[:])); known {
			answered = append(answered, string(name[:]))
		}
	}
	if !slices.Equal(answered, configs.KnownWords()) {
		t.Errorf("%q are answered, but the whitelist takes %q", answered, configs.KnownWords())
	}
}
