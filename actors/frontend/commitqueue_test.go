package frontend

import (
	"slices"
	"testing"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/state/watch"
	"github.com/troupe/troupe/internal/wire"
)

// wokenBy returns the loops that are woken while work runs.
func (f *testFrontend) wokenBy(work func()) (woken []int) {
	for _, l := range f.env.Loops {
		l.Wakes = 0
	}
	work()
	for index, l := range f.env.Loops {
		if l.Wakes > 0 {
			woken = append(woken, index)
		}
	}
	return woken
}

func unwatched(count int) []tree.Change {
	return slices.Repeat([]tree.Change{{Type: wire.NodeCreated, Path: []byte("/other")}}, count)
}

func TestOnlyTheLoopsThatACommitConcernsAreWoken(t *testing.T) {
	const connOfLoop1 = 5<<loopBits + 1
	watched := []tree.Change{{Type: wire.NodeDataChanged, Path: []byte("/watched")}}
	for name, c := range map[string]struct {
		commit func(own wire.SessionID) zab.Commit
		want   []int
	}{
		"a change that nobody watches": {commit: func(wire.SessionID) zab.Commit { return zab.Commit{Changes: unwatched(1)} }},
		"a watched change":             {func(wire.SessionID) zab.Commit { return zab.Commit{Changes: watched} }, []int{0}},
		"a result":                     {func(wire.SessionID) zab.Commit { return zab.Commit{Results: []zab.Result{{Conn: connOfLoop1}}} }, []int{1}},
		"the end of a session":         {func(own wire.SessionID) zab.Commit { return zab.Commit{Closed: []wire.SessionID{own}} }, []int{0}},
		"the end of another session":   {commit: func(own wire.SessionID) zab.Commit { return zab.Commit{Closed: []wire.SessionID{own + 1}} }},
		"a move":                       {func(own wire.SessionID) zab.Commit { return zab.Commit{Moved: []wire.SessionID{own}} }, []int{0}},
		"too much to keep alive":       {func(wire.SessionID) zab.Commit { return zab.Commit{Changes: unwatched(maxSleptThrough)} }, []int{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newTestFrontend(t, 2, nil)
			f.connect().watch("/watched")
			own := f.loops[0].clients.all[0].sessionID
			if got := f.wokenBy(func() { f.publish(c.commit(own)) }); !slices.Equal(got, c.want) {
				t.Errorf("loops %v were woken, want %v", got, c.want)
			}
		})
	}
}

func TestARecursiveWatchWakesItsLoopUntilItIsGone(t *testing.T) {
	f := newTestFrontend(t, 2, nil)
	registry := f.loops[0].registry
	watcher := &client{watcher: registry.watches.NewWatcher(nil)}
	for _, step := range []struct {
		message any
		want    []int
	}{{addWatch{watcher, "/", watch.Recursive}, []int{0}}, {dropWatches{watcher}, nil}} {
		f.env.Loops[0].Turn(func() { registry.self.Send(step.message) })
		if got := f.wokenBy(func() {
			f.commits.Publish([]zab.Commit{{Changes: []tree.Change{{Type: wire.NodeChildrenChanged}}}}, f.role)
		}); !slices.Equal(got, step.want) {
			t.Errorf("after %T, loops %v were woken, want %v", step.message, got, step.want)
		}
	}
}

func TestALoopWakesForAChangeThatCameWhileItSetItsFirstWatch(t *testing.T) {
	f := newTestFrontend(t, 2, nil)
	woken := f.wokenBy(func() {
		f.env.Loops[0].Turn(func() {
			f.commits.Publish([]zab.Commit{{Changes: unwatched(1)}}, f.role)
			registry := f.loops[0].registry
			registry.self.Send(addWatch{&client{watcher: registry.watches.NewWatcher(nil)}, "/watched", watch.Data})
		})
	})
	if !slices.Equal(woken, []int{0}) {
		t.Errorf("loops %v were woken, want the first", woken)
	}
}

func TestALoopThatSleptReadsTheQueueBeforeItAnswers(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	c := f.connect()
	if woken := f.wokenBy(func() { f.advanceTo(5) }); woken != nil {
		t.Fatal("the loop has not slept")
	}
	c.read()
	if zxid := c.requireFrames(1)[0]; zxid != 5 {
		t.Errorf("the read saw %v", zxid)
	}
}
