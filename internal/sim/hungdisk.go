package sim

import "time"

// hangDisk keeps the member's fsyncs from ending.
func (p *process) hangDisk(until time.Duration) bool {
	p.hungDiskUntil = until
	return true
}

// hangLeadersDisk expects a successor long before the disk is back.
func (p *process) hangLeadersDisk(time.Duration) bool {
	const patience = 1500 * time.Millisecond
	noticing := max(patience, p.leaderTimeout) + 3*p.tickPeriod + 2*p.writeTime()
	until := p.now + noticing + time.Second + p.upTo(p.syncLimit)
	p.hangDisk(until)
	for _, c := range p.clients {
		if c.ready() {
			c.send(c.anyWrite())
			p.awaitSuccessor(noticing)
			break
		}
	}
	p.runUntil(until)
	return true
}
