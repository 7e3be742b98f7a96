package frontend

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

func smallBudget(l *env.Limits) {
	l.MemoryBytes, l.LightBytes, l.ModestBytes, l.SmallRequestBytes = 100_000, 1000, 1000, 100
	l.Output.UnsentBytes, l.ShortOutput.UnsentBytes = 1, 1
}

// createEach commits a transaction with an event of about 1 KB for each count.
func (f *testFrontend) createEach(under string, count int) {
	for range count {
		f.create(under + "/" + strings.Repeat("n", 900))
	}
}

func requireOpen(t *testing.T, clients ...*testClient) {
	t.Helper()
	for i, c := range clients {
		if c.Closing() {
			t.Fatalf("client %d is closed by: %v", i, c.Cause)
		}
	}
}

func TestTheMembersHeaviestConnectionPaysFirst(t *testing.T) {
	f := newTestFrontend(t, 2, smallBudget)
	lighter, idle := f.connectTo(0).watchBelow("/light"), f.connectTo(0)
	heavy := f.connectTo(1).watchBelow("/heavy")
	lighter.SetFull(true)
	heavy.SetFull(true)
	f.createEach("/light", 20)
	f.createEach("/heavy", 60)
	f.tick(5)
	requireOpen(t, lighter, heavy)

	f.createEach("/heavy", 30)
	f.tick(5)
	if !errors.Is(heavy.Cause, errSlowClient) {
		t.Errorf("the heaviest connection is closed by: %v", heavy.Cause)
	}
	requireOpen(t, lighter, idle)
}

func TestWatchersThatShareTheirEventsAreShedUntilThoseAreFreed(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	reader := f.watchAll()
	var deaf []*testClient
	for range 100 {
		deaf = append(deaf, f.watchAll())
		deaf[len(deaf)-1].SetFull(true)
	}
	f.createEach("", 110)
	countClosed := func() int {
		return len(slices.DeleteFunc(slices.Clone(deaf), func(c *testClient) bool { return !c.Closing() }))
	}
	f.tick(3)
	if closed := countClosed(); closed == 0 || closed > 10 {
		t.Errorf("%d are closed at first", closed)
	}
	f.tick(6)
	if closed := countClosed(); closed != len(deaf) || f.clientBytes.Load() > 1000 {
		t.Errorf("%d are closed in the end, and %d bytes are held", closed, f.clientBytes.Load())
	}
	requireOpen(t, reader)
}

func TestOneTransactionMayFireAnyNumberOfWatches(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	oneShots, recursive := f.connect(), f.watchAll()
	var paths []string
	for i := range 3000 {
		paths = append(paths, fmt.Sprint("/watched", i))
		oneShots.watch(paths[i])
	}
	oneShots.SetOutput(nil)
	oneShots.SetFull(true)
	recursive.SetFull(true)
	f.create(paths...)
	f.tick(5)
	for _, c := range []*testClient{oneShots, recursive} {
		c.SetFull(false)
		c.requireFrames(slices.Repeat([]wire.Xid{eventXid}, len(paths))...)
	}
}

const (
	oldNodes     = 200
	oldNodeBytes = 1000
)

// pinView leaves a read of a new client waiting with the present view.
func (f *testFrontend) pinView(loop int) *testClient {
	c := f.connectTo(loop)
	c.write(0)
	c.read()
	c.SetFull(true)
	f.succeed(f.requireSubmitted(c)...)
	return c
}

// rewrite replaces the data of nodes that addNodes has made, and lets the loops react.
func (f *testFrontend) rewrite(from, to int) {
	draft := f.view.Edit()
	for i := from; i < to; i++ {
		f.prepare(draft, wire.OpSetData, wire.AppendInt(nodeAndData(i, make([]byte, oldNodeBytes)), wire.AnyVersion))
	}
	draft.SetZxid(f.view.Zxid() + 1)
	f.view = draft.Freeze()
	f.publish(zab.Commit{})
	f.tick(5)
}

func TestOldViewsCountOnceHoweverManyLoopsShareThem(t *testing.T) {
	const loops = 8
	f := newTestFrontend(t, loops, smallBudget)
	f.addNodes(oldNodes, make([]byte, oldNodeBytes))
	var readers []*testClient
	for loop := range loops {
		readers = append(readers, f.pinView(loops-1-loop))
		f.rewrite(5*loop, 5*loop+5)
	}
	requireOpen(t, readers...)
	if held := int(f.clientBytes.Load()); held < 5*loops*oldNodeBytes {
		t.Errorf("only %d bytes count", held)
	}
}

func TestTheOldViewsOfAllLoopsAddUp(t *testing.T) {
	const loops = 4
	f := newTestFrontend(t, loops, smallBudget)
	f.addNodes(oldNodes, make([]byte, oldNodeBytes))
	var readers []*testClient
	for loop := range loops {
		readers = append(readers, f.pinView(loops-1-loop))
		f.rewrite(0, 30)
	}
	if !errors.Is(readers[0].Cause, errSlowClient) {
		t.Errorf("the oldest reader is closed by: %v", readers[0].Cause)
	}
	requireOpen(t, readers[loops-1])
}

func TestTheOldViewOfAWaitingReadCounts(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	f.addNodes(oldNodes, make([]byte, oldNodeBytes))
	c := f.pinView(0)
	for range 20 {
		f.rewrite(0, oldNodes/10) // What was written since does not count.
	}
	requireOpen(t, c)
	f.rewrite(0, oldNodes)
	if !errors.Is(c.Cause, errSlowClient) || f.clientBytes.Load() > 1000 {
		t.Errorf("the connection is closed by: %v, and %d bytes are held", c.Cause, f.clientBytes.Load())
	}
}

func TestSharedOutputIsCheapOnlyWhereACopyOfItCannotMatter(t *testing.T) {
	const sliceBytes, sharedBytes = 1 << 20, 64 << 10
	for _, c := range []struct {
		name                   string
		budgetBytes, usedBytes int
		isDiscounted           bool
	}{
		{"a large budget that is hardly used", 256 * sliceBytes, sliceBytes, true},
		{"a large budget of which half is used", 256 * sliceBytes, 128 * sliceBytes, false},
		{"a budget of a few slices", 16 * sliceBytes, 0, false},
	} {
		account := memoryAccount{limits: &env.Limits{MemoryBytes: c.budgetBytes, SliceBytes: sliceBytes}, usedBytes: c.usedBytes}
		if charged := account.chargeForShared(sharedBytes); (charged < sharedBytes) != c.isDiscounted || charged == 0 {
			t.Errorf("%s: %d of %d bytes are charged", c.name, charged, sharedBytes)
		}
	}
}
