package store

import (
	"fmt"
	"path/filepath"
	"slices"
)

const (
	asidePrefix = "aside."
	// reasonName is the note that says why a set was made. It comes last, and so closes the set.
	reasonName = "reason"
)

// asideSet numbers the files that were set aside at one time. Troupe never reads or deletes them.
type asideSet int

func (n asideSet) name(of string) string { return fmt.Sprintf("%s%d.%s", asidePrefix, int(n), of) }

func (n asideSet) pathFor(path string) string {
	return filepath.Join(filepath.Dir(path), n.name(filepath.Base(path)))
}

// nextAside returns the first set that is not closed, and in which the present files replace nothing.
func (s *Store) nextAside() (asideSet, error) {
	names := []string{reasonName}
	for _, folder := range s.folders() {
		found, err := s.options.FS.List(folder)
		if err != nil {
			return 0, err
		}
		names = append(names, found...)
	}
	slices.Sort(names)
	for n := asideSet(1); ; n++ {
		taken := slices.ContainsFunc(names, func(name string) bool {
			_, found := slices.BinarySearch(names, n.name(name))
			return found
		})
		if !taken {
			return n, nil
		}
	}
}
