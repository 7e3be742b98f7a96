package store

import (
	"sync/atomic"
	"testing"
	"time"
)

func TestASnapshotRestsOnlyBesideAModestLoad(t *testing.T) {
	const blockBytes, logBegan = 8000, 500
	for name, c := range map[string]struct {
		grown      int64
		work, want time.Duration
	}{
		"no writes":      {0, time.Millisecond, 0},
		"some writes":    {1000, time.Millisecond, 4 * time.Millisecond},
		"a flood":        {1001, time.Millisecond, 0},
		"a stalled disk": {1000, time.Minute, maxRest},
	} {
		p := pace{logBytes: new(atomic.Int64), logBegan: logBegan}
		p.logBytes.Store(logBegan + c.grown)
		if got := p.restAfter(blockBytes, p.workingSince.Add(c.work)); got != c.want {
			t.Errorf("%s: it rests for %v, want %v", name, got, c.want)
		}
	}
}
