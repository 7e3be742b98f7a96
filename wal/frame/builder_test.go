package frame

import (
	"bytes"
	"testing"

	"github.com/vmihailenco/msgpack/v5"
)

func TestValuesAreWrittenAndReadAsTheLibraryDoes(t *testing.T) {
	var numbers []int64
	for bit := range 64 {
		for near := int64(-1); near <= 1; near++ {
			numbers = append(numbers, 1<<bit+near, -1<<bit+near)
		}
	}
	bins := [][]byte{nil, {}, make([]byte, 255), make([]byte, 256), make([]byte, 65535), make([]byte, 65536)}
	var want bytes.Buffer
	library, b := msgpack.NewEncoder(&want), NewBuilder()
	_ = library.EncodeArrayLen(15)
	_ = library.EncodeInt(3)
	b.Record(3, 14)
	for _, n := range numbers {
		_ = library.EncodeInt(n)
		b.Int(n)
	}
	for _, bin := range bins {
		_ = library.EncodeBytes(bin)
		b.Bytes(bin)
	}
	if !bytes.Equal(b.frame[headerBytes:], want.Bytes()) {
		t.Fatal("the builder's bytes differ from the library's")
	}
	values := NewValues(want.Bytes())
	values.Record()
	for _, n := range numbers {
		if got := values.Int(); got != n {
			t.Errorf("%d is read as %d", n, got)
		}
	}
}
