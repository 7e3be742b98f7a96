// Package memory reads and prints amounts of memory, finds how much the process may use, and works out
// the soft limit for Go's runtime that fits it.
package memory

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Size is a number of bytes.
type Size int64

// The units of Size.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// unitLetters are the first letters of the units, in rising order.
const unitLetters = "KMGT"

// A fraction has at most two digits, since the point in 1.024M could be a thousands separator.
var sizeSyntax = regexp.MustCompile(`^(?:(\d+)\s*B?|(\d+(?:\.\d\d?)?)\s*([KMGT])I?B?)$`)

// ParseSize reads a number of bytes, or a number with a unit, as in 512m, 512Mi, 512 MB or 1.5GiB.
// Every unit is a power of 1,024, as it is for Java, Docker and systemd.
func ParseSize(text string) (Size, error) {
	match := sizeSyntax.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return 0, fmt.Errorf("cannot read %q; write a size such as 512MiB or 1.5GiB", text)
	}
	size, err := strconv.ParseFloat(match[1]+match[2], 64)
	if unit := match[3]; unit != "" {
		size *= float64(KiB << (10 * strings.Index(unitLetters, unit)))
	}
	if err != nil || size >= math.MaxInt64 {
		return 0, fmt.Errorf("%s is too large; write a size such as 512MiB or 1.5GiB", text)
	}
	return Size(size), nil
}

// String is exact: it uses the largest unit of which the size is a whole number.
func (s Size) String() string {
	unit := "B"
	for _, letter := range unitLetters {
		if s == 0 || s%1024 != 0 {
			break
		}
		s /= 1024
		unit = string(letter) + "iB"
	}
	return strconv.FormatInt(int64(s), 10) + unit
}
