// Package envtest is an env for the unit tests of single actors. It runs them on the test's goroutine, and
// its clock moves only when the test says so.
package envtest

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/replication/zab"
)

// Env implements env.Env. An actor that calls Fail fails the test.
type Env struct {
	// Loops are the event loops, in the order of their start.
	Loops []*Loop

	t   *testing.T
	now time.Duration
	// due has the deliveries that wait for Run, oldest first.
	due    []func()
	timers []*timer
}

type timer struct {
	at      time.Duration
	to      env.Address
	message any
}

// NewMember returns a member that has no network yet, and the env that runs it.
func NewMember(t *testing.T, config configs.Config) (*env.Member, *Env) {
	e := &Env{t: t, now: time.Second}
	return &env.Member{Env: e, Settings: env.NewSettings(config), Observer: silent{}, Log: zerolog.Nop()}, e
}

// Run delivers messages until none is left.
func (e *Env) Run() {
	for len(e.due) > 0 {
		deliver := e.due[0]
		e.due = e.due[1:]
		deliver()
	}
}

// Advance moves the clock in one step, fires the timers that are then due, and runs the actors.
func (e *Env) Advance(by time.Duration) {
	e.now += by
	for _, each := range slices.Clone(e.timers) {
		if each.at <= e.now {
			e.removeTimer(each)
			each.to.Send(each.message)
		}
	}
	e.Run()
}

func (e *Env) removeTimer(gone *timer) {
	e.timers = slices.DeleteFunc(e.timers, func(each *timer) bool { return each == gone })
}

// Now implements env.Env.
func (e *Env) Now() zab.Now { return zab.Now{Elapsed: e.now} }

// Elapsed implements env.Env.
func (e *Env) Elapsed() time.Duration { return e.now }

// After implements env.Env.
func (e *Env) After(delay time.Duration, to env.Address, message any) (cancel func()) {
	added := &timer{e.now + delay, to, message}
	e.timers = append(e.timers, added)
	return func() { e.removeTimer(added) }
}

// Spawn implements env.Env.
func (e *Env) Spawn(_ env.Name, create func(self env.Ref) env.Actor) env.Ref {
	self := &ref{env: e}
	self.actor = create(self)
	return self
}

// SpawnInline implements env.Env.
func (e *Env) SpawnInline(actor env.Actor) env.Ref { return &ref{env: e, actor: actor, inline: true} }

// Offload implements env.Env.
func (e *Env) Offload(work func(context.Context) any, replyTo env.Address) {
	e.due = append(e.due, func() { replyTo.Send(work(e.t.Context())) })
}

// CollectGarbage implements env.Env.
func (e *Env) CollectGarbage() {}

// Fail implements env.Env.
func (e *Env) Fail(cause error) { e.t.Errorf("the member has failed: %v", cause) }
