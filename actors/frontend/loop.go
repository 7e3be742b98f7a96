package frontend

import (
	"fmt"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/monitor/namespaces"
	"github.com/troupe/troupe/internal/monitor/sampler"
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/internal/state/tree"
)

// loop is the state of one event loop, which its inline actors share. It changes the view only while
// they are idle, so a read and the watch that it sets fall between the same two views.
type loop struct {
	front  *Frontend
	member *env.Member
	index  int
	self   env.EventLoop
	cursor *cursor
	// now is when the turn began.
	now time.Duration

	// service is the role that clients are served under. Its Role is nil between roles.
	service service
	// view outlasts the role, for as long as clients are kept.
	view *tree.View
	// holdUntil is how long connect requests wait for the next role, or 0.
	holdUntil time.Duration
	// closesWithHold says that all clients are to move to other members then.
	closesWithHold bool
	failed         bool
	// draining says that the member is about to stop, and takes no more requests.
	draining bool
	drains   []msg.Drain

	clients     clientTable
	registry    *registry
	arrivals    ring.Queue[arrival]
	leases      lease.Tracker
	nextOverdue time.Duration
	stalled     []*client
	passwords   passwords
	admission   admission
	rules       appliedRules
	outgoing    msg.Requests
	bodies      bodyArena
	barriers    barriers

	slicer slicer
	memory memoryAccount
	pins   viewPins
	meter  viewMeter
	intake intake
	// longIntake is for Keeper's multiReads beyond jute.maxbuffer. In intake, one on a slow link would shut out all large writes.
	longIntake intake
	measuring  measuringSlots
	shedder    shedder
	crowds     crowds
	// scratch is where deferred replies are encoded.
	scratch []byte

	traffic traffic
	slow    slowRequests
	auditor *auditor // nil without audit.enable
	sampler sampler.Sampler
}

// arrival is a connection that must send its connect request by a deadline.
type arrival struct {
	conn     zab.ConnID
	deadline time.Duration
}

const connectTimeout = 10 * time.Second

// toSession is a message from outside the loop, for a connection that may be gone by then.
type toSession struct {
	conn    zab.ConnID
	message any
}

func newLoop(f *Frontend, index int) *loop {
	limits := &f.member.Limits
	l := &loop{
		front: f, member: f.member, index: index, leases: lease.Tracker{ID: index},
		admission: newAdmission(limits, f.options.Loops), slicer: newSlicer(limits), memory: memoryAccount{limits: limits, memberBytes: &f.clientBytes},
		intake:     newIntake(f.member, f.member.Limits.MemoryBytes/4/f.options.Loops),
		longIntake: newIntake(f.member, f.member.Limits.MemoryBytes/8/f.options.Loops),
	}
	l.traffic.readSizes = namespaces.NewCounter(f.readNamespaces)
	l.cursor = f.commits.addCursor()
	l.clients = newClientTable(l.cursor)
	l.auditor = newAuditor(l)
	l.registry = spawnRegistry(l)
	return l
}

// BeginTurn reads the commit queue after the socket was read, and before the requests in it are looked at.
func (l *loop) BeginTurn() {
	l.now = l.member.Elapsed()
	l.slicer.beginTurn()
	l.memory.refresh()
	for e := l.cursor.next(); e != nil; e = l.cursor.next() {
		if e.message != nil {
			l.Handle(e.message)
		} else {
			l.advance(e)
		}
	}
	l.closeOverdue()
}

func (l *loop) Opened(conn env.Conn) env.Receiver {
	s := newSession(l, conn)
	s.client.session = l.member.SpawnInline(s)
	l.refreshRules()
	l.clients.add(&s.client)
	l.applyRules(&s.client)
	l.arrivals.Push(arrival{s.client.id, l.now + connectTimeout})
	return s
}

func (l *loop) EndTurn() {
	l.admission.admitWaiting(&l.slicer)
	l.slicer.serveWaiting()
	l.intake.serveWaiting(l.now)
	l.longIntake.serveWaiting(l.now)
	l.publishMemory()
	l.slicer.askForRefill(l.self, l.registry.hasWork())
	l.timeTurn()
	l.submit()
	if len(l.drains) > 0 {
		l.finishDraining()
	}
}

func (l *loop) Handle(message any) {
	switch message := message.(type) {
	case msg.Start, msg.Tick:
		l.onTick()
	case nextSlice:
		l.slicer.refill()
		l.registry.self.Send(proceed{})
	case viewsMeasured:
		l.onViewsMeasured(message)
	case lease.RenewalAck:
		if message.Tracker == l.leases.ID {
			l.leases.Confirm(message.At)
		}
	case toSession:
		l.clients.send(message.conn, message.message)
	case rulesChanged:
		l.refreshRules()
	case turnsDue:
		message.line.serve(l)
	case eviction:
		l.evict(message)
	case auditWritten:
		l.auditor.written(message)

	case msg.Serve:
		l.serve(message)
	case msg.Identify:
		l.identify(message.Ensemble)
	case msg.Reconfigured:
		l.service.members = message.Known.Active
	case msg.Pause:
		l.pause()
		l.closesWithHold = message.DiskHangs
	case msg.CloseClients:
		l.closeAll(errNotServing)
	case msg.Failed:
		l.failed = true
		l.closeAll(message.Cause)
	case msg.Drain:
		l.draining = true
		l.drains = append(l.drains, message)

	case msg.Asked:
		l.answerQuestion(message)
	case foundAfterClose:
		l.answerAfterClose(message)
	case msg.GetSyncedView:
		l.submitBarrier(message.ReplyTo)
	case msg.AddToReport:
		l.addToReport(message)
	case msg.AddSamples:
		*message.Seconds = append(*message.Seconds, l.sampler.Recent(l.now)...)
		message.ReplyTo.Send(msg.Done{})
	case msg.AddWatchesOf:
		l.registry.self.Send(message)
	}
}

func (l *loop) advance(e *entry) {
	for i := 0; i < len(e.commits) && l.view != nil; i++ {
		l.dispatch(&e.commits[i], &e.fanOuts[i])
	}
}

func (l *loop) onTick() {
	l.member.After(l.member.TickPeriod, l.self, msg.Tick{})
	for l.arrivals.Len() > 0 && l.arrivals.At(0).deadline <= l.now {
		l.clients.send(l.arrivals.Pop().conn, connectDeadline{})
	}
	switch {
	case l.holdUntil == 0 || l.now < l.holdUntil:
	case l.closesWithHold:
		l.closeAll(fmt.Errorf("%w: %w", errNotServing, zab.ErrDiskHung))
	default:
		l.endHold()
	}
	l.refreshRules()
	l.remindWaiting()
	l.hearStalled()
	l.renewLeases()
	l.intake.revokeIdle(l.now)
	l.longIntake.revokeIdle(l.now)
	l.pins.publish()
	l.measureViews()
	l.publishMemory()
	l.shedHeaviest()
	l.slowWriters()
}

// nextLoop returns the loop after l, in a ring. Only its index and its address may be used.
func (l *loop) nextLoop() *loop { return l.front.loops[(l.index+1)%len(l.front.loops)] }
