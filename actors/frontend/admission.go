package frontend

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/internal/wire"
)

// admission bounds what a loop's sessions have unanswered, and with that the queues and mailboxes behind them.
//
// It has two pools of maxBytes. Sessions queue for the common one. The reserve is for those that have little unanswered,
// so that they need not wait behind heavy ones.
type admission struct {
	pendingRequests int
	pendingBytes    [pools]int
	maxBytes        int
	// waiting sessions get their turns in this order when there is room again.
	waiting ring.Queue[env.Ref]
	// admitting says that the session which asks has just come out of that line.
	admitting bool
	// orphans are what the role still has of connections that have ended. They count in the common pool, or a client could
	// pile up writes by connecting again.
	orphans map[zab.ConnID]orphanedRequests
}

type pool int8

const (
	commonPool pool = iota
	reservePool
	pools
)

type orphanedRequests struct{ count, bytes int }

// admitted tells a session that it is no longer in the line, and may take requests.
type admitted struct{}

func newAdmission(limits *env.Limits, loops int) admission {
	return admission{maxBytes: limits.MemberBytes / loops, orphans: map[zab.ConnID]orphanedRequests{}}
}

func (a *admission) addPending(request *pending) {
	a.pendingRequests++
	a.pendingBytes[request.pool] += request.bytes
}

func (a *admission) removePending(request *pending) {
	a.pendingRequests--
	a.pendingBytes[request.pool] -= request.bytes
}

func (a *admission) totalBytes() int { return a.pendingBytes[commonPool] + a.pendingBytes[reservePool] }

func (a *admission) addOrphans(conn zab.ConnID, requests orphanedRequests) {
	if requests.count > 0 {
		a.orphans[conn] = requests
		a.pendingBytes[commonPool] += requests.bytes
	}
}

func (a *admission) answerOrphans(conn zab.ConnID, results int) {
	left := a.orphans[conn]
	freedBytes := left.bytes
	if left.count > results {
		freedBytes = left.bytes * results / left.count
		a.orphans[conn] = orphanedRequests{left.count - results, left.bytes - freedBytes}
	} else {
		delete(a.orphans, conn)
	}
	a.pendingBytes[commonPool] -= freedBytes
}

// forgetOrphans is for a new role, which has none of the last one's requests.
func (a *admission) forgetOrphans() {
	for conn, left := range a.orphans {
		a.answerOrphans(conn, left.count)
	}
}

func (a *admission) hasRoom(in pool) bool { return a.pendingBytes[in] < a.maxBytes }

// isOpen reports whether a session may take a request without passing one that waits.
func (a *admission) isOpen() bool {
	return a.hasRoom(commonPool) && (a.waiting.Len() == 0 || a.admitting)
}

// admitWaiting lets each session in for the allowance that it would have in the slicer's queue.
func (a *admission) admitWaiting(s *slicer) {
	a.admitting = true
	for a.waiting.Len() > 0 && a.hasRoom(commonPool) {
		s.allowance = s.quantumBytes
		a.waiting.Pop().Send(admitted{})
	}
	a.admitting = false
}

// admit finds the pool for the session's next request. If there is none, the session is told when there is.
func (s *session) admit() (_ pool, isAdmitted bool) {
	a, limits := &s.loop.admission, &s.loop.member.Limits
	if a.isOpen() {
		return commonPool, true
	}
	size, _ := nextFrame(s.client.conn.Unread())
	isSmall := s.pipeline.len() == 0 && size <= limits.SmallRequestBytes
	if isSmall || s.pipeline.bytes+size <= limits.ModestBytes && a.hasRoom(reservePool) {
		return reservePool, true
	}
	if !s.awaitsAdmission {
		s.awaitsAdmission = true
		a.waiting.Push(s.client.session)
	}
	return commonPool, false
}

// nextFrame returns the length that the input announces, or 0 if that has not come yet.
func nextFrame(unread []byte) (size int, isWhole bool) {
	d := wire.NewDecoder(unread)
	size = int(d.Int())
	return size, d.Err() == nil && len(d.Rest()) >= size
}
