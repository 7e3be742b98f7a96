// Package bench puts load on any ZooKeeper server or ensemble and measures it. It has a client of its
// own, which works in batches and allocates nothing for a request, so that the server is what gets
// measured. It is not offered to other programs.
package bench

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

// ErrInterrupted reports a run whose context ended early.
var ErrInterrupted = errors.New("interrupted")

// run is one use of Run.
type run struct {
	Options
	servers []string
	tree    *tree
	// conns holds the connections. The goroutine that uses one may replace it after a reconnect.
	conns  []*clientConn
	began  time.Time
	meter  meter
	result Result
	// errorsMu guards result.Errors while the connections' goroutines run.
	errorsMu sync.Mutex
}

// Run runs a scenario under a new node, and deletes that node afterwards, even if ctx ends. The result holds what
// was measured even if there is an error. Requests that fail under measurement are only counted.
func Run(ctx context.Context, o Options) (Result, error) {
	target, err := o.check()
	if err != nil {
		return Result{}, err
	}
	root := target.Chroot + "/troupe-bench-" + strings.ToLower(rand.Text()[:8])
	r := &run{Options: o, servers: target.Servers, tree: newTree(root, o), conns: make([]*clientConn, o.Connections), began: time.Now()}
	if err := r.tree.checkLengths(o.Settings); err != nil {
		return Result{}, err
	}
	r.result = Result{Settings: o.Settings, Root: root, Measurements: []Measurement{}, Errors: map[string]int64{}}
	defer r.meter.report(o.OnProgress)()

	err = r.runScenario(ctx)
	r.result.Interrupted = ctx.Err() != nil
	if r.result.Interrupted && (err == nil || errors.Is(err, context.Canceled)) {
		err = ErrInterrupted
	}
	r.enter(Closing, o.Connections)
	r.closeSessions()
	if !o.Keep {
		if left := r.cleanUp(context.WithoutCancel(ctx)); left != nil {
			err = errors.Join(err, fmt.Errorf("%s is left behind, for deleteall of troupe cli: %w", root, left))
		}
	} else if err != nil && len(r.tree.mayExist) > 0 {
		// There may be no table to say so.
		err = errors.Join(err, fmt.Errorf("the nodes below %s are kept", root))
	}
	return r.result, err
}

func (r *run) runScenario(ctx context.Context) error {
	opened, err := r.openSessions(ctx)
	if err != nil {
		return err
	}
	switch r.Scenario {
	case Sessions:
		r.result.add(opened)
		return r.holdSessions(ctx)
	case Watches:
		return r.fanOut(ctx)
	case Reconnect:
		return r.storm(ctx)
	case Lock:
		return r.passLock(ctx)
	case Discovery:
		return r.discover(ctx)
	case Churn:
		return r.churn(ctx)
	case Fill:
		filled, err := r.fill(ctx, Measuring)
		r.result.add(filled)
		return err
	default:
		return r.traffic(ctx)
	}
}

// now is the run's clock. A Duration is cheaper to keep and to compare than a Time.
func (r *run) now() time.Duration { return time.Since(r.began) }

func (r *run) enter(phase Phase, total int) {
	r.meter.enter(phase, total)
	if r.OnPhase != nil {
		r.OnPhase(phase)
	}
}

func (r *run) countFailed(code wire.Code, count int64) {
	r.errorsMu.Lock()
	defer r.errorsMu.Unlock()
	r.result.fail(code, count)
}

// countError counts a step that was refused, or that got no answer.
func (r *run) countError(err error) {
	if refusal, isRefusal := errors.AsType[*client.Error](err); isRefusal {
		r.countFailed(refusal.Code, 1)
	} else if !errors.Is(err, ErrProtocol) && !errors.Is(err, context.Canceled) {
		r.countFailed(client.ConnectionLoss, 1)
	}
}

// each calls work for every connection, at most atOnce at a time. The first error cancels the others' context.
func (r *run) each(ctx context.Context, atOnce int, work func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(atOnce, r.Connections) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < r.Connections && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := work(ctx, i); err != nil {
					cancel(err)
				}
			}
		})
	}
	workers.Wait()
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return ctx.Err()
}

func (r *run) open(ctx context.Context, server int, limit time.Duration) (*clientConn, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	server %= len(r.servers)
	conn, handshake, err := client.Open(ctx, r.servers[server], r.Timeout, r.Security)
	if err != nil {
		return nil, err
	}
	return newClientConn(conn, handshake, server, r.servers[server]), nil
}

// retry tries one server after another, from the given one, until a try succeeds or the timeout is over.
func (r *run) retry(ctx context.Context, server int, try func(server int, limit time.Duration) error) error {
	// Java can leave a handshake unanswered that comes just as it stops serving, so the first tries are short.
	const firstLimit, leastPause = 250 * time.Millisecond, 2 * time.Millisecond
	began := time.Now()
	limit := firstLimit
	for ; ; server++ {
		err := try(server%len(r.servers), limit)
		if err == nil || time.Since(began) > r.Timeout {
			return withLikelyCause(err)
		}
		if errors.Is(err, context.DeadlineExceeded) {
			limit *= 2
		}
		// The pause is 2% of the time so far: long enough to leave the CPU to an election, and short enough to
		// time it.
		if !sleep(ctx, leastPause+time.Since(began)/50) {
			return ctx.Err()
		}
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
