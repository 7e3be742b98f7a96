package sim

import (
	"slices"
	"time"

	"github.com/troupe/troupe/internal/sim/checker"
)

// This file has the lone faults in which the leader dies while the favourite to succeed it is unfit to lead.

const (
	// unfitPatience is how soon writes must go on all the same.
	unfitPatience = 3 * time.Second
	// unfitFor keeps the end of the fault from being what helps.
	unfitFor = unfitPatience + 500*time.Millisecond
)

// otherVoters returns them in order of id, so the last wins a tie.
func (p *process) otherVoters() []*member {
	return slices.DeleteFunc(slices.Clone(p.members[:p.voters]), func(m *member) bool { return m == p.member })
}

func (p *process) killLeaderBesideBlockedPort(time.Duration) bool {
	if p.oneIn(2) {
		p.runUntil(p.now + 10*p.writeTime())
	}
	others := p.otherVoters()
	until := p.now + unfitFor
	others[len(others)-1].portBlock(quorumPort, p.members)(until)
	// If the favourite may get more of the log than the rest, it cannot follow them, and they need the old leader.
	downFor := p.upTo(300 * time.Millisecond)
	if !slices.ContainsFunc(others, func(m *member) bool { return p.checker.LogEnd(m.id) != p.checker.LogEnd(p.id) }) {
		downFor = unfitFor
	}
	p.crash(false, downFor)
	p.awaitFitLeader(until)
	return true
}

func (p *process) killLeaderBesideOutlier(time.Duration) bool {
	others := p.otherVoters()
	if len(others) < 4 {
		return p.killLeader(p.now)
	}
	outlier := others[len(others)-1]
	until := p.now + unfitFor
	outlier.isStruck = true
	for _, m := range others[1 : len(others)-1] {
		p.sever(outlier.place(), m.place(), until)
	}
	p.kill(until)
	p.awaitFitLeader(until)
	return true
}

func (p *process) awaitFitLeader(faultEnds time.Duration) {
	p.leaderIsSilent = true // The shortest timeout does not outlast a second election either.
	p.await(checker.Failover, unfitPatience, "new leader", func() bool { return p.leader() != nil })
	p.runUntil(max(faultEnds, p.now))
}
