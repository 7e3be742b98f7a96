package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

func (r *run) makeRoot() error {
	err := r.conns[0].call(appendCreate(nil, r.tree.rootPath, 0, nil, wire.Persistent))
	if _, refused := errors.AsType[*client.Error](err); !refused {
		r.tree.mayExist = append(r.tree.mayExist, nodeRange{r.tree.rootPath, 0, 1})
	}
	if err != nil {
		return fmt.Errorf("cannot create %s: %w; to work below another node, which must exist, add its path to --servers", r.tree.root, err)
	}
	return nil
}

// fill makes the root and the keys, and measures the keys.
func (r *run) fill(ctx context.Context, phase Phase) (Measurement, error) {
	rate := 0
	if phase == Measuring {
		rate = r.Rate
	}
	r.enter(Preparing, r.tree.parents)
	if err := r.makeRoot(); err != nil {
		return Measurement{}, err
	}
	if _, err := r.createAll(ctx, r.tree.parent, r.tree.parents, nil, rate); err != nil {
		return Measurement{}, err
	}
	r.enter(phase, r.Keys)
	cpu := cpuTime()
	filled, err := r.createAll(ctx, r.tree.key, r.Keys, r.tree.value, rate)
	if phase == Measuring {
		r.result.setCPU(cpuTime()-cpu, filled.Count)
		r.result.RateMissed = rate > 0 && isFillTooSlow(filled.Count, rate, filled.Seconds)
	}
	return filled, err
}

// createAll creates count nodes of a series, divided among the connections. A rate of 0 is no limit. It stops at
// the first error.
func (r *run) createAll(ctx context.Context, name pathAppender, count int, value []byte, rate int) (Measurement, error) {
	spans := make([]nodeRange, r.Connections)
	times := newLatencyRecorder()
	began := r.now()
	s := schedule{start: began, end: maxTime, rate: int64(rate), connections: int64(min(r.Connections, count))}
	pipelines := make([]*pipeline, s.connections)
	for i := range pipelines {
		pipelines[i] = r.newPipeline(min(r.Depth, count/len(pipelines)+1), r.tree.requestBytes(len(value)))
		s.govern(pipelines[i], i)
	}
	defer r.pace(s, pipelines)()
	err := r.each(ctx, r.Connections, func(ctx context.Context, i int) error {
		if i >= len(pipelines) {
			return nil
		}
		// The first connections take the remainder, as their turns come first.
		share, remainder := count/len(pipelines), count%len(pipelines)
		from, to := i*share+min(i, remainder), (i+1)*share+min(i+1, remainder)
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		var refusal error
		p := pipelines[i]
		p.sendLimit = func(now time.Duration) (int64, bool) {
			if rate > 0 && s.dueOf(i, now) < int64(to-from) {
				return s.dueOf(i, now), false
			}
			return int64(to - from), true
		}
		p.request = func(b []byte, n int64) ([]byte, operation) {
			return appendCreate(b, name, from+int(n), value, wire.Persistent), opCreate
		}
		p.onReplies = func(now time.Duration, batch []outcome) {
			r.meter.done.Add(int64(len(batch)))
			for _, o := range batch {
				if o.code != wire.OK {
					refusal = &client.Error{Code: o.code}
					r.countFailed(o.code, 1)
					stop()
				}
			}
			times.addBatch(now, slices.DeleteFunc(batch, func(o outcome) bool { return o.code != wire.OK }))
		}
		err := p.run(ctx, r.conns[i])
		r.countFailed(client.ConnectionLoss, p.unanswered())
		spans[i] = nodeRange{name, from, from + int(p.sent.Load())}
		if hungUp(err) && len(value) > 0 {
			err = fmt.Errorf("%w; a server also hangs up on a request over jute.maxbuffer, by default 1 MiB", err)
		}
		if err = errors.Join(refusal, err); err != nil {
			return fmt.Errorf("cannot create the nodes below %s: %w", r.tree.root, err)
		}
		return nil
	})
	r.tree.mayExist = append(r.tree.mayExist, spans...)
	took := r.now() - began
	if rate > 0 {
		// The first request is due at once, so the last one's turn ends only when the next would be due.
		took = max(took, s.due(times.histogram.TotalCount())-began)
	}
	return times.measurement("create", took), err
}

// cleanUp deletes what the run may have made, children first. It outlasts a change of leader.
func (r *run) cleanUp(ctx context.Context) error {
	spans := slices.Clone(r.tree.mayExist)
	slices.Reverse(spans)
	// before[i] is the number of nodes in the spans before span i.
	before := make([]int, len(spans)+1)
	for i, s := range spans {
		before[i+1] = before[i] + s.to - s.from
	}
	total := before[len(spans)]
	if total == 0 {
		return nil
	}
	r.enter(Cleaning, total)
	request := func(b []byte, n int) []byte {
		i := sort.SearchInts(before, n+1) - 1
		return appendDelete(b, spans[i].name, spans[i].from+n-before[i])
	}
	for next := 0; next < total; {
		var c *clientConn
		err := r.retry(ctx, 0, func(server int, limit time.Duration) (err error) {
			c, err = r.open(ctx, server, limit)
			return err
		})
		if err != nil {
			return err
		}
		answered, refusal, lost := r.deleteRange(ctx, c, request, next, total)
		c.close()
		if refusal != nil || answered == 0 || errors.Is(lost, ErrProtocol) {
			return errors.Join(refusal, lost)
		}
		next += answered
	}
	return nil
}

func (r *run) deleteRange(ctx context.Context, c *clientConn, request func([]byte, int) []byte, from, to int) (answered int, refusal, lost error) {
	const depth = 1000
	p := r.newPipeline(depth, r.tree.requestBytes(0))
	p.sendLimit = fixedLimit(to - from)
	p.request = func(b []byte, n int64) ([]byte, operation) { return request(b, from+int(n)), opDelete }
	p.onReplies = func(_ time.Duration, batch []outcome) {
		r.meter.done.Add(int64(len(batch)))
		for _, o := range batch {
			if o.code != wire.OK && o.code != wire.NoNode && refusal == nil {
				refusal = &client.Error{Code: o.code}
			}
		}
	}
	lost = p.run(ctx, c)
	return int(p.answered.Load()), refusal, lost
}
