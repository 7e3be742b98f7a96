package frontend

import (
	"context"
	"slices"

	"github.com/troupe/troupe/internal/state/tree"
)

// viewPins has the views that a loop's deferred reads keep alive.
type viewPins struct {
	// all has the oldest first.
	all         []*viewPin
	isMeasuring bool
}

type viewPin struct {
	// view is nil once no read needs it.
	view  *tree.View
	reads int
	// keptBytes is what this view and the later pinned ones keep alive, as of the last measure.
	keptBytes int
}

// viewsMeasured has the keptBytes of some views.
type viewsMeasured map[*tree.View]int

// pin takes the loop's present view.
func (p *viewPins) pin(view *tree.View) *viewPin {
	last := len(p.all) - 1
	switch {
	case last >= 0 && p.all[last].reads == 0:
		*p.all[last] = viewPin{view: view}
	case last < 0 || p.all[last].view != view:
		p.all = append(p.all, &viewPin{view: view})
		last++
	}
	p.all[last].reads++
	return p.all[last]
}

func (p *viewPin) release() {
	p.reads--
	if p.reads == 0 {
		*p = viewPin{}
	}
}

// keptBytes is what all of them keep alive, as of the last measure or tick.
func (p *viewPins) keptBytes() int {
	if len(p.all) == 0 {
		return 0
	}
	return p.all[0].keptBytes
}

// measurePins compares the pinned views with the present one. That takes as long as they differ, so it runs off the loop.
func (l *loop) measurePins() {
	p := &l.pins
	p.all = slices.DeleteFunc(p.all, func(pin *viewPin) bool { return pin.reads == 0 })
	if p.isMeasuring || len(p.all) == 0 || l.view == nil || p.all[0].view == l.view {
		return
	}
	p.isMeasuring = true
	views := make([]*tree.View, len(p.all))
	for i, pin := range p.all {
		views[i] = pin.view
	}
	present := l.view
	l.member.Offload(func(context.Context) any { return measureViews(views, present) }, l.self)
}

// measureViews counts each view for what the next one lacks, since they share most of their nodes.
func measureViews(views []*tree.View, later *tree.View) viewsMeasured {
	measured, sum := viewsMeasured{}, 0
	for _, view := range slices.Backward(views) {
		sum += view.BytesNotIn(later)
		measured[view] = sum
		later = view
	}
	return measured
}

func (p *viewPins) onMeasured(measured viewsMeasured) {
	p.isMeasuring = false
	for _, pin := range p.all {
		pin.keptBytes = measured[pin.view]
	}
}
