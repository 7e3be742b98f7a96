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
	times := newLatencyRecorder()
	began := r.now()
	err := r.each(ctx, opensAtOnce, func(ctx context.Context, i int) (err error) {
		asked := r.now()
		if r.conns[i], err = r.open(ctx, i, r.Timeout); err != nil {
			return err
		}
		times.add(r.now() - asked)
		r.meter.done.Add(1)
		return nil
	})
	if err != nil {
		err = fmt.Errorf("opened only %d of %d connections: %w", r.meter.done.Load(), r.Connections, withLikelyCause(err))
	}
	return times.measurement("open", r.now()-began), err
}

func (r *run) closeSessions() {
	// Sessions expire by themselves, so a server that has stopped answering gets no more than this.
	ctx, cancel := context.WithTimeout(context.Background(), r.Timeout)
	defer cancel()
	_ = r.each(ctx, callsAtOnce, func(_ context.Context, i int) error {
		if r.conns[i] != nil {
			r.conns[i].close()
		}
		r.meter.done.Add(1)
		return nil
	})
	for _, c := range r.conns {
		if c != nil {
			c.socket.Close()
		}
	}
}

// endSession is for a session whose ephemeral nodes the tree cannot name. If its connection is lost, they would keep the
// root from being deleted, so the session is ended over a new one. The error is that of the first try.
func (r *run) endSession(c *clientConn) error {
	lost := c.endSession()
	if lost == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeLimit)
	defer cancel()
	// If this fails too, cleaning up names the root.
	_ = r.retry(ctx, c.server+1, func(server int, limit time.Duration) error {
		resumed, err := r.resume(ctx, c, server, limit)
		if err != nil {
			return err
		}
		return resumed.endSession()
	})
	return lost
}

// catchUpAll keeps a server that lags from answering that a new node is missing. Each connection makes a write that changes
// nothing. A sync would not do: a ZooKeeper leader answers it before it has applied what its followers have acknowledged.
func (r *run) catchUpAll(ctx context.Context) error {
	check := wire.AppendMultiPart(wire.AppendInt(nil, wire.OpMulti), wire.OpCheck)
	check = wire.AppendMultiEnd(appendDeleteBody(check, r.tree.rootPath, 0)) // A check has the fields of a delete.
	return r.each(ctx, callsAtOnce, func(_ context.Context, i int) error { return r.conns[i].call(check) })
}

// holdSessions leaves the sessions idle, and then asks each whether it has lasted.
func (r *run) holdSessions(ctx context.Context) error {
	r.enter(Holding, 0)
	if !sleep(ctx, r.Duration) {
		return nil
	}
	r.enter(Measuring, r.Connections)
	times := newLatencyRecorder()
	began := r.now()
	err := r.each(ctx, callsAtOnce, func(_ context.Context, i int) error {
		asked := r.now()
		// This scenario makes no root, so no ACL can refuse the request.
		if err := r.conns[i].call(appendRead(nil, wire.OpExists, r.tree.rootPath, 0, false)); client.HasCode(err, wire.NoNode) || err == nil {
			times.add(r.now() - asked)
		} else {
			r.countError(err)
		}
		r.meter.done.Add(1)
		return nil
	})
	r.result.add(times.measurement("exists", r.now()-began))
	return err
}

// fanOut has all sessions watch one node, changes it, and times the events.
func (r *run) fanOut(ctx context.Context) error {
	if err := r.makeSharedRoot(ctx); err != nil {
		return err
	}
	watch := appendRead(nil, wire.OpGetData, r.tree.rootPath, 0, true)
	change := appendSetBody(wire.AppendInt(nil, wire.OpSetData), r.tree.rootPath, 0, r.tree.value)
	return r.inRounds("event", "fan-out", func(round int, times *latencyRecorder) (time.Duration, error) {
		if err := r.each(ctx, callsAtOnce, func(_ context.Context, i int) error { return r.conns[i].call(watch) }); err != nil {
			return 0, err
		}
		var changed atomic.Int64
		// Do not cancel a round that has begun, or its watchers could wait for a change that is never made.
		err := r.each(context.WithoutCancel(ctx), r.Connections, func(_ context.Context, i int) error {
			// The last to start makes the change, so that starting the others is not timed.
			if i == r.Connections-1 {
				changed.Store(int64(r.now()))
				if err := r.conns[i].call(change); err != nil {
					return err
				}
			}
			if err := r.conns[i].awaitEvents(round + 1); err != nil {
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
	var failed, resumed atomic.Int64
	defer func() {
		r.result.Reconnects = resumed.Load()
		r.result.Retries = failed.Load()
	}()
	return r.inRounds("resume", "storm", func(_ int, times *latencyRecorder) (time.Duration, error) {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		for _, c := range r.conns {
			c.socket.Close()
		}
		cut := r.now()
		err := r.each(ctx, r.Connections, func(ctx context.Context, i int) error {
			// This scenario measures slow handshakes, so each try gets the whole timeout.
			err := r.retry(ctx, r.conns[i].server+1, func(server int, _ time.Duration) error {
				c, err := r.resume(ctx, r.conns[i], server, r.Timeout)
				if err == nil {
					r.conns[i] = c
				} else if ctx.Err() == nil {
					failed.Add(1)
				}
				return err
			})
			if err != nil {
				return fmt.Errorf("cannot resume session %v: %w", r.conns[i].handshake.Session, err)
			}
			times.add(r.now() - cut)
			resumed.Add(1)
			r.meter.done.Add(1)
			return nil
		})
		return r.now() - cut, err
	})
}

func (r *run) resume(ctx context.Context, old *clientConn, server int, limit time.Duration) (*clientConn, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	conn, err := client.Resume(ctx, r.servers[server], old.handshake, r.Security)
	if err != nil {
		return nil, err
	}
	return newClientConn(conn, old.handshake, server, r.servers[server]), nil
}

// inRounds runs play once for each round. It reports the latency for each session under the name single, and the
// duration of each round under the name whole. A round that is cut short adds to the latencies, but not to the rate.
func (r *run) inRounds(single, whole string, play func(round int, single *latencyRecorder) (time.Duration, error)) (err error) {
	r.enter(Measuring, r.Rounds*r.Connections)
	singles := newLatencyRecorder()
	wholes := newLatencyRecorder()
	var total, took time.Duration
	for round := 0; round < r.Rounds && err == nil; round++ {
		if took, err = play(round, singles); err == nil {
			wholes.add(took)
			total += took
		} else {
			r.countError(err)
		}
	}
	r.result.add(measurement(single, singles.histogram, wholes.histogram.TotalCount()*int64(r.Connections), total))
	r.result.add(wholes.measurement(whole, total))
	return err
}
