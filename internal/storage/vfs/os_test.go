package vfs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
)

func TestPiecesAreWrittenInOrderHoweverManyTheyAre(t *testing.T) {
	for _, count := range []int{1, 3, 1024, 1025, 3000} {
		path := filepath.Join(t.TempDir(), "file")
		file, err := OS{}.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		var pieces [][]byte
		for i := range count {
			pieces = append(pieces, bytes.Repeat([]byte{byte(i)}, (i+1)%7))
		}
		const offset = 5
		err = errors.Join(file.WritePiecesAt(pieces, offset), file.Close())
		got, _ := os.ReadFile(path)
		if want := append(make([]byte, offset), slices.Concat(pieces...)...); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d pieces: the file has %d bytes that are not the %d wanted: %v", count, len(got), len(want), err)
		}
	}
}

func TestAFailedWriteOfPiecesNamesTheFileAndTheCause(t *testing.T) {
	file, err := OS{}.OpenToRead(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	err = file.WritePiecesAt([][]byte{[]byte("one"), []byte("two")}, 0)
	if failure, isNamed := errors.AsType[*os.PathError](err); !isNamed || !errors.Is(failure, syscall.EBADF) {
		t.Errorf("got %v", err)
	}
}
