package wire

import (
	"runtime"
	"testing"
	"weak"
)

func TestAForgottenPieceIsNotKeptInMemory(t *testing.T) {
	for name, forget := range map[string]func(*Insertions){
		"DropAfter": func(in *Insertions) { in.DropAfter(0) },
		"Reset":     (*Insertions).Reset,
	} {
		in, piece := &Insertions{}, make([]byte, leastInsertedBytes)
		watched := weak.Make(&piece[0])
		in.Append([]byte("header"), piece)
		forget(in)
		runtime.GC()
		if watched.Value() != nil {
			t.Errorf("the piece outlives %s", name)
		}
		runtime.KeepAlive(in)
	}
}
