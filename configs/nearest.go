package configs

import (
	"slices"
	"strings"
)

// nearest returns the known key that the fewest edits turn name into. Letter case costs nothing.
func (r *reader) nearest(name string) string {
	// No key is longer, and a file that is no zoo.cfg can have lines of any length.
	const longestKey = 64
	name = strings.ToLower(name[:min(len(name), longestKey)])
	keys := slices.Concat(r.known, []string{"server.N"})
	for _, g := range slices.Concat(refused, ignored) {
		keys = append(keys, strings.Fields(g.keys)...)
	}
	best, fewest := "", 2*longestKey
	for _, key := range keys {
		if edits := editDistance(name, strings.ToLower(key)); edits < fewest {
			best, fewest = key, edits
		}
	}
	return best
}

// editDistance counts the bytes to insert, delete or replace.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
