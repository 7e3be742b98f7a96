package actors

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
)

// spawn starts an actor on a goroutine, which it keeps so that its stack grows only once. It is stopped with
// the member, if not before.
func (m *Member) spawn(a actor.Actor) *actor.PID { return m.spawnWith(newMailbox(), a) }

func (m *Member) spawnWith(box *mailbox, a actor.Actor) *actor.PID {
	stopped := false
	m.running.Go(func() {
		for !stopped {
			<-box.wake
			box.run()
		}
	})
	m.meters.keepMailbox(a, box)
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
	}, actor.WithMailbox(func() actor.Mailbox { return box })))
}

// spawnInline starts an actor that runs on the goroutine of whoever sends to it, which must always be
// the same loop. A send to an idle one returns when it is idle again; a send to a running one queues.
func (m *Member) spawnInline(box *mailbox, a actor.Actor) *actor.PID {
	return m.root.Spawn(actor.PropsFromProducer(func() actor.Actor { return a }, actor.WithMailbox(func() actor.Mailbox { return box })))
}

// guardian stops the member when an actor panics. By default the actor would start again with
// empty state, and go on voting.
type guardian struct{ member *Member }

func (g *guardian) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, _ *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	g.member.fail(fmt.Errorf("%v\n%s", reason, debug.Stack()))
}
