// Package chaos tests real members under kills, pauses and partitions, and changes of leader that clients
// must not notice. It is not offered to other programs.
package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/network"
	"github.com/troupe/troupe/e2e/testkit/workload"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of TestChaos's first round; each further round takes the next")
	length    = flag.Duration("length", 0, "how long TestChaos begins new rounds; it plays at least one")
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	// shortestSession is the least that a server grants.
	shortestSession = 2 * harness.Tick
	longSession     = harness.Patience
)

// newEnsemble writes the files of some voters, and of observers with the ids above theirs.
func newEnsemble(t *testing.T, voters, observers int, config ...string) *harness.Ensemble {
	t.Helper()
	e := harness.New(t, harness.Options{Config: config}, slices.Repeat([]harness.Kind{harness.Troupe}, voters+observers)...)
	e.Observe(e.Members[voters:]...)
	return e
}

func TestChaos(t *testing.T) {
	t.Parallel()
	for _, shape := range []struct{ voters, observers int }{{3, 0}, {5, 1}} {
		// make race picks the subtest "3+0" by its name.
		t.Run(fmt.Sprintf("%d+%d", shape.voters, shape.observers), func(t *testing.T) {
			t.Parallel()
			for seed, end := *firstSeed, time.Now().Add(*length); ; seed++ {
				passed := t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { playRound(t, seed, shape.voters, shape.observers) })
				if !passed || time.Now().After(end) {
					return
				}
			}
		})
	}
}

// playRound takes a new ensemble through every kind of fault. So a history stays short enough to check,
// however long the run.
func playRound(t *testing.T, seed uint64, voters, observers int) {
	// The limits are short, so that faults of a second or two reach them.
	e := newEnsemble(t, voters, observers, "leaderTimeout=400", "syncLimit=8", "initLimit=20", "snapCount=1000")
	n := &nemesis{t: t, ensemble: e, voters: e.Members[:voters], network: network.New(t, e), random: rand.New(rand.NewPCG(seed, uint64(voters)))}
	e.WatchDisks()
	e.StartAll()
	n.load = workload.New(t, e, seed)
	// One writer stays with each member through whatever happens to it.
	for _, m := range e.Members {
		n.load.AddWriter(workload.Patient, longSession, m)
	}
	n.load.AddWriter(workload.Patient, shortestSession, e.Members...)
	n.load.AddWriter(workload.Restless, longSession, e.Members...)
	n.load.AddWriter(workload.Restless, longSession, e.Members...)
	// Each lock has two contenders: one that stays with a member, and one that roams.
	for i, m := range e.Members {
		lock, timeout := fmt.Sprint("/lock-", i), shortestSession+n.upTo(harness.Tick)*time.Duration(i)
		n.load.AddContender(lock, timeout, 2*maxFaultLength, m)
		n.load.AddContender(lock, shortestSession, maxFaultLength, e.Members...)
	}
	n.load.Advance()
	n.playAll()
	if tally := n.load.Finish(); tally.Holds == 0 || tally.Unanswered == 0 {
		t.Error("the history lacks locks, or writes that lost their connection")
	}
}
