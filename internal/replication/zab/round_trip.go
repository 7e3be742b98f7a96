package zab

import (
	"math"
	"time"
)

const (
	// farRoundTrip is more than any network in one building takes. From there on, waiting for an open batch costs a request
	// more than a batch of its own costs the members.
	farRoundTrip = time.Millisecond
	// roundTripPeriod is how long a measure counts, at least. It holds some tens of heartbeats.
	roundTripPeriod = 3 * time.Second
)

// roundTrip measures how far a leader is from its quorum. Heartbeats wait for no disk, and the quickest of many has
// waited for no CPU either.
type roundTrip struct {
	// probe is the heartbeat that is being timed, or 0.
	probe  heartbeat
	sentAt time.Duration
	// least and leastBefore are the quickest of this period and of the one before. Both are 0 until there is a measure.
	least, leastBefore time.Duration
	periodEnd          time.Duration
}

func (r *roundTrip) sent(now time.Duration, n heartbeat) {
	if r.probe == 0 {
		r.probe, r.sentAt = n, now
	}
}

func (r *roundTrip) confirmed(now time.Duration, n heartbeat) {
	if r.probe == 0 || n < r.probe {
		return
	}
	r.probe = 0
	took := now - r.sentAt
	if r.periodEnd == 0 {
		r.least = math.MaxInt64
	}
	if now >= r.periodEnd {
		r.least, r.leastBefore = took, r.least
		r.periodEnd = now + roundTripPeriod
	}
	r.least = min(r.least, took)
}

func (r *roundTrip) isFar() bool { return min(r.least, r.leastBefore) >= farRoundTrip }
