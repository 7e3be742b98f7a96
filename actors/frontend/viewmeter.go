package frontend

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// viewMeter finds out how much memory the pinned views of all loops keep alive. It runs on the first loop.
type viewMeter struct {
	isMeasuring     bool
	startedAt, next time.Duration
	// measured names the views of the last measure, without keeping them alive.
	measured []wire.Zxid
}

// meterRest is how many times as long as a measure has taken the meter then rests.
const meterRest = 3

// viewsMeasured goes to every loop, and none changes it.
type viewsMeasured struct {
	keptBytes map[*tree.View]int
	// oldestLoop had the oldest pin.
	oldestLoop int
}

type pinnedView struct {
	*tree.View
	loop int
}

// measureViews compares the pinned views with the present one. That takes as long as they differ, so it runs off the loop.
func (l *loop) measureViews() {
	m := &l.meter
	if l.index != 0 || m.isMeasuring || l.now < m.next || l.view == nil {
		return
	}
	chain := l.front.pinnedViews()
	if len(chain) == 0 {
		m.measured = nil
		return
	}
	chain = append(chain, pinnedView{View: l.view})
	slices.SortStableFunc(chain, func(a, b pinnedView) int { return cmp.Compare(a.Zxid(), b.Zxid()) })
	zxids := make([]wire.Zxid, len(chain))
	for i, view := range chain {
		zxids[i] = view.Zxid()
	}
	if slices.Equal(zxids, m.measured) {
		return
	}
	*m = viewMeter{isMeasuring: true, startedAt: l.now, measured: zxids}
	l.member.Offload(func(context.Context) any { return measureChain(chain) }, l.self)
}

func (f *Frontend) pinnedViews() (pinned []pinnedView) {
	for _, l := range f.loops {
		if views := l.pins.published.Load(); views != nil {
			for _, view := range *views {
				pinned = append(pinned, pinnedView{view, l.index})
			}
		}
	}
	return pinned
}

// measureChain counts each view for what the next one lacks, since they share most of their nodes.
func measureChain(chain []pinnedView) viewsMeasured {
	measured := viewsMeasured{keptBytes: map[*tree.View]int{}, oldestLoop: chain[0].loop}
	later := chain[len(chain)-1].View
	sum := 0
	for _, view := range slices.Backward(chain) {
		sum += view.BytesNotIn(later)
		measured.keptBytes[view.View] = sum
		later = view.View
	}
	return measured
}

func (l *loop) onViewsMeasured(measured viewsMeasured) {
	l.pins.onMeasured(measured, l.index)
	if l.index != 0 {
		return
	}
	l.meter.isMeasuring = false
	l.meter.next = l.now + meterRest*(l.now-l.meter.startedAt)
	for _, other := range l.front.loops[1:] {
		other.self.Send(measured)
	}
}
