package frontend

import (
	"slices"

	"github.com/troupe/troupe/internal/state/tree"
)

// viewPins has the views that a loop's deferred reads keep alive, oldest first.
type viewPins []*viewPin

type viewPin struct {
	// view is nil once no read needs it.
	view  *tree.View
	reads int
	// keptBytes is what this view and the later pinned ones keep alive, as of the last measure.
	keptBytes int
}

// pin takes the loop's present view.
func (p *viewPins) pin(view *tree.View) *viewPin {
	last := len(*p) - 1
	switch {
	case last >= 0 && (*p)[last].reads == 0:
		*(*p)[last] = viewPin{view: view}
	case last < 0 || (*p)[last].view != view:
		*p = append(*p, &viewPin{view: view})
		last++
	}
	(*p)[last].reads++
	return (*p)[last]
}

func (p *viewPin) release() {
	p.reads--
	if p.reads == 0 {
		p.view = nil
	}
}

// measure returns what all of them keep alive beside the present view, which may be nil. Views share most of their
// nodes, so each is counted for what the next one lacks.
func (p *viewPins) measure(present *tree.View) (keptBytes int) {
	*p = slices.DeleteFunc(*p, func(pin *viewPin) bool { return pin.reads == 0 })
	later := present
	for _, pin := range slices.Backward(*p) {
		if later != nil {
			keptBytes += pin.view.BytesNotIn(later)
		}
		pin.keptBytes = keptBytes
		later = pin.view
	}
	return keptBytes
}
