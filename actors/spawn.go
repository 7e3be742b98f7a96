package actors

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
)

// ownGoroutine is a dispatcher that keeps one goroutine for its actor. The default starts a new one
// for each run of messages, and grows its stack again each time.
type ownGoroutine chan func()

// Schedule never blocks: a mailbox asks again only once the last run is under way.
func (g ownGoroutine) Schedule(run func()) { g <- run }

func (ownGoroutine) Throughput() int { return math.MaxInt }

// spawn starts an actor on a goroutine. It is stopped with the member, if not before.
func (m *Member) spawn(a actor.Actor) *actor.PID {
	runs, stopped := make(ownGoroutine, 1), false
	m.running.Go(func() {
		for !stopped {
			(<-runs)()
		}
	})
	var forget func() bool
	return m.root.Spawn(actor.PropsFromFunc(func(ctx actor.Context) {
		switch ctx.Message().(type) {
		case *actor.Started:
			self := ctx.Self()
			forget = context.AfterFunc(m.ctx, func() { m.root.Stop(self) })
		case *actor.Stopped:
			forget()
			stopped = true
			return
		}
		a.Receive(ctx)
	}, actor.WithDispatcher(runs), m.meters.mailboxFor(a)))
}

// spawnInline starts an actor that runs on the goroutine of whoever sends to it, which must always be
// the same loop. A send to an idle one returns when it is idle again; a send to a running one queues.
func (m *Member) spawnInline(a actor.Actor) *actor.PID {
	return m.root.Spawn(actor.PropsFromProducer(func() actor.Actor { return a },
		actor.WithDispatcher(actor.NewSynchronizedDispatcher(math.MaxInt))))
}

// guardian stops the member when an actor panics. By default the actor would start again with
// empty state, and go on voting.
type guardian struct{ member *Member }

func (g *guardian) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, _ *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	g.member.fail(fmt.Errorf("%v\n%s", reason, debug.Stack()))
}
