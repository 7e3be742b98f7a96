package actors

import "time"

// counts is what srvr reports of the requests. Each loop has its own, so that no request touches
// memory that another core writes.
type counts struct {
	received, sent, outstanding, timed int64
	least, most, total                 time.Duration
}

func (c *counts) answered(latency time.Duration) {
	if c.timed == 0 || latency < c.least {
		c.least = latency
	}
	c.timed, c.most, c.total = c.timed+1, max(c.most, latency), c.total+latency
}

func (c *counts) add(other counts) {
	if other.timed > 0 && (c.timed == 0 || other.least < c.least) {
		c.least = other.least
	}
	c.received, c.sent, c.outstanding = c.received+other.received, c.sent+other.sent, c.outstanding+other.outstanding
	c.timed, c.most, c.total = c.timed+other.timed, max(c.most, other.most), c.total+other.total
}

func (s *session) countReceived() {
	s.received++
	s.loop.traffic.received++
}

func (s *session) countSent() {
	s.sent++
	s.loop.traffic.sent++
}
