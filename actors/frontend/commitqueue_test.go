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
	for name, c := range map[string]struct {
		commit   zab.Commit
		watching bool
		want     []int
	}{
		"a change that nobody watches": {commit: zab.Commit{Changes: unwatched(1)}},
		"a result":                     {commit: zab.Commit{Changes: unwatched(1), Results: []zab.Result{{Conn: connOfLoop1}}}, want: []int{1}},
		"a change beside a watch":      {commit: zab.Commit{Changes: unwatched(1)}, watching: true, want: []int{0}},
		"the end of a session":         {commit: zab.Commit{Closed: []wire.SessionID{1}}, want: []int{0, 1}},
		"a move":                       {commit: zab.Commit{Moved: []wire.SessionID{1}}, want: []int{0, 1}},
		"too much to keep alive":       {commit: zab.Commit{Changes: unwatched(maxSleptThrough)}, want: []int{0, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newTestFrontend(t, 2, nil)
			if c.watching {
				f.connect().watch("/watched")
			}
			if got := f.wokenBy(func() { f.publish(c.commit) }); !slices.Equal(got, c.want) {
				t.Errorf("loops %v were woken, want %v", got, c.want)
			}
		})
	}
}

func TestALoopWakesForAChangeThatCameWhileItSetItsFirstWatch(t *testing.T) {
	f := newTestFrontend(t, 2, nil)
	woken := f.wokenBy(func() {
		f.env.Loops[0].Turn(func() {
			f.commits.Publish([]zab.Commit{{Changes: unwatched(1)}})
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
