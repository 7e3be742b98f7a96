package sim

import (
	"errors"
	"io"
	"slices"
	"time"
)

// place is a machine: a member's is its id, and the clients' come after those.
type place int

const firstClientPlace place = 8

const places = 24

// route is the way from one place to another. TCP hides a cut until somebody's patience ends: what
// was sent arrives once the cut is over.
type route struct{ cutUntil, slowUntil time.Duration }

type network struct {
	routes [places][places]route
	blocks map[door]block
}

func (w *world) travelTime(from, to place) time.Duration {
	if w.now < w.routes[from][to].slowUntil {
		return w.spread(w.tick, 5)
	}
	return w.latency/4 + w.upTo(w.latency*3/4)
}

// endpoint is a process that has sockets.
type endpoint struct {
	place       place
	dead        bool
	pausedUntil time.Duration
	// offUntil is when a machine that has lost its power answers again.
	offUntil *time.Duration
	sockets  []breakable
}

type breakable interface {
	close()
	vanish()
	reset()
}

// socket is one end of a connection.
type socket[T any] struct {
	world  *world
	owner  *endpoint
	peer   *socket[T]
	out    *pipe
	closed bool
	// unreadBytes is what a stream has written and its peer has not read. onRoom, if set, is told when that falls.
	unreadBytes int
	onRoom      func()
	// Until listen is called, what arrives waits in unread.
	receive func(T)
	lost    func(error)
	unread  []func()
}

var errReset = errors.New("connection reset")

func newSocket[T any](w *world, owner, remote *endpoint) *socket[T] {
	s := &socket[T]{world: w, owner: owner}
	way := &w.routes[owner.place][remote.place]
	s.out = w.newPipe(func() time.Duration { return max(way.cutUntil, remote.pausedUntil, *remote.offUntil) })
	owner.sockets = append(owner.sockets, s)
	return s
}

// dial connects to a member. Accept runs in its kernel, so also while it is paused, and may refuse.
// Done gets nil after a refusal or a timeout.
func dial[T any](w *world, from *endpoint, to *member, timeout time.Duration, accept func(*process, *socket[T]) bool, done func(*socket[T])) {
	there, back := &w.routes[from.place][to.place()], &w.routes[to.place()][from.place]
	deadline := w.now + timeout
	finish := func(at time.Duration, s *socket[T]) {
		w.at(at, func() { w.whenRunning(from, func() { done(s) }) })
	}
	// The last packet of the handshake comes after both ways are free.
	arrival := max(w.now, there.cutUntil, back.cutUntil, to.offUntil) + w.travelTime(from.place, to.place())
	if arrival > deadline {
		finish(deadline, nil)
		return
	}
	w.at(arrival, func() {
		if max(there.cutUntil, back.cutUntil) > w.now {
			dial(w, from, to, deadline-w.now, accept, done) // A cut has begun or been prolonged meanwhile.
			return
		}
		answerAt := w.now + w.travelTime(to.place(), from.place)
		if to.process == nil || from.dead {
			finish(answerAt, nil)
			return
		}
		near, far := newSocket[T](w, from, &to.process.endpoint), newSocket[T](w, &to.process.endpoint, from)
		near.peer, far.peer = far, near
		if !accept(to.process, far) {
			near.vanish()
			far.vanish()
			near = nil
		}
		finish(answerAt, near)
	})
}

// whenRunning runs work now, or after the pause, or never.
func (w *world) whenRunning(e *endpoint, work func()) {
	if e.pausedUntil > w.now {
		w.at(e.pausedUntil+w.wakeJitter(), func() { w.whenRunning(e, work) })
	} else if !e.dead {
		work()
	}
}

func (s *socket[T]) listen(receive func(T), lost func(error)) {
	s.receive, s.lost = receive, lost
	for _, arrive := range s.unread {
		arrive()
	}
	s.unread = nil
}

func (s *socket[T]) transmit(arrive func()) {
	s.out.post(s.world.travelTime(s.owner.place, s.peer.owner.place), arrive)
}

func (s *socket[T]) send(message T) {
	if !s.closed {
		s.transmit(func() { s.peer.arrive(message) })
	}
}

func (s *socket[T]) arrive(message T) {
	switch {
	case s.closed:
		s.transmit(func() { s.peer.fail(errReset) })
	case s.receive == nil:
		s.unread = append(s.unread, func() { s.arrive(message) })
	default:
		s.receive(message)
	}
}

func (s *socket[T]) fail(cause error) {
	switch {
	case s.closed:
	case s.lost == nil:
		s.unread = append(s.unread, func() { s.fail(cause) })
	default:
		s.vanish()
		s.lost(cause)
	}
}

// close tells the peer, behind all that was sent.
func (s *socket[T]) close() {
	if !s.closed {
		s.vanish()
		s.transmit(func() { s.peer.fail(io.EOF) })
	}
}

// abort is close, but loses what is under way.
func (s *socket[T]) abort() {
	s.out.discard()
	s.vanish()
	s.transmit(func() { s.peer.fail(errReset) })
}

// vanish does not tell the peer, who finds out when it next sends.
func (s *socket[T]) vanish() {
	s.closed = true
	s.owner.sockets = slices.DeleteFunc(s.owner.sockets, func(other breakable) bool { return other == breakable(s) })
}

// reset loses what is under way, and tells both ends.
func (s *socket[T]) reset() {
	for _, end := range []*socket[T]{s, s.peer} {
		end.out.discard()
	}
	// Whatever either end sends before it knows must not arrive behind the gap.
	s.peer.transmit(func() { s.fail(errReset) })
	s.transmit(func() { s.peer.fail(errReset) })
}
