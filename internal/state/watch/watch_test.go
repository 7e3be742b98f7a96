package watch

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

func ignore[W any](W) {}

func fire[W any](table *Table[W], zxid wire.Zxid, event wire.EventType, path string) (visited int) {
	return table.Fire(&tree.Change{Zxid: zxid, Type: event, Path: []byte(path)}).Visited
}

func readAll[W any](w *Watcher[W]) (zxids []wire.Zxid) {
	for w.HasEvents() {
		zxids = append(zxids, w.Read().Zxid)
	}
	return zxids
}

func TestEachWatcherHearsOnceAndOneShotsAreUsedUp(t *testing.T) {
	table := NewTable(ignore[string])
	watchers := map[string]*Watcher[string]{}
	for _, name := range []string{"all", "data", "child", "above", "beside"} {
		watchers[name] = table.NewWatcher(name)
	}
	table.Add(watchers["all"], "/a/b", Any)
	table.Add(watchers["all"], "/", Recursive)
	table.Add(watchers["data"], "/a/b", Data)
	table.Add(watchers["child"], "/a/b", Child)
	table.Add(watchers["above"], "/a", Recursive|Persistent)
	table.Add(watchers["beside"], "/a", Persistent|Data)
	for i, event := range []wire.EventType{wire.NodeDataChanged, wire.NodeDeleted, wire.NodeCreated, wire.NodeChildrenChanged} {
		fire(table, wire.Zxid(i+1), event, "/a/b")
	}
	for name, want := range map[string][]wire.Zxid{"all": {1, 2, 3, 4}, "data": {1}, "child": {2}, "above": {1, 2, 3}, "beside": nil} {
		if got := readAll(watchers[name]); !slices.Equal(got, want) {
			t.Errorf("%s has heard %v, want %v", name, got, want)
		}
		table.Forget(watchers[name])
	}
	table.Sweep(math.MaxInt)
	if len(table.byPath[Recursive.index()])+len(table.lists)+len(table.feeds)+len(table.recursiveLengths) != 0 {
		t.Errorf("an empty table holds %+v", table)
	}
}

// crowd returns watchers of /w that have not read the events 1 to count.
func crowd(size, count int) (*Table[int], []*Watcher[int]) {
	table := NewTable(ignore[int])
	watchers := make([]*Watcher[int], size)
	for i := range watchers {
		watchers[i] = table.NewWatcher(i)
		table.Add(watchers[i], "/w", Recursive)
	}
	for zxid := range wire.Zxid(count) {
		fire(table, zxid+1, wire.NodeCreated, "/w/n")
	}
	return table, watchers
}

func TestACrowdThatIsBehindCostsNoMoreThanOneWatcher(t *testing.T) {
	alone, _ := crowd(1, 100)
	table, watchers := crowd(1000, 100)
	held := table.UnreadBytes()
	if held != alone.UnreadBytes() || held != watchers[0].UnreadBytes() || held == 0 {
		t.Errorf("a crowd holds %d bytes, one of it %d, and a lone watcher %d", held, watchers[0].UnreadBytes(), alone.UnreadBytes())
	}
	if visited := fire(table, 101, wire.NodeCreated, "/w/n"); visited != 0 {
		t.Errorf("another event has visited %d watchers", visited)
	}
	for _, w := range watchers[1:] {
		readAll(w)
	}
	if lags, visits := table.Lags(1, held/2); len(lags) != 0 || visits > 2 || table.UnreadBytes() < held {
		t.Errorf("with one watcher behind, the table holds %d bytes, and %d visits find the lags %+v", table.UnreadBytes(), visits, lags)
	}
	table.Forget(watchers[0])
	if table.UnreadBytes() != 0 || table.MayLag(0) {
		t.Errorf("without it, the table holds %d bytes", table.UnreadBytes())
	}
}

func TestTheLargestTransactionIsExemptUntilItIsRead(t *testing.T) {
	table, watchers := crowd(1, 0)
	for range 1000 {
		fire(table, 1, wire.NodeDeleted, "/w/n")
	}
	if table.UnreadBytes() != 0 || watchers[0].UnreadBytes() != 0 {
		t.Errorf("one transaction counts as %d bytes", table.UnreadBytes())
	}
	other := table.NewWatcher(1)
	table.Add(other, "/other", Recursive)
	fire(table, 2, wire.NodeCreated, "/other/n")
	held := table.UnreadBytes()
	if held == 0 || other.UnreadBytes() != held {
		t.Errorf("another watcher's event counts as %d bytes, and as %d for that watcher", held, other.UnreadBytes())
	}
	readAll(watchers[0])
	if table.UnreadBytes() != held {
		t.Error("the exemption has outlasted its events")
	}
}

func TestWatchersAreBehindByTheSumOfTheirPaths(t *testing.T) {
	table, watchers := crowd(3, 1)
	for i := range 100 {
		path := strings.Repeat("/p", i+1)
		for _, w := range watchers {
			table.Add(w, path, Persistent)
		}
		fire(table, wire.Zxid(i+2), wire.NodeDataChanged, path)
	}
	if lags, _ := table.Lags(3, table.UnreadBytes()/2); len(lags) != 101 || len(lags[0].Path) != 200 {
		t.Errorf("%d paths lag", len(lags))
	}
}

func TestAWalkMissesNoWatchThatStays(t *testing.T) {
	table := NewTable(ignore[int])
	staying, leaving := table.NewWatcher(1), table.NewWatcher(2)
	for i := range 100 {
		table.Add(leaving, strings.Repeat("l", i), Data)
		table.Add(staying, strings.Repeat("s", i+1), Data)
	}
	table.Forget(leaving)
	seen := map[string]bool{}
	var walk Walk
	for !table.Step(&walk, 3, func(_ int, path string, _ Kinds) { seen[path] = true }) {
		table.Sweep(5)
	}
	if len(seen) != 100 {
		t.Errorf("the walk has seen %d paths", len(seen))
	}
}

// model is a table as plain sets and lists.
type model struct {
	watches map[modelWatch]bool
	unread  [5][]wire.Zxid
}

type modelWatch struct {
	name int
	path string
	kind Kinds
}

// fire returns the watchers that had nothing to read.
func (m *model) fire(zxid wire.Zxid, event wire.EventType, path string) (woken []int) {
	fired := map[int]bool{}
	maps.DeleteFunc(m.watches, func(w modelWatch, _ bool) bool {
		above := w.kind == Recursive && (w.path == "/" || strings.HasPrefix(path, w.path+"/"))
		if w.kind&firedBy(event) == 0 || w.path != path && !above {
			return false
		}
		fired[w.name] = true
		return w.kind&oneShot != 0
	})
	for _, name := range slices.Sorted(maps.Keys(fired)) {
		if len(m.unread[name]) == 0 {
			woken = append(woken, name)
		}
		m.unread[name] = append(m.unread[name], zxid)
	}
	return woken
}

func (m *model) requireSame(t *testing.T, table *Table[int], watchers []*Watcher[int]) {
	held := map[modelWatch]bool{}
	table.Step(&Walk{}, math.MaxInt, func(name int, path string, kind Kinds) { held[modelWatch{name, path, kind}] = true })
	count := table.Count(Data) + table.Count(Child) + table.Count(Persistent) + table.Count(Recursive)
	if !maps.Equal(held, m.watches) || count != len(m.watches) {
		t.Fatalf("the table counts %d and holds %v, want %v", count, held, m.watches)
	}
	if !slices.ContainsFunc(watchers, (*Watcher[int]).HasEvents) && table.unread.total+len(table.feeds) != 0 {
		t.Fatalf("all is read, and %d feeds hold %d bytes", len(table.feeds), table.unread.total)
	}
}

func TestTheTableAgreesWithAModel(t *testing.T) {
	paths := []string{"/", "/a", "/b", "/a/a", "/a/b", "/a/b/c", "/abc"}
	events := []wire.EventType{wire.NodeCreated, wire.NodeDeleted, wire.NodeDataChanged, wire.NodeChildrenChanged}
	random, m := rand.New(rand.NewPCG(1, 0)), model{watches: map[modelWatch]bool{}}
	var woken []int
	table := NewTable(func(name int) { woken = append(woken, name) })
	var watchers []*Watcher[int]
	for name := range m.unread {
		watchers = append(watchers, table.NewWatcher(name))
	}
	for step := range wire.Zxid(30000) {
		name, path, kinds := random.IntN(len(watchers)), paths[random.IntN(len(paths))], Kinds(1+random.IntN(int(Any)))
		w, before := watchers[name], len(m.watches)
		switch roll := random.IntN(32); {
		case roll < 8:
			table.Add(w, path, kinds)
			for kind := range kinds.each() {
				m.watches[modelWatch{name, path, kind}] = true
			}
		case roll < 13:
			maps.DeleteFunc(m.watches, func(w modelWatch, _ bool) bool { return w.name == name && w.path == path && w.kind&kinds != 0 })
			if table.Has(w, path, kinds) != (len(m.watches) < before) {
				t.Fatalf("step %d: Has is wrong", step)
			}
			table.Remove(w, path, kinds)
		case roll < 14:
			table.Forget(w)
			watchers[name], m.unread[name] = table.NewWatcher(name), nil
			maps.DeleteFunc(m.watches, func(w modelWatch, _ bool) bool { return w.name == name })
		case roll < 16:
			table.Sweep(3)
		case roll < 26:
			var got []wire.Zxid
			through := step - wire.Zxid(random.IntN(20))
			for w.HasEventThrough(through) {
				got = append(got, w.Read().Zxid)
			}
			due, _ := slices.BinarySearch(m.unread[name], through+1)
			if !slices.Equal(got, m.unread[name][:due]) {
				t.Fatalf("step %d: read %v through %v, of %v", step, got, through, m.unread[name])
			}
			m.unread[name] = m.unread[name][due:]
		default:
			event := events[random.IntN(len(events))]
			woken = nil
			fire(table, step, event, path)
			slices.Sort(woken)
			if want := m.fire(step, event, path); !slices.Equal(woken, want) {
				t.Fatalf("step %d: woke %v, want %v", step, woken, want)
			}
		}
		m.requireSame(t, table, watchers)
	}
}
