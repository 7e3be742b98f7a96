package role

import (
	"slices"
	"testing"
	"time"

	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

func requestOf(r raw.Request) zab.Request {
	return zab.Request{Conn: 1, Session: 1, Op: wire.Op(r.Op), Body: r.Body, NodesToRemove: wire.NodesToRemove(wire.Op(r.Op), r.Body)}
}

func TestRecursiveDeletesFillTheWindowByTheirLimits(t *testing.T) {
	unlimited := raw.RemoveRecursive("/a", raw.NoNodeLimit)
	for _, c := range []struct {
		request raw.Request
		want    int
	}{
		{unlimited, 1},
		{raw.Multi(raw.OpMulti, raw.Check("/", 0), unlimited, unlimited), 1},
		{raw.RemoveRecursive("/a", 1000), 11},
		{raw.Multi(raw.OpMulti, raw.RemoveRecursive("/a", 4), raw.Check("/missing", 0)), 12},
		{raw.Multi(raw.OpMulti, raw.TryRemove("/a", 0)), 50},
	} {
		q := newTestQueue(t)
		if passed := len(q.add(slices.Repeat([]zab.Request{requestOf(c.request)}, 50))); passed != c.want {
			t.Errorf("%d of %v are passed on at once, not %d", passed, c.request, c.want)
		}
		if len(q.add(writes(2, 1, "/small", 1000))) != 1 {
			t.Errorf("another session's write waits behind %v", c.request)
		}
	}
}

func TestKeeperWritesAreSlowedIfTheyMayFireASlowedWatch(t *testing.T) {
	var slowed slowedPaths
	slowed.add([]zab.SlowedPath{{Path: "/a-"}, {Path: "/a/b/c"}, {Path: "/other/x"}}, time.Second)
	for want, requests := range map[bool][]raw.Request{
		true: {raw.RemoveRecursive("/a", 9), raw.TryRemove("/a/b/c", 0), raw.CreateIfNotExists("/a/b/c/d", "", raw.Plain)},
		false: {
			raw.RemoveRecursive("/o", 9), raw.RemoveRecursive("/z", 9), raw.TryRemove("/a", 0),
			raw.CheckNotExists("/a/b/c", 0), raw.CheckStat("/a/b/c", 0, raw.AnyStat()),
		},
	} {
		for _, request := range requests {
			if slowed.concern(new(requestOf(request))) != want || slowed.concern(new(requestOf(raw.Multi(raw.OpMulti, request)))) != want {
				t.Errorf("whether %v is slowed must be %t", request, want)
			}
		}
	}
}
