package role

import (
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe/actors/internal/envtest"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

func newTestQueue(t *testing.T) *writeQueue {
	member, _ := envtest.NewMember(t, configs.Default())
	return newWriteQueue(member)
}

func writes(session wire.SessionID, count int, path string, dataBytes int) []zab.Request {
	body := wire.AppendInt(wire.AppendBuffer(wire.AppendString(nil, path), make([]byte, dataBytes)), wire.AnyVersion)
	return slices.Repeat([]zab.Request{{Conn: zab.ConnID(session), Session: session, Op: wire.OpSetData, Body: body}}, count)
}

func (q *writeQueue) answerOne() []zab.Request {
	q.answered([]zab.Commit{{Results: []zab.Result{{Conn: 1}}}})
	return q.release()
}

func TestALoneWriteWaitsOnlyForTheWindow(t *testing.T) {
	const lone = 100
	q := newTestQueue(t)
	inFlight := 0
	for session := range wire.SessionID(8) {
		inFlight += len(q.add(writes(session+1, 8, "/big", 1_000_000)))
	}
	if inFlight > 3 {
		t.Errorf("%d large writes are passed on at once", inFlight)
	}
	// Wherever the others are in their round, it is passed on at once or behind one of them.
	for range 20 {
		released := q.add(writes(lone, 1, "/small", 1000))
		if len(released) == 0 {
			released = q.answerOne()
		}
		if !slices.ContainsFunc(released, func(r zab.Request) bool { return r.Session == lone }) {
			t.Fatal("the lone write still waits")
		}
		q.answerOne()
		q.answerOne()
	}
}

func TestSessionsGetEqualSharesOfBytes(t *testing.T) {
	q := newTestQueue(t)
	q.add(writes(1, 100, "/n", 1_000_000))
	q.add(writes(2, 1000, "/n", 100_000))
	counts := map[wire.SessionID]int{}
	for counts[1] < 20 {
		for _, request := range q.answerOne() {
			counts[request.Session]++
		}
	}
	if counts[2] < 180 || counts[2] > 220 {
		t.Errorf("beside 20 writes of 1 MB there were %d of 100 KB", counts[2])
	}
}

func TestOnlyWritesToASlowedPathAreSlowedAndOnlyForAWhile(t *testing.T) {
	q := newTestQueue(t)
	period := q.member.TickPeriod
	q.slow(0, []zab.SlowedPath{{Path: "/w", IsRecursive: true}})
	for path, want := range map[string]int{"/w": 0, "/w/below": 0, "/wide": 100, "/": 100} {
		if got := len(q.add(writes(wire.SessionID(len(path)), 100, path, 0))); got != want {
			t.Errorf("%d writes to %s are passed on, want %d", got, path, want)
		}
	}
	perTick := int(100 * period / time.Second)
	if got := len(q.tick(period)); got != perTick {
		t.Errorf("a tick passes on %d, want %d", got, perTick)
	}
	if got := len(q.tick(3 * period)); got != 200-perTick {
		t.Errorf("once the word has lapsed, %d are passed on", got)
	}
}

func TestAWatchThatIsNotRecursiveSlowsOnlyWhatFiresIt(t *testing.T) {
	var slowed slowedPaths
	slowed.add([]zab.SlowedPath{{Path: "/w"}}, time.Hour)
	for _, test := range []struct {
		op   wire.Op
		path string
		want bool
	}{
		{wire.OpSetData, "/w", true}, {wire.OpCreate, "/w/child", true}, {wire.OpDelete, "/w/child", true},
		{wire.OpSetData, "/w/child", false}, {wire.OpCreate, "/w/child/below", false}, {wire.OpSetACL, "/w", false}, {wire.OpCreate, "w", false},
	} {
		if got := slowed.areFiredBy(wire.Write{Op: test.op, Path: []byte(test.path)}); got != test.want {
			t.Errorf("op %d on %s is slowed: %t", test.op, test.path, got)
		}
	}
}

func TestEachOfManySlowedSessionsIsServedWithinASecond(t *testing.T) {
	const sessions = 1000
	for _, each := range []int{1, 10} {
		q := newTestQueue(t)
		q.slow(time.Hour, []zab.SlowedPath{{Path: "/", IsRecursive: true}})
		for session := range wire.SessionID(sessions) {
			q.add(writes(session+1, each, "/n", 0))
		}
		served := map[wire.SessionID]bool{}
		for now := time.Duration(0); now < time.Second; now += q.member.TickPeriod {
			q.slow(now-time.Second, []zab.SlowedPath{{Path: "/lapses"}})
			for _, request := range q.tick(now) {
				served[request.Session] = true
			}
		}
		if len(served) != sessions {
			t.Errorf("with %d writes each, %d sessions were served", each, len(served))
		}
	}
}

func TestSlowedWritesKeepToTheWindowAndTheirRate(t *testing.T) {
	q := newTestQueue(t)
	q.slow(time.Hour, []zab.SlowedPath{{Path: "/w", IsRecursive: true}})
	q.add(writes(1, 100, "/w", 1_000_000))
	if got := len(q.tick(0)); got != 3 {
		t.Errorf("a tick passes on %d writes of 1 MB", got)
	}
	for session := range wire.SessionID(5000) {
		q.add(writes(session+2, 1, "/other", 1_000_000))
	}
	if got, want := q.slowedPerTick(), int(100*q.member.TickPeriod/time.Second); got != want {
		t.Errorf("beside a crowd that is not slowed, the rate is %d a tick, want %d", got, want)
	}
}

func TestAResumeComesBehindItsSessionsSlowedWritesWithoutWaitingForTheirTurns(t *testing.T) {
	q := newTestQueue(t)
	q.slow(time.Hour, []zab.SlowedPath{{Path: "/w", IsRecursive: true}})
	q.add(writes(1, 100, "/w", 0))
	released := q.add([]zab.Request{{Conn: 2, Session: 1, Op: zab.OpResume}})
	released = append(released, q.tick(0)...)
	if len(released) != 101 || released[100].Op != zab.OpResume {
		t.Errorf("%d requests are passed on", len(released))
	}
}
