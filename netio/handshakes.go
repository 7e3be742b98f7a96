package netio

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// Handshakes bounds the descriptors that unauthenticated peers can hold on a port between members. Beyond Limit,
// the oldest handshake of the address with the most is cancelled. So a flood from one host cannot evict a member
// that is waiting for a round trip or a DNS lookup.
type Handshakes struct {
	Limit   int
	Timeout time.Duration

	mu sync.Mutex
	// running is in order of arrival.
	running []*handshake
}

type handshake struct {
	from   netip.Addr
	cancel context.CancelCauseFunc
}

var errEvicted = errors.New("too many other handshakes are under way")

// Begin returns the context for a socket's handshake, and a function to call when that is over.
func (all *Handshakes) Begin(ctx context.Context, socket net.Conn) (_ context.Context, end func()) {
	ctx, stopTimer := context.WithTimeout(ctx, all.Timeout)
	ctx, cancel := context.WithCancelCause(ctx)
	h := &handshake{remoteOf(socket).Addr(), cancel}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.running = append(all.running, h)
	if len(all.running) > all.Limit {
		all.remove(all.oldestOfBusiest(), errEvicted)
	}
	return ctx, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.remove(h, nil)
		stopTimer()
	}
}

// oldestOfBusiest returns the oldest handshake of the address that has the most. The caller holds mu.
func (all *Handshakes) oldestOfBusiest() *handshake {
	counts := map[netip.Addr]int{}
	for _, h := range all.running {
		counts[h.from]++
	}
	oldest := all.running[0]
	for _, h := range all.running {
		if counts[h.from] > counts[oldest.from] {
			oldest = h
		}
	}
	return oldest
}

// remove cancels a handshake and forgets it. The caller holds mu.
func (all *Handshakes) remove(h *handshake, cause error) {
	h.cancel(cause)
	all.running = slices.DeleteFunc(all.running, func(other *handshake) bool { return other == h })
}
