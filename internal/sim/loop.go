package sim

import (
	"slices"

	"github.com/troupe/troupe/internal/sim/referee"
	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/internal/zab"
)

// loop mirrors actors/loop.go, handshake.go and pipeline.go, for one loop and without watches.
type loop struct {
	*process
	// role and view are nil while the member does not serve.
	role        *role
	view        *tree.View
	epoch       wire.Epoch
	conns       []*conn
	lastConn    zab.ConnID
	lastSession wire.SessionID
}

// conn is a client's connection, as the member sees it.
type conn struct {
	id      zab.ConnID
	socket  *socket[[]*call]
	session wire.SessionID
	timeout wire.Millis
	// queue holds the calls that cannot be answered yet. Its head is with the leader.
	queue                                 []*call
	opening, touched, moved, exposedReads bool
}

func newLoop(p *process) *loop {
	return &loop{process: p, lastSession: wire.SessionID(p.id)<<56 | wire.SessionID(p.clock().Wall)&(1<<40-1)<<16}
}

func (l *loop) accept(s *socket[[]*call]) {
	l.lastConn++
	c := &conn{id: l.lastConn, socket: s}
	s.listen(func(calls []*call) { l.take(c, calls) }, func(error) { l.close(c) })
}

func (l *loop) close(c *conn) {
	c.socket.close()
	l.conns = slices.DeleteFunc(l.conns, func(other *conn) bool { return other == c })
}

func (l *loop) find(matches func(*conn) bool) *conn {
	if i := slices.IndexFunc(l.conns, matches); i >= 0 {
		return l.conns[i]
	}
	return nil
}

func (l *loop) connOf(id wire.SessionID) *conn {
	return l.find(func(c *conn) bool { return c.session == id })
}

func (l *loop) take(c *conn, calls []*call) {
	var outgoing []zab.Request
	for _, call := range calls {
		if call.isHandshake() && !l.greet(c, call) {
			l.close(c)
		}
		if c.socket.closed {
			break
		}
		c.touched = c.touched || !c.opening
		if c.queue = append(c.queue, call); call.isLocal() {
			c.exposedReads = true
			l.answerDue(c)
			continue
		}
		outgoing = append(outgoing, zab.Request{
			Conn: c.id, Session: c.session, Op: call.op, CutBefore: c.exposedReads && call.op != wire.OpSync, Body: call.body, Caller: l.superUser,
		})
		c.exposedReads = call.op == wire.OpSync
	}
	if len(outgoing) > 0 {
		l.role.submit(outgoing)
	}
}

func (l *loop) greet(c *conn, hello *call) bool {
	if l.role == nil || hello.seen > max(l.view.Zxid(), l.epoch.Start()) {
		return false
	}
	if hello.op == wire.OpCreateSession {
		l.lastSession++
		hello.session = l.lastSession
	} else if old := l.connOf(hello.session); old != nil {
		l.close(old)
	}
	c.session, c.timeout, c.opening = hello.session, hello.timeout, true
	l.conns = append(l.conns, c)
	return true
}

// answerDue answers the reads and pings at the head of the queue.
func (l *loop) answerDue(c *conn) {
	for len(c.queue) > 0 && c.queue[0].isLocal() && !c.socket.closed {
		if c.moved {
			l.close(c)
		}
		l.answer(c, l.view.Zxid(), wire.OK)
	}
	c.exposedReads = c.exposedReads && len(c.queue) > 0
}

func (l *loop) answer(c *conn, z wire.Zxid, code wire.Code) {
	c.queue[0].zxid, c.queue[0].code = z, code
	c.socket.send(c.queue[:1])
	c.queue = c.queue[1:]
}

func (l *loop) onResult(c *conn, result zab.Result) {
	if len(c.queue) == 0 {
		referee.Fail(referee.OnceInOrder, "member %d has a result that session %v did not ask for", l.id, c.session)
	}
	op := c.queue[0].op
	if op == wire.OpSync {
		result.Zxid = l.view.Zxid()
	}
	if result.Code == wire.SessionMoved || result.Code == zab.Lost || op == wire.OpSync && c.moved {
		l.close(c)
		return
	}
	if l.answer(c, result.Zxid, result.Code); op == wire.OpCloseSession || c.opening && result.Code != wire.OK {
		l.close(c)
	}
	c.opening = false
	l.answerDue(c)
}

func (l *loop) serve(r *role, view *tree.View, epoch wire.Epoch) {
	l.role, l.view, l.epoch = r, view, epoch
}

func (l *loop) halt() {
	for len(l.conns) > 0 {
		l.close(l.conns[0])
	}
	l.role, l.view = nil, nil
}

func (l *loop) advance(step *zab.Step) {
	l.view = step.View
	for _, result := range step.Results {
		if c := l.find(func(c *conn) bool { return c.id == result.Conn }); c != nil {
			l.onResult(c, result)
		}
	}
	for _, id := range step.Moved {
		if c := l.connOf(id); c != nil {
			c.moved = !c.opening
		}
	}
	for _, id := range step.Closed {
		if c := l.connOf(id); c != nil && !c.opening {
			l.close(c)
		}
	}
}

func (l *loop) pulse() {
	var alive []zab.Touch
	for _, c := range l.conns {
		if c.touched {
			alive, c.touched = append(alive, zab.Touch{Session: c.session, Timeout: c.timeout}), false
		}
	}
	if len(alive) > 0 {
		l.role.touch(alive)
	}
}
