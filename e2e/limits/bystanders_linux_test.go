package limits_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// shortestSession is the least timeout that a server grants at the default tickTime.
const shortestSession = 4 * time.Second

// usualSession is a timeout that applications choose.
const usualSession = 30 * time.Second

// promptRead is how long a bystander's read may wait in `make limits`, at the 99th percentile.
const promptRead = 100 * time.Millisecond

// bystanderCount covers a reader and a writer, each with and without a watch. A client that did both would
// send no read while its write waits, and so miss the stalls.
const bystanderCount = 4

// bystanders are ordinary clients that are busy all the time. Like real clients, they give up when they
// hear nothing for two thirds of their session timeout.
type bystanders struct {
	t       *testing.T
	rounds  [bystanderCount]atomic.Int64
	leaving atomic.Bool
	running sync.WaitGroup

	mu      sync.Mutex
	failure error
	// recent has the waits since the last call of readsWerePrompt.
	all, recent waits
}

func standBy(t *testing.T, m *harness.Member) *bystanders {
	const pause = 20 * time.Millisecond
	b := &bystanders{t: t}
	// A quick run shares the machine with other tests, which can hold up any process for seconds.
	for i, c := range connectMany(t, m, loopback, bystanderCount, byMode(usualSession, shortestSession)) {
		// The event loops take connections in turn, so the two readers are on different loops.
		one := bystander{link: c.Link(), path: fmt.Sprint("/bystander", i), writes: i >= 2, watches: i%2 == 1}
		c.Call(raw.Create(one.path, "", raw.Plain))
		one.link.Patience = time.Duration(c.TimeoutMillis) * time.Millisecond * 2 / 3
		b.running.Go(func() {
			for ; !b.leaving.Load(); time.Sleep(pause) {
				wait, err := one.round()
				b.record(one, wait, err)
				if err != nil {
					return
				}
				b.rounds[i].Add(1)
			}
		})
	}
	t.Cleanup(func() {
		if err := b.gaveUp(); err != nil {
			t.Error(err)
		}
		b.leaving.Store(true)
	})
	return b
}

func (b *bystanders) record(one bystander, wait time.Duration, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err != nil:
		b.failure = fmt.Errorf("the bystander (writes: %t, watches: %t): %w", one.writes, one.watches, err)
	case one.writes:
		b.all.writes, b.recent.writes = append(b.all.writes, wait), append(b.recent.writes, wait)
	default:
		b.all.reads, b.recent.reads = append(b.all.reads, wait), append(b.recent.reads, wait)
	}
}

func (b *bystanders) gaveUp() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failure
}

// othersAreServed waits for a few more rounds of each bystander.
func (b *bystanders) othersAreServed() {
	b.t.Helper()
	var goals [bystanderCount]int64
	for i := range goals {
		goals[i] = b.rounds[i].Load() + 3
	}
	for i, goal := range goals {
		for b.rounds[i].Load() < goal {
			harness.Check(b.t, b.gaveUp())
			time.Sleep(5 * time.Millisecond)
		}
	}
}

// readsWerePrompt judges the waits since its last call. It does so only in full, when nothing else runs.
func (b *bystanders) readsWerePrompt(during string) {
	b.t.Helper()
	b.othersAreServed()
	b.mu.Lock()
	recent := b.recent
	b.recent = waits{}
	b.mu.Unlock()
	b.t.Logf("during %s, %v", during, recent)
	if p99 := percentile(recent.reads, 99); *inFull && p99 > promptRead {
		b.t.Errorf("during %s, the p99 of the bystanders' reads is %v, and should be under %v", during, p99, promptRead)
	}
}

func (b *bystanders) leave() waits {
	b.leaving.Store(true)
	b.running.Wait()
	harness.Check(b.t, b.failure)
	return b.all
}

// bystander is one of them, with a node of its own.
type bystander struct {
	link            *raw.Link
	path            string
	writes, watches bool
}

// round returns how long a read or a write waited for its reply.
func (b bystander) round() (time.Duration, error) {
	look := raw.Look(raw.OpGetData, b.path)
	if b.watches {
		look = raw.LookAndWatch(raw.OpGetData, b.path)
	}
	began := time.Now()
	if _, err := b.link.Call(look); err != nil || !b.writes {
		return time.Since(began), err
	}
	began = time.Now()
	err := b.write()
	return time.Since(began), err
}

func (b bystander) write() error {
	if err := b.link.Send(touch(b.path)); err != nil {
		return err
	}
	if b.watches {
		next, err := b.link.Next()
		if err != nil {
			return fmt.Errorf("waiting for an event: %w", err)
		}
		if next.Event == nil {
			return errors.New("the reply to a write came before its event")
		}
	}
	_, err := b.link.NextReply()
	return err
}

// waits are the times from requests to their replies.
type waits struct{ reads, writes []time.Duration }

func (w waits) String() string {
	describe := func(list []time.Duration) string {
		return fmt.Sprintf("up to %d ms (p99 %d ms)", percentile(list, 100).Milliseconds(), percentile(list, 99).Milliseconds())
	}
	return fmt.Sprintf("%d reads of bystanders waited %s, and their writes %s", len(w.reads), describe(w.reads), describe(w.writes))
}

func percentile[T int | time.Duration](values []T, percent int) T {
	return slices.Sorted(slices.Values(values))[(len(values)-1)*percent/100]
}
