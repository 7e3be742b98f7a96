package sim

import (
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/ring"
)

// eventLoop implements env.EventLoop. It gives its handler turns as netio.Loop does.
type eventLoop struct {
	process       *process
	handler       env.LoopHandler
	inbox         ring.Queue[any]
	wakePending   bool
	toFlush       []*conn
	bufferedBytes int
	// laggingUntil is when the loop next gets a core, while the rest of the process goes on.
	laggingUntil time.Duration
	// wake is l.onWake, bound once.
	wake func()
}

func newEventLoop(p *process, handler env.LoopHandler) *eventLoop {
	l := &eventLoop{process: p, handler: handler}
	l.wake = l.onWake
	return l
}

func (l *eventLoop) Send(message any) {
	l.inbox.Push(message)
	if _, isTick := message.(msg.Tick); isTick && !l.wakePending {
		l.wakePending = true
		l.process.soon(l.wake)
	}
	l.Wake()
}

func (l *eventLoop) Wake() {
	if !l.wakePending {
		l.wakePending = true
		l.process.after(l.process.schedulingDelay(), l.wake)
	}
}

func (l *eventLoop) WakeAfter(env.Ref) { l.Wake() }

func (l *eventLoop) BufferedBytes() int { return l.bufferedBytes }

func (l *eventLoop) stoppedUntil() time.Duration { return max(l.laggingUntil, l.process.pausedUntil) }

// mayRun reports whether the loop can take a turn now. If it can only later, retry is called then.
func (l *eventLoop) mayRun(retry func()) bool {
	p := l.process
	if until := l.stoppedUntil(); until > p.now {
		p.at(until+p.wakeJitter(), retry)
		return false
	}
	return !p.dead
}

func (l *eventLoop) onWake() {
	if !l.mayRun(l.wake) {
		return
	}
	l.wakePending = false
	posted := l.inbox.Len()
	l.handler.BeginTurn()
	for range posted {
		l.handler.Handle(l.inbox.Pop())
	}
	l.endTurn()
}

func (l *eventLoop) endTurn() {
	l.handler.EndTurn()
	for done := 0; done < len(l.toFlush); {
		l.toFlush[done].flush()
		done++
		if done == len(l.toFlush) {
			l.handler.EndTurn()
		}
	}
	l.toFlush = l.toFlush[:0]
}
