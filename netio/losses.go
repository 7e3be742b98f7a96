package netio

import (
	"net/netip"
	"sync"
	"time"
)

const (
	// settledAfter is how long a connection must have lasted for its end to count as a loss. Health checks, and
	// clients that open one short session after another, must not get ahead of the rest.
	settledAfter = 10 * time.Second
	// lossMemory is how long losses are kept: the longest session timeout under the default settings.
	lossMemory = 40 * time.Second
)

// losses remembers the addresses whose TLS connections have just ended. The next connection from there probably
// resumes a session, which expires if it has to wait. The zero value is ready.
type losses struct {
	mu sync.Mutex
	// recent counts the losses since rotatedAt, and earlier those of the period before.
	recent, earlier map[netip.Addr]int
	rotatedAt       time.Time
}

// add notes the end of a connection that was opened at the given time.
func (l *losses) add(address netip.Addr, opened, now time.Time) {
	if now.Sub(opened) < settledAfter {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetOld(now)
	l.recent[address]++
}

// claim returns the rank of a new connection. Each loss makes one connection a returning one.
func (l *losses) claim(address netip.Addr, now time.Time) rank {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forgetOld(now)
	for _, counts := range []map[netip.Addr]int{l.earlier, l.recent} {
		if counts[address] > 0 {
			counts[address]--
			return rankReturning
		}
	}
	return rankNew
}

// forgetOld keeps each loss for at least lossMemory. The caller holds mu.
func (l *losses) forgetOld(now time.Time) {
	age := now.Sub(l.rotatedAt)
	if age < lossMemory {
		return
	}
	l.earlier = l.recent
	if age >= 2*lossMemory {
		l.earlier = nil
	}
	l.recent = map[netip.Addr]int{}
	l.rotatedAt = now
}

// noteLoss is called when c has ended.
func (c *Conn) noteLoss() {
	if c.secure != nil {
		c.loop.server.losses.add(c.remote.Addr(), c.secure.opened, time.Now())
	}
}
