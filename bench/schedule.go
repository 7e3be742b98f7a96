package bench

import (
	"context"
	"sync"
	"time"
)

// schedule is the times of traffic, on the run's clock. At a fixed rate, the connections take turns.
type schedule struct {
	start, measure, end time.Duration
	rate, connections   int64
}

// due is when request n of all connections should be sent. Seconds are kept apart, so that nothing overflows.
func (s schedule) due(n int64) time.Duration {
	return s.start + time.Duration(n/s.rate)*time.Second + time.Duration((n%s.rate*int64(time.Second)+s.rate-1)/s.rate)
}

// dueBy is how many requests are due at or before a time.
func (s schedule) dueBy(now time.Duration) int64 {
	passed := min(now, s.end-1) - s.start
	return int64(passed/time.Second)*s.rate + int64(passed%time.Second)*s.rate/int64(time.Second) + 1
}

// dueOf is how many of those are one connection's.
func (s schedule) dueOf(connection int, now time.Duration) int64 {
	return (s.dueBy(now) + s.connections - 1 - int64(connection)) / s.connections
}

// govern has a connection's pipeline keep the rate, if there is one.
func (s schedule) govern(p *pipeline, connection int) {
	if s.rate > 0 {
		p.due = func(n int64) time.Duration { return s.due(n*s.connections + int64(connection)) }
	}
}

// beginSchedule starts the warm-up, and enters the measurement when it is over. ownCPU must be called at the end, and
// returns what this process has used since then.
func (r *run) beginSchedule(ctx context.Context) (s schedule, ownCPU func() time.Duration) {
	r.enter(WarmingUp, 0)
	s = schedule{start: r.now(), rate: int64(r.Rate), connections: int64(r.Connections)}
	s.measure = s.start + r.Warmup
	s.end = s.measure + r.Duration
	ctx, stop := context.WithCancel(ctx)
	atStart := make(chan time.Duration, 1)
	go func() {
		defer close(atStart)
		if r.Warmup == 0 || sleep(ctx, s.measure-r.now()) {
			r.enter(Measuring, 0)
			atStart <- cpuTime()
		}
	}()
	return s, func() time.Duration {
		stop()
		if before, hasMeasured := <-atStart; hasMeasured {
			return cpuTime() - before
		}
		return 0
	}
}

// pace wakes each connection's pipeline when its next request is due, until stop is called.
func (r *run) pace(s schedule, pipelines []*pipeline) (stop func()) {
	const longestNap = 20 * time.Millisecond
	ctx, cancel := context.WithCancel(context.Background())
	var pacer sync.WaitGroup
	pacer.Go(func() {
		for woken := int64(0); s.rate > 0 && ctx.Err() == nil && r.now() < s.end; {
			due := s.dueBy(r.now())
			for n := max(woken, due-s.connections); n < due; n++ {
				pipelines[n%s.connections].wakeSender()
			}
			woken = due
			preciseSleep(min(min(s.due(due), s.end)-r.now(), longestNap))
		}
		for _, p := range pipelines {
			p.wakeSender()
		}
	})
	return func() {
		cancel()
		pacer.Wait()
	}
}

// isMissed judges a run that has ended with so many requests unsent, and so many answered while it measured. The last few
// are always cut off, and on a slow link a round trip's worth is under way. That never excuses half of a short run.
func (s schedule) isMissed(unsent, answered int64, ended time.Duration) bool {
	wanted := s.dueBy(ended) - s.dueBy(min(s.measure, ended))
	return unsent > max(s.dueBy(ended)/100, s.rate/10, 1) || wanted-answered > max(wanted/10, min(s.rate, wanted/2), 1)
}

// isFillTooSlow judges a fill that has created count nodes in so many seconds.
func isFillTooSlow(count int64, rate int, seconds float64) bool {
	planned := float64(count) / float64(rate)
	return seconds > 1.01*planned+min(1, planned+0.1)
}
