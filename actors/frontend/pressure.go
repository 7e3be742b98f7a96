package frontend

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/watch"
)

// This file slows the writers whose events a loop cannot deliver as fast as they come, for lack of CPU or of bandwidth.
// It shows in a crowd of watchers that are all behind. A few slow clients never cause it: they pay alone, in shedding.go.

// crowds are those that were behind at the last search.
type crowds struct {
	byPath map[zab.SlowedPath]crowd
	// slowed are the paths that the role is told at each tick.
	slowed []zab.SlowedPath
	// restTicks is how many ticks pass before the next search.
	restTicks int
}

// crowd says whether slowing the writes helps the watchers of one path.
type crowd struct {
	// bytes is how far they were behind at checkedAt.
	bytes     int
	checkedAt time.Duration
	// failures counts the checks in a row at which they had gained nothing.
	failures int
}

const (
	// At maxFailures we stop holding back the ensemble for a crowd, until it has caught up. The memory budget then sheds it.
	maxFailures = 3
	// leastCrowd is the fewest watchers of one loop that count as a crowd, however many loops there are.
	leastCrowd = 4
	// maxSlowedPathBytes bounds what one loop sends around the ensemble at each tick.
	maxSlowedPathBytes = 64 << 10
	// visitsPerTick take about 10 ms. A search of a million watches takes longer than a tick, so one at each tick would
	// leave the loop no time to deliver their events.
	visitsPerTick = 1 << 16
)

func (l *loop) slowWriters() {
	if l.crowds.restTicks > 0 && l.registry.watches.MayLag(l.member.Limits.BehindBytes) {
		l.crowds.restTicks--
	} else {
		l.crowds = l.searchCrowds()
	}
	if len(l.crowds.slowed) > 0 && l.service.role != nil {
		l.service.role.Send(msg.WatchersBehind{Paths: l.crowds.slowed})
	}
}

func (l *loop) searchCrowds() crowds {
	limits := &l.member.Limits
	crowdSize := max(min(leastCrowd, limits.CrowdSize), limits.CrowdSize/len(l.front.loops))
	lags, visits := l.registry.watches.Lags(crowdSize, limits.BehindBytes)
	found := crowds{byPath: map[zab.SlowedPath]crowd{}, restTicks: visits / visitsPerTick}
	pathBytes := 0
	for _, lag := range lags {
		key := zab.SlowedPath{Path: lag.Path, IsRecursive: lag.Kind == watch.Recursive}
		found.byPath[key] = l.checkCrowd(l.crowds.byPath[key], lag)
		if found.byPath[key].failures < maxFailures && pathBytes+len(lag.Path) <= maxSlowedPathBytes {
			found.slowed = append(found.slowed, key)
			pathBytes += len(lag.Path)
		}
	}
	return found
}

// checkCrowd takes the zero value for a new one.
func (l *loop) checkCrowd(c crowd, lag watch.Lag) crowd {
	leastSession, _ := l.member.Config.SessionTimeouts()
	describe := func(line *zerolog.Event) { line.Str("path", lag.Path).Int("watchers", lag.Behind) }
	switch {
	case c.checkedAt == 0:
		l.front.slowdownLog.Write(report.WatchersBehind, describe)
	case c.failures == maxFailures || l.now < c.checkedAt+leastSession/2:
		return c
	case lag.Bytes < c.bytes:
		c.failures = 0
	default:
		c.failures++
	}
	if c.failures == maxFailures {
		l.front.crowdLog.Warn().Func(describe).Msg("watchers stay behind though the writes to their path are slowed; those are no longer held back")
	}
	c.bytes, c.checkedAt = lag.Bytes, l.now
	return c
}
