package frontend

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/internal/envtest"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/zab"
)

// behind returns a loop on which some of the watchers of /w have stopped reading.
func behind(t *testing.T, watchers, deaf int) (*testFrontend, []*testClient) {
	f := newTestFrontend(t, 1, func(l *env.Limits) { l.BehindBytes = 5000 })
	var clients []*testClient
	for i := range watchers {
		clients = append(clients, f.connect().watchBelow("/w"))
		clients[i].SetFull(i < deaf)
	}
	f.createEach("/w", 10)
	return f, clients
}

// slowsWriters reports what the next tick tells the role.
func (f *testFrontend) slowsWriters() bool {
	envtest.Take[msg.WatchersBehind](f.role)
	f.tick(1)
	told := envtest.Take[msg.WatchersBehind](f.role)
	return len(told) == 1 && slices.Equal(told[0].Paths, []zab.SlowedPath{{Path: "/w", IsRecursive: true}})
}

func TestOnlyACrowdThatIsBehindSlowsTheWriters(t *testing.T) {
	for name, test := range map[string]struct {
		watchers, deaf int
		want           bool
	}{"a lone watcher": {1, 1, false}, "a few": {8, 8, false}, "a minority": {50, 20, false}, "a crowd": {30, 20, true}} {
		t.Run(name, func(t *testing.T) {
			if f, _ := behind(t, test.watchers, test.deaf); f.slowsWriters() != test.want {
				t.Errorf("slowing the writers should be %t", test.want)
			}
		})
	}
}

func TestACrowdThatGainsNothingHoldsBackTheWritersNoLonger(t *testing.T) {
	f, clients := behind(t, 20, 20)
	f.tick(int(7 * time.Second / f.member.TickPeriod))
	requireOpen(t, clients...)
	if f.slowsWriters() {
		t.Error("the writers are still slowed")
	}
	setFull := func(full bool) {
		for _, c := range clients {
			c.SetFull(full)
		}
	}
	setFull(false)
	f.tick(1)
	setFull(true)
	f.createEach("/w", 10)
	if !f.slowsWriters() {
		t.Error("a crowd that has caught up once gets no second chance")
	}
}

func TestALongSearchForCrowdsIsNotRepeatedAtEachTick(t *testing.T) {
	const watchers = 16
	f, clients := behind(t, watchers, watchers)
	var paths []string
	for i := range visitsPerTick / watchers {
		paths = append(paths, fmt.Sprint("/p", i))
	}
	for _, c := range clients {
		c.SetFull(false)
		for _, path := range paths {
			c.watchBelow(path)
		}
		c.watchBelow("/late")
		c.SetFull(true)
	}
	slowedAtNextTick := func() int {
		f.tick(1)
		told := envtest.Take[msg.WatchersBehind](f.role)
		if len(told) != 1 {
			t.Fatalf("the role is told %d times in a tick", len(told))
		}
		return len(told[0].Paths)
	}
	f.create(paths...)
	first := slowedAtNextTick()
	f.create("/late")
	if second, third := slowedAtNextTick(), slowedAtNextTick(); second != first || third != first+1 {
		t.Errorf("%d, %d and %d paths are slowed at three ticks, of which the second should not search", first, second, third)
	}
}
