package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/wire"
)

// loneFault is one that an otherwise healthy ensemble must hide from the clients of its other members.
type loneFault struct {
	name string
	// hitsLeader says whom it strikes. Only then may the lead change.
	hitsLeader bool
	// harmless says that not even that member's own clients may notice.
	harmless bool
	strike   func(p *process, until time.Duration) bool
}

func allLoneFaults() []loneFault {
	return []loneFault{
		{"kill of the leader", true, false, (*process).killLeader},
		{"kill of the leader beside a blocked quorum port", true, false, (*process).killLeaderBesideBlockedPort},
		{"kill of the leader beside a member that reaches only one", true, false, (*process).killLeaderBesideOutlier},
		{"frozen leader", true, false, func(p *process, _ time.Duration) bool { return p.silenceLeader((*process).freeze) }},
		{"leader cut off", true, false, func(p *process, _ time.Duration) bool { return p.silenceLeader((*process).isolate) }},
		{"leader's disk hangs", true, false, (*process).hangLeadersDisk},
		{"hand-over", true, true, (*process).demandHandOver},
		{"deaf follower after a hand-over", true, true, (*process).deafenNewFollower},
		{"SIGTERM of the leader", true, false, (*process).terminateLeader},
		{"kill of a follower", false, false, (*process).kill},
		{"frozen follower", false, false, (*process).freeze},
		{"follower's bad link", false, false, (*process).cutFromLeader},
		{"slow disks", false, true, (*process).slowAllDisks},
		{"reader that is far behind", false, true, (*process).fallFarBehind},
	}
}

// injectOneAtATime lets the ensemble recover from each fault before the next.
func (w *world) injectOneAtATime() {
	if w.lastCounter < wire.LastCounter {
		w.runOutOfZxids()
	}
	w.awaitWhole()
	for ; w.now < w.calmAt; w.awaitWhole() {
		f, leader := pick(&w.agenda, allLoneFaults()...), w.leader()
		target := leader
		for !f.hitsLeader && target == leader {
			target = pick(&w.agenda, w.members...)
		}
		w.steady = true
		w.runUntil(w.now + w.fillPipelines())
		until := w.now + w.upTo(2*w.leaderTimeout)
		w.leaderMayEnd, target.isStruck = f.hitsLeader, !f.harmless
		w.say("FAULT %s at %d", f.name, target.id)
		w.faults["alone: "+f.name]++
		f.strike(target.process, until)
		for range 4 {
			w.after(w.spread(w.leaderTimeout, 8), pick(&w.agenda, w.clients...).pipeline)
		}
		w.runUntil(max(until, w.now) + w.tickPeriod)
		if target.slowDiskUntil == until {
			w.runUntil(max(until+w.tick, w.now)) // A slow fsync that has just begun would meet the next fault.
		}
		w.awaitWhole()
		// Its clients may hear late that it has closed their connections, and a session that it has opened late has
		// little of its lease left until its first ping.
		w.runUntil(w.now + w.tick)
		w.leaderMayEnd, w.leaderIsSilent = false, false
		for _, m := range w.members {
			m.isStruck = false
		}
	}
	w.calmAt = w.now
}

// runOutOfZxids keeps one client busy at a time, since the room above the early end is small in a short epoch.
func (w *world) runOutOfZxids() {
	w.awaitWhole()
	w.steady = true
	for first := w.leader().process.status.epoch; w.leader() != nil && w.leader().process.status.epoch == first; {
		if !slices.ContainsFunc(w.clients, (*client).waitsForLeader) {
			pick(&w.agenda, w.clients...).pipeline()
		}
		w.runUntil(w.now + 2*w.writeTime())
	}
	w.faults["alone: the zxids run out"]++
	w.calmAt = w.now
	w.awaitWhole()
	w.runUntil(w.now + w.tick/2)
}

// leader returns the member that serves as leader in the highest epoch, or nil.
func (w *world) leader() (leader *member) {
	for _, m := range w.members {
		if p := m.process; p != nil && p.status.serving.Leads() && (leader == nil || p.status.epoch > leader.process.status.epoch) {
			leader = m
		}
	}
	return leader
}

func (w *world) isWhole() bool {
	leader := w.leader()
	return leader != nil && !slices.ContainsFunc(w.members, func(m *member) bool {
		p := m.process
		return p == nil || !p.status.hasLeader() || p.status.epoch != leader.process.status.epoch || p.operations > 0 || p.status.healing
	}) && !slices.ContainsFunc(w.clients, func(c *client) bool { return c.isOpen() && c.connection.far.stream.closed })
}

func (w *world) await(check checker.Check, patience time.Duration, what string, done func() bool) {
	for deadline := w.now + patience; !done(); w.runUntil(w.now + min(patience/20, w.tickPeriod)) {
		if w.now > deadline {
			checker.Fail(check, "after %v there is still no %s", patience, what)
		}
	}
}

func (w *world) awaitWhole() { w.await(checker.Progress, 2*w.initLimit, "whole ensemble", w.isWhole) }

// awaitSuccessor allows for an election and a catch-up of some twenty steps over network and disk.
func (p *process) awaitSuccessor(noticing time.Duration) {
	patience := noticing + 250*time.Millisecond + 10*(p.latency+p.syncTime)
	p.await(checker.Failover, patience, "new leader", func() bool { return p.leader() != nil && p.leader() != p.member })
}

func (p *process) killLeader(until time.Duration) bool {
	p.kill(max(until, p.now+time.Second))
	p.awaitSuccessor(0)
	return true
}

func (p *process) silenceLeader(silence func(*process, time.Duration) bool) bool {
	noticing := p.leaderTimeout*9/8 + 3*p.tickPeriod
	until := p.now + noticing + 500*time.Millisecond + p.upTo(pick(&p.agenda, time.Second, p.syncLimit))
	p.leaderIsSilent = true
	silence(p, until)
	p.awaitSuccessor(noticing)
	p.runUntil(max(until, p.now))
	return true
}

func (p *process) demandHandOver(time.Duration) bool {
	to, over := pick(&p.agenda, zab.Anyone, pick(&p.agenda, p.members[:p.voters]...).id), false
	pick(&p.agenda, p.members...).process.handOver(to, func(err error) {
		over = true
		expectSmooth(err)
	})
	p.await(checker.HandOver, time.Second, "answer", func() bool { return over })
	return true
}

// deafenNewFollower strikes while the last that the follower has heard from the others is their votes.
func (p *process) deafenNewFollower(time.Duration) bool {
	w, target, epoch := p.world, pick(&p.agenda, p.members[:p.voters]...), p.status.epoch
	p.handOver(zab.Anyone, expectSmooth)
	for deadline := w.now + time.Second; target.process.status.epoch == epoch; w.runUntil(w.now + w.latency) {
		if w.now > deadline {
			checker.Fail(checker.HandOver, "after a second member %d still has no new leader", target.id)
		}
	}
	if target == p.member || target.process.status.serving.Leads() {
		return true
	}
	w.leaderMayEnd, target.isStruck = false, true
	until := w.now + 2*w.leaderTimeout
	for _, m := range w.members {
		w.cut(m.place(), target.place(), until)
	}
	w.runUntil(until)
	return true
}

func (p *process) terminateLeader(until time.Duration) bool {
	p.retire(until-p.now, expectSmooth)
	p.await(checker.HandOver, time.Second, "exit", func() bool { return p.dead })
	return true
}

func expectSmooth(err error) {
	if err != nil {
		checker.Fail(checker.HandOver, "in a healthy ensemble: %v", err)
	}
}

func (p *process) cutFromLeader(until time.Duration) bool {
	own, leader := p.endpoint.place, p.leader().place()
	ways := 1 + p.random.IntN(3)
	if ways&1 != 0 {
		p.cut(own, leader, until)
	}
	if ways&2 != 0 {
		p.cut(leader, own, until)
	}
	return true
}

func (p *process) slowAllDisks(until time.Duration) bool {
	for _, m := range p.members {
		m.slowDiskUntil = until
	}
	return true
}

// leaderEnds is told why an established leader stops.
func (p *process) leaderEnds(cause error) {
	transfer, transferred := errors.AsType[zab.LeadershipTransfer](cause)
	switch {
	case transferred && transfer.Transferee != p.id:
		p.events["hand-overs completed"]++
	case transferred && !p.restores:
		p.events["epochs that ran out of zxids"]++
	case !transferred && p.steady && !p.leaderMayEnd:
		checker.Fail(checker.StableLeader, "member %d stops leading: %v", p.id, cause)
	}
}
