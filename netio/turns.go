package netio

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// rank says how urgent a client's TLS handshake is. Whether the client resumes a session is encrypted, so a rank
// rests on what can be known before.
type rank int

const (
	// rankBegun is for a handshake that we have answered. If its client gave up, that work would be lost.
	rankBegun rank = iota
	// rankReturning is for an address that has just lost a connection.
	rankReturning
	rankNew
	ranks
)

const (
	// oldestEvery is how often a turn goes to the longest waiter, whatever its rank, so that nobody starves.
	oldestEvery = 8
	// hangUpCheckInterval is how long a client that has left the queue may still hold its descriptor, and its place
	// under maxClientCnxns.
	hangUpCheckInterval = 500 * time.Millisecond
)

// HandshakeWaits tells how clients' TLS handshakes have been slowed.
type HandshakeWaits struct {
	// Waiting is how many wait for a turn now.
	Waiting int
	// Count is how often one has had to wait, and Total the sum of the waits that are over.
	Count int64
	Total time.Duration
}

// turns bounds how many TLS handshakes compute at once, so that the event loops always have cores.
//
// Among handshakes that have not begun, the newest goes first. Under overload the oldest is about to time out, and
// a queue in order of arrival would spend every turn on a client that leaves before it is in.
type turns struct {
	mu   sync.Mutex
	free int
	// queues holds *waiter, oldest first.
	queues   [ranks]list.List
	handOffs int
	waits    HandshakeWaits
}

type waiter struct {
	since   time.Time
	granted chan struct{}
}

// take waits for a turn. It gives up if ctx ends or check fails, and calls check last when it has the turn.
func (t *turns) take(ctx context.Context, r rank, check func() error) error {
	if place := t.takeOrJoin(r); place != nil {
		w := place.Value.(*waiter)
		err := w.await(ctx, check)
		t.leave(r, place, err != nil)
		if err != nil {
			return err
		}
	}
	err := check()
	if err != nil {
		t.release()
	}
	return err
}

// takeOrJoin returns nil if a turn was free.
func (t *turns) takeOrJoin(r rank) *list.Element {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.free > 0 {
		t.free--
		return nil
	}
	t.waits.Waiting++
	t.waits.Count++
	return t.queues[r].PushBack(&waiter{since: time.Now(), granted: make(chan struct{})})
}

func (w *waiter) await(ctx context.Context, check func() error) error {
	ticker := time.NewTicker(hangUpCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-w.granted:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-ticker.C:
			if err := check(); err != nil {
				return err
			}
		}
	}
}

// leave ends a wait. A waiter that gives up may have been granted a turn meanwhile, and passes that on.
func (t *turns) leave(r rank, place *list.Element, givesUp bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := place.Value.(*waiter)
	t.waits.Waiting--
	t.waits.Total += time.Since(w.since)
	select {
	case <-w.granted:
		if givesUp {
			t.handOff()
		}
	default:
		t.queues[r].Remove(place)
	}
}

func (t *turns) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.handOff()
}

// handOff gives a turn to the next waiter. The caller holds mu.
func (t *turns) handOff() {
	r, place := t.mostUrgent()
	if place == nil {
		t.free++
		return
	}
	t.handOffs++
	if t.handOffs%oldestEvery == 0 {
		r, place = t.oldest()
	}
	t.queues[r].Remove(place)
	close(place.Value.(*waiter).granted)
}

func (t *turns) mostUrgent() (rank, *list.Element) {
	switch {
	case t.queues[rankBegun].Len() > 0:
		return rankBegun, t.queues[rankBegun].Front()
	case t.queues[rankReturning].Len() > 0:
		return rankReturning, t.queues[rankReturning].Back()
	default:
		return rankNew, t.queues[rankNew].Back()
	}
}

func (t *turns) oldest() (oldestRank rank, oldest *list.Element) {
	for r := range ranks {
		first := t.queues[r].Front()
		if first != nil && (oldest == nil || first.Value.(*waiter).since.Before(oldest.Value.(*waiter).since)) {
			oldestRank, oldest = r, first
		}
	}
	return oldestRank, oldest
}

func (t *turns) figures() HandshakeWaits {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.waits
}
