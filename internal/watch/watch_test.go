package watch

import (
	"slices"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func TestEachWatcherHearsOnceAndOneShotsAreUsedUp(t *testing.T) {
	var table Table[string]
	table.Add("all", "/a/b", Any)
	table.Add("all", "/", Recursive)
	table.Add("data", "/a/b", Data)
	table.Add("child", "/a/b", Child)
	table.Add("above", "/a", Recursive|Persistent)
	table.Add("beside", "/a", Persistent|Data)
	for _, step := range []struct {
		event wire.EventType
		want  []string
	}{
		{wire.NodeDataChanged, []string{"above", "all", "data"}},
		{wire.NodeDeleted, []string{"above", "all", "child"}},
		{wire.NodeCreated, []string{"above", "all"}},
		{wire.NodeChildrenChanged, []string{"all"}},
	} {
		var told []string
		table.Fire(step.event, []byte("/a/b"), func(watcher string) { told = append(told, watcher) })
		if slices.Sort(told); !slices.Equal(told, step.want) {
			t.Errorf("event %d reached %v, want %v", step.event, told, step.want)
		}
	}
	for _, watcher := range []string{"all", "data", "child", "above", "beside"} {
		table.Forget(watcher)
	}
	if len(table.byPath)+len(table.byWatcher)+table.recursive != 0 {
		t.Errorf("an empty table holds %+v", table)
	}
}
