package netio

import (
	"net"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	// repeatPeriod is how often one host's one mistake is logged.
	repeatPeriod = 10 * time.Minute
	// burstLines in each burstPeriod is the limit for all hosts together. It also bounds what Repeats remembers.
	burstLines, burstPeriod = 10, 10 * time.Second
)

// Repeats limits the log lines that other hosts can cause. A limit for each second alone would let through every
// health check of a load balancer. The zero value is ready, for any goroutine.
type Repeats struct {
	mu                      sync.Mutex
	logged                  map[complaint]struct{}
	periodBegan, burstBegan time.Time
	burst                   int
}

type complaint struct{ host, text string }

// Allow reports whether to log a line about a host and port, with the given text. Texts that differ only in their
// numbers count as one, since those are ports, times and lengths.
func (r *Repeats) Allow(now time.Time, address, text string) bool {
	host, _, _ := net.SplitHostPort(address) // Callers without an address count as one host.
	key := complaint{host, strings.Map(dropDigit, text)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.periodBegan) >= repeatPeriod {
		r.periodBegan = now
		r.logged = map[complaint]struct{}{}
	}
	if now.Sub(r.burstBegan) >= burstPeriod {
		r.burstBegan = now
		r.burst = 0
	}
	if _, repeated := r.logged[key]; repeated || r.burst == burstLines {
		return false
	}
	r.logged[key] = struct{}{}
	r.burst++
	return true
}

// AllowFor is Allow for an error on a socket, now.
func (r *Repeats) AllowFor(socket net.Conn, err error) bool {
	return r.Allow(time.Now(), remoteOf(socket).String(), err.Error())
}

func dropDigit(r rune) rune {
	if unicode.IsDigit(r) || r == '-' {
		return -1
	}
	return r
}
