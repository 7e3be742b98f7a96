package role

import (
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

// slowedPaths has the paths whose watchers are behind on some member, each with the time at which that word lapses.
type slowedPaths map[string]time.Duration

func (s *slowedPaths) add(paths []string, until time.Duration) {
	if *s == nil {
		*s = slowedPaths{}
	}
	for _, path := range paths {
		(*s)[path] = until
	}
}

func (s *slowedPaths) expire(now time.Duration) (someExpired bool) {
	before := len(*s)
	maps.DeleteFunc(*s, func(_ string, until time.Duration) bool { return until <= now })
	return len(*s) < before
}

// concern reports whether a request would change a node at or below one of the paths.
func (s *slowedPaths) concern(request *zab.Request) bool {
	if len(*s) == 0 {
		return false
	}
	return slices.ContainsFunc(wire.WritesOf(request.Op, request.Body), func(w wire.Write) bool {
		return w.Op != wire.OpCheck && w.Op != wire.OpSetACL && s.cover(w.Path)
	})
}

func (s *slowedPaths) cover(path []byte) bool {
	for slowed := range *s {
		rest := path[min(len(slowed), len(path)):]
		if string(path[:len(path)-len(rest)]) == slowed && (len(rest) == 0 || rest[0] == '/' || slowed == "/") {
			return true
		}
	}
	return false
}
