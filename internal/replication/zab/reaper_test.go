package zab

import (
	"fmt"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// reapedTree is a tree under a reaper whose ticks are 100 ms apart.
type reapedTree struct {
	t      *testing.T
	draft  *tree.Draft
	reaper reaper
	now    Now
}

func newReapedTree(t *testing.T, interval time.Duration, maxPerMinute int) *reapedTree {
	settings := Reaping{Interval: interval, MaxPerMinute: maxPerMinute, MaxNeverUsed: time.Millisecond}
	r := &reapedTree{t: t, draft: tree.New().Edit(), reaper: newReaper(settings, 0)}
	r.write(wire.OpCreateSession, wire.AppendInt(nil, 30_000))
	return r
}

func (r *reapedTree) write(op wire.Op, body []byte) {
	request := tree.Request{TxnHeader: wire.TxnHeader{Session: 1, Zxid: r.draft.Zxid() + 1, Time: r.now.Wall}, Op: op, Body: body}
	r.draft.Prepare(nil, &request, &tree.Rules{MaxTxnBytes: 1 << 20, ExtendedTypes: true}, new(tree.Outcome))
}

func (r *reapedTree) create(op wire.Op, path string, mode wire.CreateMode, rest []byte) {
	body := append(wire.AppendString(wire.AppendString(nil, path), ""), wire.OpenACLs...)
	r.write(op, append(wire.AppendInt(body, mode), rest...))
	if !r.has(path) {
		r.t.Fatalf("%s was not created", path)
	}
}

func (r *reapedTree) createTTL(path string, ttl wire.Millis) {
	r.create(wire.OpCreateTTL, path, wire.TTL, wire.AppendLong(nil, ttl))
}

func (r *reapedTree) has(path string) bool { return r.draft.Get([]byte(path), new(tree.Node)) }

func (r *reapedTree) tick() (deleted int) {
	r.now.Elapsed += 100 * time.Millisecond
	r.now.Wall += 100
	due := r.reaper.due(r.now, &r.draft.View)
	for _, path := range due {
		r.write(wire.OpDeleteContainer, path)
	}
	return len(due)
}

func TestANodeIsReapedThoughOthersBecomeDueFasterThanTheRate(t *testing.T) {
	r := newReapedTree(t, time.Second, 600)
	r.createTTL("/ttl", 1)
	for i := range 100 {
		r.create(wire.OpCreateContainer, fmt.Sprintf("/lock-%03d-a", i), wire.Container, nil)
		r.create(wire.OpCreateContainer, fmt.Sprintf("/lock-%03d-b", i), wire.Container, nil)
		r.tick()
	}
	if r.has("/ttl") {
		t.Error("the TTL node is still there after 10 s")
	}
}

func TestReapingKeepsItsRateAtAnyInterval(t *testing.T) {
	for _, interval := range []time.Duration{time.Millisecond, 50 * time.Millisecond, 250 * time.Millisecond, 5 * time.Second} {
		for _, perMinute := range []int{30, 10_000} {
			r := newReapedTree(t, interval, perMinute)
			for i := range 2000 {
				r.createTTL(fmt.Sprint("/ttl-", i), 1)
			}
			deleted := 0
			for range 60 {
				deleted += r.tick()
			}
			if wanted := perMinute / 10; deleted > wanted || deleted < wanted-1 {
				t.Errorf("every %v at %d a minute: %d are deleted in 6 s", interval, perMinute, deleted)
			}
		}
	}
}

func TestASearchOfManyNodesIsSpreadOverTicks(t *testing.T) {
	r := newReapedTree(t, time.Millisecond, 10_000)
	for i := range 2 * sweptPerTick {
		r.createTTL(fmt.Sprintf("/a%05d", i), 1000)
	}
	r.now.Wall = -1000
	r.createTTL("/z", 1000)
	r.now.Wall = 0
	if got := fmt.Sprint(r.tick(), r.tick(), r.tick()); got != "0 0 1" || r.has("/z") {
		t.Errorf("the ticks have deleted %s", got)
	}
}
