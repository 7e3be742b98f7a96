package store

import "time"

const maxRepairWait = time.Hour

// backoff spaces repairs out, so that a disk which damages each new file is not given one snapshot after another.
type backoff struct {
	wait      time.Duration
	notBefore time.Time
}

// double holds the next repair back for twice as long as the last, and at least for least.
func (b *backoff) double(now time.Time, least time.Duration) {
	b.wait = min(max(2*b.wait, least), maxRepairWait)
	b.notBefore = now.Add(b.wait)
}

// relax is told of a pass that has found nothing. That ends the doubling if the last repair has outlasted its wait.
func (b *backoff) relax(now time.Time) {
	if b.allows(now) {
		b.wait = 0
	}
}

func (b *backoff) allows(now time.Time) bool { return !now.Before(b.notBefore) }
