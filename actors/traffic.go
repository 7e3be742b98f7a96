package actors

import (
	"sync"
	"time"
)

// counts is what srvr reports of the requests.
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

// traffic is one loop's counts. The loop keeps them to itself, and shows a copy after each turn, so
// that no request touches memory that another core writes.
type traffic struct {
	counts
	mu    sync.Mutex
	shown counts
}

func (t *traffic) publish() {
	t.mu.Lock()
	t.shown = t.counts
	t.mu.Unlock()
}

func (m *Member) totalTraffic() (total counts) {
	for _, l := range m.loops {
		l.traffic.mu.Lock()
		total.add(l.traffic.shown)
		l.traffic.mu.Unlock()
	}
	return total
}
