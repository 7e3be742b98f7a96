package store

import (
	"sync/atomic"
	"time"
)

const (
	// A snapshot that has written this many times as much as the log meanwhile can afford to rest.
	comfortableLead = 8
	// A rest is so many times as long as the work before it.
	restFactor = 4
	// maxRest keeps a stall of the disk from being paid for again, and whoever stops the snapshot from waiting.
	maxRest = 20 * time.Millisecond
	// A log that has stood still for this long has no writers.
	quietAfter = 100 * time.Millisecond
)

// pace slows a snapshot down for the sake of the writes beside it. It does not if there are none, or if
// they are so many that the log, which a restart has to replay, would run away.
type pace struct {
	// logBytes is how much the log has grown. It was logBegan when the snapshot began, and logSeen at grewAt.
	logBytes                        *atomic.Int64
	logBegan, logSeen, writtenBytes int64
	grewAt, workingSince            time.Time
}

func newPace(logBytes *atomic.Int64, now time.Time) *pace {
	began := logBytes.Load()
	return &pace{logBytes: logBytes, logBegan: began, logSeen: began, workingSince: now}
}

// restAfter returns how long to rest after a block that is written by now.
func (p *pace) restAfter(blockBytes int, now time.Time) time.Duration {
	p.writtenBytes += int64(blockBytes)
	if logBytes := p.logBytes.Load(); logBytes != p.logSeen {
		p.logSeen, p.grewAt = logBytes, now
	}
	if now.Sub(p.grewAt) >= quietAfter || p.writtenBytes < comfortableLead*(p.logSeen-p.logBegan) {
		return 0
	}
	return min(restFactor*now.Sub(p.workingSince), maxRest)
}

func (p *pace) afterBlock(blockBytes int) {
	time.Sleep(p.restAfter(blockBytes, time.Now()))
	p.workingSince = time.Now()
}
