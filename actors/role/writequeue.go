package role

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/internal/wire"
)

// writeQueue decides when the requests of this member's clients go to the core. From there on their order is fixed,
// so only a window of them is passed on at once. The rest wait here, where a light session can pass a heavy one.
//
// The requests of one session keep their order, across its connections too. The loops' admission bounds them all.
type writeQueue struct {
	member *env.Member
	log    *report.SlowdownLog
	window window

	// Each of these is either in due or in slowed.
	bySession map[wire.SessionID]*sessionWrites
	due       dueHeap
	slowed    ring.Queue[*sessionWrites]
	// mostSlowed is the most sessions that slowed has had at a tick, since it was last empty at one.
	mostSlowed int
	// clock is the virtual time: the cost that a session would have had by now if all that wait had equal shares.
	clock       int64
	slowedPaths slowedPaths
}

// sessionWrites is the waiting requests of one session.
type sessionWrites struct {
	id       wire.SessionID
	requests ring.Queue[zab.Request]
	// finish is the virtual finish time of the first request, as in weighted fair queueing.
	finish int64
	// isUrgent says that the client waits to resume or close the session, which would expire behind slowed writes.
	isUrgent bool
	// permits is how many slowed requests it may still pass on.
	permits int
	// counted has the reasons for which its wait has been counted.
	counted [report.Slowdowns]bool
}

func newWriteQueue(member *env.Member) *writeQueue {
	return &writeQueue{member: member, log: report.NewSlowdownLog(member.Log), bySession: map[wire.SessionID]*sessionWrites{}}
}

// costOf counts a request as its bytes plus a fixed overhead.
func costOf(request *zab.Request) int {
	const fixedBytes = 128
	return fixedBytes + len(request.Body) + len(request.Caller) + costOfRecursiveDeletes(request)
}

// costOfRecursiveDeletes is the size of a plain multi that would keep the leader about as busy as the request can. A multi
// that fails after such a delete has done all the work and left the subtree, so a client can repeat it at once.
func costOfRecursiveDeletes(request *zab.Request) int {
	const (
		// Even a few nodes can fill a transaction, if their paths are long.
		longPathsBytes = 256 << 10
		nodeBytes      = 32
		// The window has room for just one such request, and for other writes beside it.
		mostBytes = 2 << 20
	)
	nodes := request.NodesToRemove
	if nodes == 0 {
		return 0
	}
	return int(min(longPathsBytes+nodes*nodeBytes, mostBytes))
}

func totalCostOf(requests []zab.Request) (sum int) {
	for i := range requests {
		sum += costOf(&requests[i])
	}
	return sum
}

// add takes a loop's requests, and returns those that go to the core now.
func (q *writeQueue) add(requests []zab.Request) []zab.Request {
	cost := totalCostOf(requests)
	if len(q.bySession) == 0 && q.slowedPaths.isEmpty() && q.window.cost+cost <= q.member.Limits.WindowBytes {
		q.window.add(len(requests), cost)
		return requests
	}
	for i := range requests {
		q.enqueue(&requests[i])
	}
	released := q.release()
	for i := range requests {
		if writes := q.bySession[requests[i].Session]; writes != nil && !writes.counted[report.WatchersBehind] {
			q.count(writes, report.FairShare)
		}
	}
	return released
}

func (q *writeQueue) enqueue(request *zab.Request) {
	writes := q.bySession[request.Session]
	if writes == nil {
		writes = &sessionWrites{id: request.Session}
		q.bySession[writes.id] = writes
		defer q.makeDue(writes, q.clock)
	}
	writes.requests.Push(*request)
	writes.isUrgent = writes.isUrgent || request.Op == zab.OpResume || request.Op == wire.OpCloseSession
}

func (q *writeQueue) makeDue(writes *sessionWrites, start int64) {
	writes.finish = start + int64(costOf(writes.requests.At(0)))
	heap.Push(&q.due, writes)
}

func (q *writeQueue) count(writes *sessionWrites, reason report.Slowdown) {
	if writes.counted[reason] {
		return
	}
	writes.counted[reason] = true
	q.member.Observer.Slowed(reason)
	q.log.Write(reason, func(line *zerolog.Event) { line.Stringer("session", writes.id) })
}

// mayRelease lets no request overfill the window, so a small one mostly fits beside the large ones. An empty window takes any.
func (q *writeQueue) mayRelease() bool {
	return len(q.due) > 0 && (q.window.cost == 0 || q.window.cost+costOf(q.due[0].requests.At(0)) <= q.member.Limits.WindowBytes)
}

// release returns the requests that the window has room for.
func (q *writeQueue) release() (released []zab.Request) {
	for q.mayRelease() {
		writes := heap.Pop(&q.due).(*sessionWrites)
		if q.isSlowed(writes) {
			if writes.permits == 0 {
				q.count(writes, report.WatchersBehind)
				q.slowed.Push(writes)
				continue
			}
			writes.permits--
		}
		q.clock += int64(costOf(writes.requests.At(0)) / (len(q.due) + 1))
		released = q.releaseFirst(released, writes)
		if writes.requests.Len() > 0 {
			q.makeDue(writes, max(writes.finish, q.clock))
		}
	}
	return released
}

func (q *writeQueue) isSlowed(writes *sessionWrites) bool {
	return !writes.isUrgent && q.slowedPaths.concern(writes.requests.At(0))
}

func (q *writeQueue) releaseFirst(released []zab.Request, writes *sessionWrites) []zab.Request {
	request := writes.requests.Pop()
	q.window.add(1, costOf(&request))
	if writes.requests.Len() == 0 {
		delete(q.bySession, writes.id)
	}
	return append(released, request)
}

// answered makes room in the window for each request that has a result.
func (q *writeQueue) answered(commits []zab.Commit) {
	count := 0
	for i := range commits {
		for _, result := range commits[i].Results {
			if result.Conn != zab.NoConn {
				count++
			}
		}
	}
	q.window.remove(count)
}

// slow holds back the writes to these paths, until a few ticks have passed without another call.
func (q *writeQueue) slow(now time.Duration, paths []zab.SlowedPath) {
	q.slowedPaths.add(paths, now+q.member.TickPeriod*5/2)
}

// tick returns the slowed requests whose turn has come.
func (q *writeQueue) tick(now time.Duration) (released []zab.Request) {
	someExpired := q.slowedPaths.expire(now)
	for range q.slowed.Len() {
		if writes := q.slowed.Pop(); someExpired && !q.isSlowed(writes) || writes.isUrgent {
			q.makeDue(writes, q.clock)
		} else {
			q.slowed.Push(writes)
		}
	}
	released = q.release()
	q.mostSlowed = max(q.mostSlowed, q.slowed.Len())
	if q.slowed.Len() == 0 {
		q.mostSlowed = 0
	}
	permits := q.slowedPerTick()
	for sessions := min(permits, q.slowed.Len()); sessions > 0; sessions-- {
		writes := q.slowed.Pop()
		writes.permits = min(permits/sessions, writes.requests.Len())
		permits -= writes.permits
		q.makeDue(writes, q.clock)
	}
	return append(released, q.release()...)
}

// slowedPerTick also gives each session a reply well before its client would take the member for dead.
func (q *writeQueue) slowedPerTick() int {
	leastSession, _ := q.member.Config.SessionTimeouts()
	perSecond := max(float64(q.member.Limits.SlowedWritesPerSecond), float64(q.mostSlowed)/(leastSession/4).Seconds())
	return max(1, int(perSecond*q.member.TickPeriod.Seconds()))
}

// dueHeap has the session with the earliest finish first.
type dueHeap []*sessionWrites

func (h *dueHeap) Len() int { return len(*h) }

func (h *dueHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(cmp.Compare(a.finish, b.finish), cmp.Compare(a.id, b.id)) < 0
}

func (h *dueHeap) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }

func (h *dueHeap) Push(writes any) { *h = append(*h, writes.(*sessionWrites)) }

func (h *dueHeap) Pop() any {
	last := len(*h) - 1
	writes := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return writes
}
