package sim

import "time"

// affliction is a fault that strikes one member all through a siege.
type affliction struct {
	name string
	// prepare makes the choices that stay the same from one strike to the next.
	prepare func(m *member) (strike func(until time.Duration))
}

func allAfflictions() []affliction {
	return []affliction{
		{"down", (*member).keepDown},
		{"crash loop", whileRunning((*process).crashAndRestart)},
		{"crash after each election", (*member).crashAfterElections},
		{"pauses", whileRunning((*process).freeze)},
		{"full disk", whileRunning((*process).fillDisk)},
		{"failing disk", whileRunning((*process).keepFailingDisk)},
		{"hung disk", whileRunning((*process).hangDisk)},
		{"lost disk", whileRunning((*process).loseDisk)},
		{"names do not resolve", whileRunning((*process).failNames)},
		{"partial links", (*member).partialLinks},
		{"one-way links", (*member).oneWayLinks},
		{"blocked quorum port", func(m *member) func(time.Duration) { return m.portBlock(quorumPort, m.allOrSome()) }},
		{"blocked election port", func(m *member) func(time.Duration) { return m.portBlock(electionPortNumber, m.allOrSome()) }},
	}
}

func whileRunning(strike func(*process, time.Duration) bool) func(*member) func(time.Duration) {
	return func(m *member) func(time.Duration) {
		return func(until time.Duration) {
			if m.process != nil {
				strike(m.process, until)
			}
		}
	}
}

func (m *member) keepDown() func(time.Duration) {
	return func(until time.Duration) {
		m.downUntil = until
		whileRunning((*process).kill)(m)(until)
	}
}

func (p *process) crashAndRestart(until time.Duration) bool {
	p.crash(p.oneIn(2), p.spread(until-p.now, 4))
	return true
}

func (m *member) crashAfterElections() func(time.Duration) {
	return func(until time.Duration) { m.crashesAfterElectionsUntil = until }
}

// onElected is told of each end of an election, whoever has won.
func (p *process) onElected() {
	if p.now >= p.crashesAfterElectionsUntil {
		return
	}
	p.later(p.spread(4*p.writeTime(), 3), func() { p.crash(false, p.spread(100*time.Millisecond, 3)) })
}

// keepFailingDisk lets the member start, and fails one of its next few operations, also after each restart.
func (p *process) keepFailingDisk(until time.Duration) bool {
	p.failingDiskUntil = until
	return p.failDisk(until)
}

func (p *process) loseDisk(until time.Duration) bool {
	return pick(&p.agenda, p.replaceDisk, p.damageLastFrame)(p.now + p.spread(until-p.now, 4))
}

func (p *process) failNames(until time.Duration) bool {
	p.namesFailUntil = until
	return true
}

func (m *member) partialLinks() func(time.Duration) {
	unreached := m.allOrSome()
	reached := pick(&m.agenda, m.members...)
	return func(until time.Duration) {
		for _, other := range unreached {
			if other != reached {
				m.sever(m.place(), other.place(), until)
			}
		}
	}
}

func (m *member) oneWayLinks() func(time.Duration) {
	others := m.allOrSome()
	isDeaf := m.oneIn(2)
	return func(until time.Duration) {
		for _, other := range others {
			if isDeaf {
				m.cut(other.place(), m.place(), until)
			} else {
				m.cut(m.place(), other.place(), until)
			}
		}
	}
}
