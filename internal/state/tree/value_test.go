package tree

import (
	"bytes"
	"math"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func TestAValueKeepsNumbersOfEveryWidth(t *testing.T) {
	numbers := []int64{0, -1, math.MinInt64, math.MaxInt64}
	for bit := range 63 {
		numbers = append(numbers, 1<<bit-1, 1<<bit)
	}
	for _, czxid := range numbers {
		for _, ctime := range numbers {
			stored := Node{Data: []byte("data"), Meta: Meta{Czxid: wire.Zxid(czxid), Ctime: wire.Millis(ctime)}, checksum: math.MaxUint32}
			var read Node
			emptyView().unpack(stored.appendValue(nil), &read)
			if read.Meta != stored.Meta || !bytes.Equal(read.Data, stored.Data) {
				t.Fatalf("%+v comes back as %+v", stored, read)
			}
		}
	}
}

func TestTheLongestValueFitsTheHeaderOfARecord(t *testing.T) {
	n := Node{Data: make([]byte, maxInlineBytes), Meta: Meta{Czxid: -1, Ctime: -1, Owner: 1, Aversion: 1}}
	if size := len(n.appendValue(nil)); size >= 1<<valueLengthBits {
		t.Errorf("a value can have %d bytes", size)
	}
}
