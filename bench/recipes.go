package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

// This file has the scenarios in which a client's next request depends on the last reply. Any error ends them.

// repeat has each of the workers take step after step, through the warm-up and the duration. One that ends after that adds to the
// latencies, so that a final stall shows, but not to the rate.
func (r *run) repeat(ctx context.Context, name string, workers int, step func(worker int) error) error {
	s, ownCPU := r.beginSchedule(ctx)
	defer ownCPU() // Its figure is for a request, and a step has any number of those.
	times := newLatencyRecorder()
	var inTime atomic.Int64
	err := r.each(ctx, workers, func(ctx context.Context, i int) error {
		for began := r.now(); i < workers && began < s.end && ctx.Err() == nil; {
			if err := step(i); err != nil {
				r.countError(err)
				return err
			}
			now := r.now()
			if now >= s.measure {
				times.add(now - began)
			}
			if now >= s.measure && now < s.end {
				inTime.Add(1)
			}
			began = now
			r.meter.done.Add(1)
		}
		return nil
	})
	r.result.add(measurement(name, times.histogram, inTime.Load(), max(0, min(r.now(), s.end)-s.measure)))
	return err
}

func (r *run) makeSharedRoot(ctx context.Context) error {
	if err := r.makeRoot(); err != nil {
		return err
	}
	return r.catchUpAll(ctx)
}

// passLock follows Curator's InterProcessMutex, and holds the lock for no time.
func (r *run) passLock(ctx context.Context) error {
	if err := r.makeSharedRoot(ctx); err != nil {
		return err
	}
	var lastHolder atomic.Pointer[string]
	prefix := r.tree.root + "/"
	join := appendCreate(nil, fixedPath(prefix+"lock-"), 0, nil, wire.EphemeralSequential)
	return r.repeat(ctx, "lock", r.Connections, func(i int) (err error) {
		c := r.conns[i]
		defer func() {
			if err != nil {
				_ = r.endSession(c) // Otherwise the others would wait behind its node.
			}
		}()
		if err := c.call(join); err != nil {
			return err
		}
		reply := wire.NewDecoder(c.body)
		own := reply.Text()
		if err := r.awaitLock(c, bytes.TrimPrefix([]byte(own), []byte(prefix))); err != nil {
			return err
		}
		if last := lastHolder.Swap(&own); last != nil && *last > own {
			return fmt.Errorf("%w: %s got the lock before %s", ErrProtocol, *last, own)
		}
		return c.call(appendDelete(nil, fixedPath(own), 0))
	})
}

func (r *run) awaitLock(c *clientConn, own []byte) error {
	for {
		if err := c.call(appendRead(nil, wire.OpGetChildren, r.tree.rootPath, 0, false)); err != nil {
			return err
		}
		ahead := nameBefore(c.body, own)
		if ahead == nil {
			return nil
		}
		events := c.events
		err := c.call(appendRead(nil, wire.OpGetData, fixedPath(r.tree.root+"/"+string(ahead)), 0, true))
		if refusal, isRefusal := errors.AsType[*client.Error](err); isRefusal && refusal.Code == wire.NoNode {
			continue
		}
		if err == nil {
			err = c.awaitEvents(events + 1)
		}
		if err != nil {
			return err
		}
	}
}

// nameBefore returns the greatest name in a list that is below own, or nil.
func nameBefore(list, own []byte) (ahead []byte) {
	d := wire.NewDecoder(list)
	for range d.Count(lengthBytes) {
		if name := d.Buffer(); bytes.Compare(name, own) < 0 && bytes.Compare(name, ahead) > 0 {
			ahead = name
		}
	}
	return ahead
}

// discover has one provider leave and return in turn. Each change is done when every watcher has the new list.
func (r *run) discover(ctx context.Context) error {
	if _, err := r.fill(ctx, Preparing); err != nil {
		return err
	}
	if err := r.catchUpAll(ctx); err != nil {
		return err
	}
	list := appendRead(nil, wire.OpGetChildren2, r.tree.parent, 0, true)
	if err := r.each(ctx, callsAtOnce, func(_ context.Context, i int) error { return r.conns[i].call(list) }); err != nil {
		return err
	}
	changes := 0
	return r.repeat(ctx, "change", 1, func(int) error {
		provider := changes / 2 % r.Keys
		change, providers := appendDelete(nil, r.tree.key, provider), r.Keys-1
		if changes%2 == 1 {
			change, providers = appendCreate(nil, r.tree.key, provider, r.tree.value, wire.Persistent), r.Keys
		}
		changes++
		if err := r.conns[0].call(change); err != nil {
			return err
		}
		return r.each(context.WithoutCancel(ctx), r.Connections, func(_ context.Context, i int) error {
			return r.conns[i].listAgain(changes, list, providers)
		})
	})
}

func (c *clientConn) listAgain(events int, list []byte, wantNames int) error {
	if err := c.awaitEvents(events); err != nil {
		return err
	}
	if err := c.call(list); err != nil {
		return err
	}
	reply := wire.NewDecoder(c.body)
	if names := int(reply.Int()); names != wantNames {
		return fmt.Errorf("%w: after the event %s listed %d names, not %d", ErrProtocol, c.address, names, wantNames)
	}
	return nil
}

// churn gives each connection's turn a new session.
func (r *run) churn(ctx context.Context) error {
	if err := r.makeRoot(); err != nil {
		return err
	}
	r.closeSessions() // They would count towards maxClientCnxns.
	clear(r.conns)
	register := appendCreate(nil, fixedPath(r.tree.root+"/member-"), 0, r.tree.value, wire.EphemeralSequential)
	return r.repeat(ctx, "session", r.Connections, func(i int) error {
		c, err := r.open(context.WithoutCancel(ctx), i, r.Timeout)
		if err != nil {
			return withLikelyCause(err)
		}
		return cmp.Or(c.call(register), r.endSession(c))
	})
}
