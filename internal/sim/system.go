package sim

import (
	"context"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/wire"
)

// system implements env.Env for one process, on the simulated clock.
type system struct{ *process }

func (s system) Now() zab.Now {
	return zab.Now{Elapsed: s.Elapsed(), Wall: wire.Millis(s.wall().UnixMilli())}
}

func (s system) Elapsed() time.Duration { return s.now - s.began }

func (s system) After(delay time.Duration, to env.Address, message any) (cancel func()) {
	cancelled := false
	s.after(delay, func() {
		if !cancelled {
			to.Send(message)
		}
	})
	return func() { cancelled = true }
}

func (s system) Spawn(name env.Name, create func(self env.Ref) env.Actor) env.Ref {
	m := newMailbox(s.process, name)
	m.actor = create(m)
	return m
}

func (s system) SpawnInline(actor env.Actor) env.Ref { return &inlineMailbox{actor: actor} }

func (s system) StartLoop(handler env.LoopHandler) (env.EventLoop, error) {
	l := newEventLoop(s.process, handler)
	s.loops = append(s.loops, l)
	return l, nil
}

func (s system) Offload(work func(context.Context) any, replyTo env.Address) {
	s.later(s.schedulingDelay(), func() { replyTo.Send(work(context.Background())) })
}

func (s system) CollectGarbage() {}

func (s system) Fail(cause error) {
	if !s.disk.Failed() {
		checker.Fail(checker.Recovery, "member %d stops, though its disk is sound: %v", s.id, cause)
	}
	s.fail(cause)
}

// schedulingDelay is how long a goroutine that has work waits for a core.
func (a *agenda) schedulingDelay() time.Duration { return a.spread(400*time.Microsecond, 6) }

// replyTo is the address of the operator, who waits for one answer from a process.
type replyTo[T any] struct {
	process *process
	receive func(T)
}

func (r replyTo[T]) Send(message any) { r.process.later(0, func() { r.receive(message.(T)) }) }
