// Package invariant stops a member whose state has become impossible, before it can spread the damage.
// The checks stay on in production. The package is not offered to other programs.
package invariant

import "fmt"

// Violated panics with the given description. An actor's guardian turns that into a stopped member.
// Callers test the condition themselves, so that a hot path pays nothing for the message.
func Violated(format string, args ...any) {
	panic(fmt.Errorf("invariant violated: "+format, args...))
}
