package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/wire"
)

// client behaves as Java's does: it pings after a third of its timeout, leaves a member that is
// silent for two thirds, and takes its session and its watches to another.
type client struct {
	*world
	endpoint
	// home is the only member that it uses, or nil.
	home *member
	// next is the member that it is to try next, or nil.
	next *member
	// leavesFor is the member to which it moves as soon as it has a session, or nil.
	leavesFor *member
	// idle says that it only pings, as a lock holder may.
	idle          bool
	takesReadOnly bool
	timeout       time.Duration
	// slowUntil is how long it reads only a little at a time, and crawlsUntil how long it reads just enough to stay connected.
	slowUntil, crawlsUntil time.Duration

	session  wire.SessionID
	password []byte
	memory   checker.Memory
	// connection is nil while it dials or waits.
	connection *connection
	// strayResumes counts those that it has given up on. Each may yet take the session from its next connection.
	strayResumes int
	// excusedUntil is how long its session may still expire for the loss of a connection.
	excusedUntil time.Duration
	// hasWritten says that a write has been acknowledged.
	hasWritten bool
}

func (w *world) newClient(home *member) {
	c := &client{world: w, home: home, timeout: time.Duration(pick(&w.agenda, 2, 2, 4, 6, 10)) * w.tick}
	c.endpoint = endpoint{place: firstClientPlace + place(len(w.clients)), offUntil: new(time.Duration)}
	c.idle = home == nil && len(w.clients) > 0 && w.oneIn(4)
	c.takesReadOnly = home == nil && w.readOnlyMode && !w.oneIn(4)
	if c.idle {
		c.timeout = 2 * w.tick
	} else if w.gentle {
		c.timeout = 10 * w.tick
	}
	w.clients = append(w.clients, c)
	c.connectSoon()
	if home == nil {
		c.work()
	}
}

// connected returns the member on which both ends have the session's connection open.
func (w *world) connected(session wire.SessionID) (wire.ServerID, bool) {
	for _, c := range w.clients {
		if c.session == session && c.isOpen() && c.connection.far.isOpenAndRunning() {
			return c.connection.process().id, true
		}
	}
	return 0, false
}

// isLive reports whether the session's client has had nothing to excuse an expiry.
func (w *world) isLive(session wire.SessionID) bool {
	return w.steady && slices.ContainsFunc(w.clients, func(c *client) bool {
		return c.session == session && c.ready() && w.now > c.excusedUntil && !c.isExcused()
	})
}

// isExcused reports whether the present fault may cost it its connection.
func (c *client) isExcused() bool {
	// The shortest timeout does not outlast the wait for a silent leader.
	return c.connection.process().isStruck || c.idle && c.leaderIsSilent
}

func (c *client) name() int { return int(c.place - firstClientPlace) }

// isOpen reports whether its connect request has been answered.
func (c *client) isOpen() bool { return c.connection != nil && c.connection.record != nil }

func (c *client) ready() bool { return c.isOpen() && !c.connection.closesSession }

func (c *client) waitsForLeader() bool {
	return c.isOpen() && c.connection.record.WaitsForLeader() != nil
}

func (c *client) connectSoon() { c.after(c.spread(time.Second, 4), c.connect) }

func (c *client) connect() {
	to := cmp.Or(c.home, c.next)
	c.next = nil
	if to == nil {
		to = pick(&c.agenda, c.members...)
	}
	var far *conn
	dial(c.world, &c.endpoint, to, c.timeout/3, func(p *process, s *socket[segment]) bool {
		far = p.acceptClient(s)
		return true
	}, func(s *socket[segment]) {
		if s == nil {
			c.connectSoon()
			return
		}
		c.connection = newConnection(c, s, far)
		c.connection.begin()
	})
}

func (c *client) onOpened(session wire.SessionID, password []byte) {
	if session == c.session {
		c.events["sessions resumed"]++
	}
	c.say("client %d has session %v", c.name(), session)
	c.session = session
	c.password = password
	if c.leavesFor != nil {
		c.next = c.leavesFor
		c.leavesFor = nil
		c.move()
		return
	}
	if c.reconfigEnabled {
		c.send(superUserLogin())
	}
	if request := c.memory.SetWatches(); request != nil {
		c.send(request)
	}
	if c.oneIn(2) {
		c.send(featureFlagsRequest())
	}
	if !c.idle && c.oneIn(2) {
		c.send(featureFlagsRequest())
	}
	if c.home != nil && !c.hasWritten {
		c.send(c.anyWrite())
	} else if c.now < c.calmAt && c.oneIn(2) {
		c.pipeline()
	}
}

func (c *client) forgetSession() {
	c.session = 0
	c.password = nil
	c.memory.ForgetWatches()
}

func (c *client) hangUp() {
	if c.isOpen() {
		c.say("client %d loses its connection", c.name())
		c.events["connections lost"]++
	}
	c.connection.stream.close()
	if c.connection.closesSession {
		c.forgetSession()
	}
	c.connection = nil
}

func (c *client) disconnect() {
	server := c.connection.process()
	switch {
	case !c.isOpen() && c.session != 0 && !c.connection.stream.closed:
		c.strayResumes++
	case !c.steady || !c.ready():
	case server.retired && c.connection.framesAnswered < c.connection.far.framesTaken:
		checker.Fail(checker.HandOver, "member %d stops without answering all that it has taken from client %d", server.id, c.name())
	case c.isExcused():
	case c.strayResumes > 0:
		c.strayResumes--
	case c.connection.far.aborted:
		checker.Fail(checker.LiveSession, "client %d is alive, and member %d resets its connection: %v", c.name(), server.id, c.connection.far.cause)
	default:
		checker.Fail(checker.Unnoticed, "client %d loses its connection to member %d, which is well", c.name(), server.id)
	}
	c.excusedUntil = c.now + c.timeout + c.tick
	c.hangUp()
	c.connectSoon()
}

// move leaves the member without a word, and dials at once. What it has sent may still be on its way.
func (c *client) move() {
	c.connection.stream.vanish()
	c.hangUp()
	c.connect()
}

func (c *client) send(requests ...*checker.Request) { c.connection.send(requests) }

// work keeps up a trickle of requests while there are faults.
func (c *client) work() {
	if c.now >= c.calmAt {
		return
	}
	c.pipeline()
	if c.ready() && !c.idle && c.oneIn(25) {
		c.connection.closesSession = true
		c.send(&checker.Request{Op: wire.OpCloseSession})
	}
	c.after(c.upTo(c.calmAt/3), c.work)
}

func (c *client) pipeline() {
	if !c.ready() || c.idle {
		return
	}
	requests := make([]*checker.Request, 1+c.random.IntN(5))
	for i := range requests {
		requests[i] = c.anyRequest()
	}
	c.send(requests...)
}
