package bench

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

const (
	// opensAtOnce stays below Java's accept backlog of 50, beyond which a dial waits a second for the kernel to retry.
	opensAtOnce = 32
	callsAtOnce = 256
)

func (r *run) openSessions(ctx context.Context) (Measurement, error) {
	r.enter(Connecting, r.Connections)
	times, began := newTimes(), r.now()
	err := r.each(ctx, opensAtOnce, func(ctx context.Context, i int) (err error) {
		asked := r.now()
		if r.links[i], err = r.open(ctx, i, r.Timeout); err != nil {
			return err
		}
		times.add(r.now() - asked)
		r.meter.done.Add(1)
		return nil
	})
	if err != nil {
		err = fmt.Errorf("opened only %d of %d connections: %w", r.meter.done.Load(), r.Connections, explain(err))
	}
	return times.measurement("open", r.now()-began), err
}

func (r *run) closeSessions() {
	// Sessions expire by themselves, so a server that has stopped answering gets no more than this.
	ctx, cancel := context.WithTimeout(context.Background(), r.Timeout)
	defer cancel()
	_ = r.each(ctx, callsAtOnce, func(_ context.Context, i int) error {
		if r.links[i] != nil {
			r.links[i].close()
		}
		r.meter.done.Add(1)
		return nil
	})
	for _, l := range r.links {
		if l != nil {
			l.conn.Close()
		}
	}
}

// syncAll keeps a follower that lags from answering that a new node is missing.
func (r *run) syncAll(ctx context.Context) error {
	return r.each(ctx, callsAtOnce, func(_ context.Context, i int) error { return r.links[i].sync() })
}

// holdSessions leaves the sessions idle, and then asks each whether it has lasted.
func (r *run) holdSessions(ctx context.Context) error {
	r.enter(Holding, 0)
	if !sleep(ctx, r.Duration) {
		return nil
	}
	r.enter(Measuring, r.Connections)
	times, began := newTimes(), r.now()
	var lost atomic.Int64
	err := r.each(ctx, callsAtOnce, func(_ context.Context, i int) error {
		asked := r.now()
		if r.links[i].call(appendRead(nil, wire.OpExists, systemRoot, 0, false)) == nil {
			times.add(r.now() - asked)
		} else {
			lost.Add(1)
		}
		r.meter.done.Add(1)
		return nil
	})
	r.result.add(times.measurement("exists", r.now()-began))
	r.result.fail(client.ConnectionLoss, lost.Load())
	return err
}

func systemRoot(b []byte, _ int) []byte { return wire.AppendString(b, "/") }

// fanOut has all sessions watch one node, changes it, and times the events.
func (r *run) fanOut(ctx context.Context) error {
	if err := r.makeRoot(); err != nil {
		return err
	}
	if err := r.syncAll(ctx); err != nil {
		return err
	}
	watch := appendRead(nil, wire.OpGetData, r.tree.top, 0, true)
	change := appendSetBody(wire.AppendInt(nil, wire.OpSetData), r.tree.top, 0, r.tree.value)
	return r.inRounds("event", "fan-out", func(round int, times *times) (time.Duration, error) {
		if err := r.each(ctx, callsAtOnce, func(_ context.Context, i int) error { return r.links[i].call(watch) }); err != nil {
			return 0, err
		}
		var changed atomic.Int64
		// A round that has begun is finished, or those who wait would do so for a change that never comes.
		err := r.each(context.WithoutCancel(ctx), r.Connections, func(_ context.Context, i int) error {
			// The last to start makes the change, so that starting the others is not timed.
			if i == r.Connections-1 {
				changed.Store(int64(r.now()))
				if err := r.links[i].call(change); err != nil {
					return err
				}
			}
			if err := r.links[i].awaitEvents(round + 1); err != nil {
				return err
			}
			times.add(r.now() - time.Duration(changed.Load()))
			r.meter.done.Add(1)
			return nil
		})
		return r.now() - time.Duration(changed.Load()), err
	})
}

// storm cuts all connections, and has all sessions resume at once, each on the next server.
func (r *run) storm(ctx context.Context) error {
	var tries, resumed atomic.Int64
	defer func() { r.result.Reconnects, r.result.Retries = resumed.Load(), tries.Load()-resumed.Load() }()
	return r.inRounds("resume", "storm", func(_ int, times *times) (time.Duration, error) {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		for _, l := range r.links {
			l.conn.Close()
		}
		cut := r.now()
		err := r.each(ctx, r.Connections, func(ctx context.Context, i int) error {
			// A slow answer is what a storm is about, so a try gets the whole timeout.
			err := r.persist(ctx, r.links[i].server+1, func(server int, _ time.Duration) error {
				tries.Add(1)
				return r.resume(ctx, i, server)
			})
			if err != nil {
				return fmt.Errorf("cannot resume session %v: %w", r.links[i].hello.Session, err)
			}
			times.add(r.now() - cut)
			resumed.Add(1)
			r.meter.done.Add(1)
			return nil
		})
		return r.now() - cut, err
	})
}

func (r *run) resume(ctx context.Context, i, server int) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	conn, err := client.Resume(ctx, r.servers[server], r.links[i].hello, r.Security)
	if err == nil {
		r.links[i] = newLink(conn, r.links[i].hello, server, r.servers[server])
	}
	return err
}

// inRounds measures something that happens to every session, and the rounds as wholes.
func (r *run) inRounds(single, whole string, play func(round int, single *times) (time.Duration, error)) (err error) {
	r.enter(Measuring, r.Rounds*r.Connections)
	singles, wholes := newTimes(), newTimes()
	var total, took time.Duration
	for round := 0; round < r.Rounds && err == nil; round++ {
		if took, err = play(round, singles); err == nil {
			wholes.add(took)
			total += took
		}
	}
	r.result.add(singles.measurement(single, total))
	r.result.add(wholes.measurement(whole, total))
	return err
}
