package frontend

import (
	"slices"
	"sync/atomic"

	"github.com/troupe/troupe/internal/state/tree"
)

// viewPins has the views that a loop's deferred reads keep alive.
type viewPins struct {
	// all has the oldest first.
	all []*viewPin
	// published is the pinned views as of the last tick, for the viewMeter.
	published atomic.Pointer[[]*tree.View]
	// isCharged says that this loop has the member's oldest pin. Loops share their views, so it is charged for them all.
	isCharged bool
}

type viewPin struct {
	// view is nil once no read needs it.
	view  *tree.View
	reads int
	// keptBytes is what this view and the member's later pinned ones keep alive, as of the last measure.
	keptBytes int
}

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

// keptBytes is what the loop is charged for old views.
func (p *viewPins) keptBytes() int {
	if !p.isCharged {
		return 0
	}
	for _, pin := range p.all {
		if pin.reads > 0 {
			return pin.keptBytes
		}
	}
	return 0
}

func (p *viewPins) publish() {
	p.all = slices.DeleteFunc(p.all, func(pin *viewPin) bool { return pin.reads == 0 })
	if len(p.all) == 0 {
		p.published.Store(nil)
		return
	}
	views := make([]*tree.View, len(p.all))
	for i, pin := range p.all {
		views[i] = pin.view
	}
	p.published.Store(&views)
}

func (p *viewPins) onMeasured(measured viewsMeasured, loop int) {
	p.isCharged = measured.oldestLoop == loop
	for _, pin := range p.all {
		pin.keptBytes = measured.keptBytes[pin.view]
	}
}
