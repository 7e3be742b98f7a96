// Package sim runs an ensemble and its clients in one goroutine, on a fake clock, network and disk,
// and injects faults. It is a second implementation of package env, so the members are the real actors, with
// the real election, Zab, tree and storage. It makes no decision for them.
//
// Every choice comes from the seed, so one seed gives one run. docs/simulation.md lists the faults
// and the checks. The package is not offered to other programs.
package sim

import (
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/wire"
)

// Counts says how often each thing has happened.
type Counts map[string]int

// Add adds other to c.
func (c Counts) Add(other Counts) {
	for name, count := range other {
		c[name] += count
	}
}

// Outcome is what came of one seed.
type Outcome struct {
	Seed           uint64
	Faults, Events Counts
	Simulated      time.Duration
	// Violation is nil if every check has held.
	Violation *checker.Violation
}

// world is all of one run.
type world struct {
	agenda
	shape
	network
	// entropy is where ids and secrets come from.
	entropy *rand.ChaCha8
	checker *checker.Checker
	members []*member
	// processes has all that have been started.
	processes      []*process
	clients        []*client
	faults, events Counts
	// steady is set while no client and no leader may notice anything but a lone fault.
	steady, leaderMayEnd, leaderIsSilent bool
	// onPasswords is the rest of a fault that waits for a leader to store passwords that awaitsPasswords accepts, or nil.
	onPasswords     func(leader *process)
	awaitsPasswords func(identity.Passwords) bool
	// trace is nil unless somebody wants to read it.
	trace io.Writer
}

// Run simulates one seed. It tells trace, which may be nil, all that happens.
func Run(seed uint64, trace io.Writer) (outcome Outcome) {
	w := &world{agenda: agenda{random: rand.New(rand.NewPCG(seed, 0))}, faults: Counts{}, events: Counts{}, trace: trace}
	defer func() {
		defer w.release()
		outcome = Outcome{Seed: seed, Faults: w.faults, Events: w.events, Simulated: w.now}
		switch reason := recover().(type) {
		case nil:
			return
		case *checker.Violation:
			outcome.Violation = reason
		default:
			outcome.Violation = &checker.Violation{Check: checker.NoPanic, Detail: fmt.Sprintf("%v\n%s", reason, debug.Stack())}
		}
		w.say("FAILED %v", outcome.Violation)
	}()
	w.build()
	switch {
	case w.gentle:
		w.injectOneAtATime()
	case w.transfer != "":
		w.transferSlowly()
	default:
		w.nextFault()
	}
	w.runUntil(w.calmAt)
	if w.besieged {
		w.besiege()
	}
	w.expectProgress()
	w.events["transactions committed"] += w.checker.Transactions()
	w.events["reconfigs committed"] += w.checker.Reconfigs()
	return outcome
}

func (w *world) build() {
	var key [32]byte
	binary.BigEndian.PutUint64(key[:], w.random.Uint64())
	w.shape, w.entropy = w.drawShape(), rand.NewChaCha8(key)
	w.blocks = map[door]block{}
	w.say("%v", w.shape)
	w.events[w.kind()]++
	w.checker = checker.New(checker.Terms{
		View: w.firstView, Members: w.firstMembers, Standalone: w.standalone, LocalSessions: w.localSessions, LastCounter: w.lastCounter, Connected: w.connected,
		IsLive: w.isLive,
	})
	for id := range wire.ServerID(w.servers) {
		w.members = append(w.members, w.newMember(id+1))
	}
	w.chooseUnsoundDisks()
	for _, m := range w.members {
		w.after(w.upTo(w.tick), m.boot)
	}
	for range w.clientCount {
		w.newClient(nil)
	}
}

// release frees the goroutines of the processes that are left.
func (w *world) release() {
	for _, p := range w.processes {
		p.dead = true
		for _, stop := range p.stopReaders {
			stop()
		}
	}
}

func (w *world) memberAt(at place) *member { return w.member(wire.ServerID(at)) }

func (w *world) member(id wire.ServerID) *member { return w.members[id-1] }

func (w *world) say(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%10.6f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}
