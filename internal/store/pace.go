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
)

// pace slows a snapshot down for the sake of the writes beside it. It does not if there are none, or if
// they are so many that the log, which a restart has to replay, would run away.
type pace struct {
	// logBytes is how much the log has grown, and logBegan what that was when the snapshot began.
	logBytes               *atomic.Int64
	logBegan, writtenBytes int64
	workingSince           time.Time
}

// restAfter returns how long to rest after a block that is written by now.
func (p *pace) restAfter(blockBytes int, now time.Time) (rest time.Duration) {
	p.writtenBytes += int64(blockBytes)
	if grown := p.logBytes.Load() - p.logBegan; grown > 0 && p.writtenBytes >= comfortableLead*grown {
		rest = min(restFactor*now.Sub(p.workingSince), maxRest)
	}
	return rest
}

func (p *pace) afterBlock(blockBytes int) {
	time.Sleep(p.restAfter(blockBytes, time.Now()))
	p.workingSince = time.Now()
}
