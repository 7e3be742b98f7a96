package frontend

import "github.com/troupe/troupe/internal/ring"

// measuringSlots lets a few long replies at a time make their first pass, in order of arrival. If hundreds took equal shares,
// all their clients would time out together before any had heard a byte.
type measuringSlots struct {
	used    int
	waiting ring.Queue[*client]
}

const maxMeasuring = 4

type slotState int8

const (
	noSlot slotState = iota
	awaitsSlot
	hasSlot
)

// acquire reports whether the connection has a slot. If not, it is scheduled once it has.
func (m *measuringSlots) acquire(c *client) bool {
	switch {
	case c.slot != noSlot:
	case m.used < maxMeasuring:
		m.used++
		c.slot = hasSlot
	default:
		m.waiting.Push(c)
		c.slot = awaitsSlot
	}
	return c.slot == hasSlot
}

// release passes the connection's slot on, or takes it out of the line.
func (m *measuringSlots) release(c *client, s *slicer) {
	held := c.slot == hasSlot
	c.slot = noSlot
	if !held {
		return
	}
	for m.waiting.Len() > 0 {
		if next := m.waiting.Pop(); next.slot == awaitsSlot {
			next.slot = hasSlot
			s.schedule(next)
			return
		}
	}
	m.used--
}
