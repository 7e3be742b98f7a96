package actors

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

// system implements env.Env on protoactor and the real clock.
type system struct {
	member  *Member
	root    *actor.RootContext
	started time.Time

	mu sync.Mutex
	// named has the newest actor of each kind, for reports.
	named map[env.Name]env.Ref
}

func newSystem(m *Member, log zerolog.Logger) *system {
	protoactor := actor.NewActorSystem(
		// Its routine messages would print dead letters, and with them clients' data.
		actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
			return slog.New(zerolog.NewSlogHandler(log.Level(max(log.GetLevel(), zerolog.WarnLevel))))
		}),
		actor.WithDeadLetterThrottleInterval(time.Millisecond))
	shrinkRegistry(protoactor.ProcessRegistry.LocalPIDs)
	return &system{member: m, root: protoactor.Root.Copy().WithGuardian(&guardian{m}), started: time.Now(), named: map[env.Name]env.Ref{}}
}

// shrinkRegistry leaves one of protoactor's 1,024 buckets of 32 maps. They take 3 MiB, and most of each garbage collection
// of a small tree. Only spawning and stopping an actor uses them much.
func shrinkRegistry(registry *actor.SliceMap) {
	kept := registry.LocalPIDs[0]
	for _, bucket := range registry.LocalPIDs[1:] {
		if !bucket.IsEmpty() {
			kept.MSet(bucket.Items())
		}
	}
	registry.LocalPIDs = slices.Clone(registry.LocalPIDs[:1])
}

func (s *system) Now() zab.Now {
	now := time.Now()
	return zab.Now{Elapsed: now.Sub(s.started), Wall: wire.Millis(now.UnixMilli())}
}

func (s *system) Elapsed() time.Duration { return time.Since(s.started) }

func (s *system) After(delay time.Duration, to env.Address, message any) (cancel func()) {
	timer := time.AfterFunc(delay, func() { s.sendWhileRunning(to, message) })
	return func() { timer.Stop() }
}

func (s *system) Offload(work func(context.Context) any, replyTo env.Address) {
	go func() { replyTo.Send(work(s.member.ctx)) }()
}

func (s *system) sendWhileRunning(to env.Address, message any) {
	if s.member.ctx.Err() == nil {
		to.Send(message)
	}
}

// CollectGarbage gives the other actors a moment to let go. Without it the heap would first grow by half.
func (s *system) CollectGarbage() {
	time.AfterFunc(20*time.Millisecond, debug.FreeOSMemory)
	time.AfterFunc(200*time.Millisecond, debug.FreeOSMemory) // On a busy machine, a loop may have been late.
}

func (s *system) Fail(cause error) { s.member.fail(cause) }

// Spawn gives the actor one goroutine for life, so that its stack grows only once. The actor is stopped with
// the member, if not before.
func (s *system) Spawn(name env.Name, create func(self env.Ref) env.Actor) env.Ref {
	self := &ref{root: s.root, mailbox: mailbox{wake: make(chan struct{}, 1)}}
	handler, stopped := create(self), false
	var forget func() bool
	self.spawn(func(ctx actor.Context) {
		switch message := ctx.Message().(type) {
		case *actor.Started:
			forget = context.AfterFunc(s.member.ctx, self.Stop)
		case *actor.Stopped:
			forget()
			stopped = true
		default:
			handler.Handle(message)
		}
	})
	s.member.running.Go(func() {
		for !stopped {
			<-self.mailbox.wake
			self.mailbox.run()
		}
	})
	if name != env.Peer {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.named[name] = self
	}
	return self
}

func (s *system) SpawnInline(handler env.Actor) env.Ref {
	self := &inlineRef{ref{root: s.root}}
	self.spawn(func(ctx actor.Context) { handler.Handle(ctx.Message()) })
	return self
}

// queued returns how many messages wait for the elector, the journal and the role.
func (s *system) queued() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := map[string]int{}
	for name, each := range s.named {
		counts[string(name)] = each.Queued()
	}
	return counts
}

// ref is an actor's PID and its mailbox.
type ref struct {
	root    *actor.RootContext
	pid     *actor.PID
	mailbox mailbox
}

func (r *ref) spawn(receive actor.ReceiveFunc) {
	r.pid = r.root.Spawn(actor.PropsFromFunc(receive, actor.WithMailbox(func() actor.Mailbox { return &r.mailbox })))
}

func (r *ref) Send(message any) { r.root.Send(r.pid, message) }

func (r *ref) SendDirect(message any) { r.Send(direct{message: message}) }

func (r *ref) SendDirectAndFlush(message any) { r.Send(direct{message: message, andFlush: true}) }

func (r *ref) Queued() int { return r.mailbox.UserMessageCount() }

func (r *ref) Stop() { r.root.Stop(r.pid) }

// inlineRef posts to the mailbox itself. With many connections, the way by the PID costs three cache misses a request.
type inlineRef struct{ ref }

func (r *inlineRef) Send(message any) { r.mailbox.PostUserMessage(message) }

// guardian stops the member when an actor panics. By default the actor would start again with
// empty state, and go on voting.
type guardian struct{ member *Member }

func (g *guardian) HandleFailure(_ *actor.ActorSystem, _ actor.Supervisor, _ *actor.PID, _ *actor.RestartStatistics, reason, _ any) {
	g.member.fail(fmt.Errorf("%v\n%s", reason, debug.Stack()))
}
