package role

import (
	"maps"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// slowedPaths has the watches whose watchers are behind on some member. The zero value is empty.
type slowedPaths struct {
	until map[zab.SlowedPath]time.Duration
	// lengths has those of the paths. Looking up every ancestor of a write would cost the square of its depth.
	lengths map[int]bool
}

func (s *slowedPaths) isEmpty() bool { return len(s.until) == 0 }

func (s *slowedPaths) add(paths []zab.SlowedPath, until time.Duration) {
	if s.isEmpty() {
		*s = slowedPaths{until: map[zab.SlowedPath]time.Duration{}, lengths: map[int]bool{}}
	}
	for _, path := range paths {
		s.until[path] = until
		s.lengths[len(path.Path)] = true
	}
}

func (s *slowedPaths) expire(now time.Duration) (someExpired bool) {
	before := len(s.until)
	maps.DeleteFunc(s.until, func(_ zab.SlowedPath, until time.Duration) bool { return until <= now })
	return len(s.until) < before
}

// concern reports whether a request would fire one of the watches.
func (s *slowedPaths) concern(request *zab.Request) bool {
	return !s.isEmpty() && slices.ContainsFunc(wire.WritesOf(request.Op, request.Body), s.areFiredBy)
}

func (s *slowedPaths) areFiredBy(w wire.Write) bool {
	path := w.Path
	if w.Op == wire.OpCheck || w.Op == wire.OpSetACL || len(path) == 0 || path[0] != '/' {
		return false
	}
	changesParent := w.Op != wire.OpSetData && len(path) > 1
	if s.has(path, false) || changesParent && s.has(tree.Parent(path), false) {
		return true
	}
	for !s.has(path, true) {
		if len(path) <= 1 {
			return false
		}
		path = tree.Parent(path)
	}
	return true
}

func (s *slowedPaths) has(path []byte, isRecursive bool) bool {
	return s.lengths[len(path)] && s.until[zab.SlowedPath{Path: string(path), IsRecursive: isRecursive}] != 0
}
