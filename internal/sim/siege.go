package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/wire"
)

// siege checks progress while faults go on. It spares a bare quorum of sound members and the links among them, and
// afflicts all others without end. It starts from whatever a storm has left.
type siege struct {
	*world
	spared []*member
	// probes are a client of each spared member.
	probes []*client
	over   bool
	// quietAt is when the last affliction wears off.
	quietAt time.Duration
}

func (w *world) besiege() {
	w.disarmDisks()
	w.runUntil(w.now + w.upTo(w.tick))
	isPromoting := w.reconfigEnabled && w.beginPromotion()
	if isPromoting {
		w.events["promotions left pending"]++
		w.makeVoterHeal()
	}
	s := &siege{world: w}
	if !s.spareQuorum() {
		return
	}
	w.events["sieges"]++
	for _, m := range w.members {
		if slices.Contains(s.spared, m) {
			s.addProbe(m)
			continue
		}
		for range pick(&w.agenda, 1, 1, 2) {
			s.afflict(m, pick(&w.agenda, allAfflictions()...))
		}
	}
	s.expectWrites()
	for range 2 {
		s.forceElection()
		s.expectWrites()
	}
	w.runUntil(w.now + w.spread(2*w.syncLimit, 5))
	s.expectWrites()
	if s.isQuorum(s.spared) {
		w.events["sieges with the same quorum to the end"]++
	}
	s.over = true
	w.runUntil(max(w.now, s.quietAt))
	w.calmAt = w.now
	s.probe()
}

// beginPromotion asks that an observer be made a voter, and returns while that is pending.
func (w *world) beginPromotion() (isPending bool) {
	_, config := w.checker.Committed()
	i := slices.IndexFunc(config.Members, func(m membership.Member) bool { return m.Observer })
	leader := w.leader()
	if i < 0 || leader == nil {
		return false
	}
	id := config.Members[i].ID
	w.askToReconfigure(reconfigRequest(fmt.Sprintf("server.%d=%s", id, serverLine(id, false)), ""))
	for deadline := w.now + 4*w.writeTime(); w.now < deadline; w.runUntil(w.now + w.latency/8) {
		if leader.known.Pending != nil {
			return true
		}
	}
	return false
}

// makeVoterHeal replaces a voter's disk, if one may lose its data. The others may then need the observer's promise.
func (w *world) makeVoterHeal() {
	_, config := w.checker.Committed()
	for _, id := range config.Voters() {
		if p := w.member(id).process; p != nil && p.replaceDisk(w.now+w.upTo(w.writeTime())) {
			w.events["voters that heal during a promotion"]++
		}
	}
}

// spareQuorum reports false if too many members are down or healing.
func (s *siege) spareQuorum() bool {
	s.spared = slices.DeleteFunc(slices.Clone(s.members), func(m *member) bool { return !m.isSound() })
	if !s.isQuorum(s.spared) {
		return false
	}
	for _, i := range s.random.Perm(s.servers) {
		rest := slices.DeleteFunc(slices.Clone(s.spared), func(m *member) bool { return m == s.members[i] })
		if s.isQuorum(rest) {
			s.spared = rest
		}
	}
	return true
}

// isSound reports whether the member runs, and has a history that the others will accept as whole.
func (m *member) isSound() bool {
	p := m.process
	return p != nil && !p.status.healing && (p.status.hasLeader() || p.status.offer.Epoch > 0 && !m.missedTheID)
}

// isQuorum asks for a quorum of the committed config, and of each later one that may yet come into force.
func (w *world) isQuorum(members []*member) bool {
	isAmong := func(id wire.ServerID) bool { return slices.Contains(members, w.member(id)) }
	_, committed := w.checker.Committed()
	return committed.IsQuorum(isAmong) && !slices.ContainsFunc(w.members, func(m *member) bool {
		return m.known.Newest().Version >= committed.Version && !m.known.IsQuorum(isAmong)
	})
}

func (s *siege) addProbe(m *member) {
	s.newClient(m)
	c := s.clients[len(s.clients)-1]
	c.timeout = 10 * s.tick
	s.probes = append(s.probes, c)
}

// forceElection kills the leader, even a spared one, which then starts again at once.
func (s *siege) forceElection() {
	if leader := s.leader(); leader != nil {
		s.say("FAULT kill of the leader, %d", leader.id)
		leader.process.crash(false, s.spread(s.tick, 4))
	}
}

// probe has each probe write, now or as soon as it is connected.
func (s *siege) probe() {
	for _, c := range s.probes {
		c.hasWritten = false
		if c.ready() {
			c.send(c.anyWrite())
		}
	}
}

// expectWrites asks for several, since the first may have been committed before the last fault.
func (s *siege) expectWrites() {
	for range 3 {
		s.expectWrite()
	}
	s.runUntil(s.now + s.fillPipelines())
}

// expectWrite allows time to leave a silent leader, and to wait in vain for each afflicted voter and then once more.
func (s *siege) expectWrite() {
	_, config := s.checker.Committed()
	attempts := max(len(config.Voters())-len(s.spared), 0) + 1
	patience := s.syncLimit + time.Duration(attempts)*(s.initLimit+dialTimeout)
	var ids []wire.ServerID
	for _, m := range s.spared {
		ids = append(ids, m.id)
	}
	s.probe()
	s.await(checker.Progress, patience, fmt.Sprint("write through the sound and connected quorum ", ids), func() bool {
		// A reconfig from the storm may still arrive, and ask for another quorum.
		return !s.isQuorum(s.spared) || slices.ContainsFunc(s.probes, func(c *client) bool { return c.hasWritten })
	})
}

// afflict strikes again and again: without a break, or with one of a length that the seed picks.
func (s *siege) afflict(m *member, a affliction) {
	const shortest = 50 * time.Millisecond
	strike := a.prepare(m)
	length := shortest + s.spread(2*s.syncLimit, 5)
	pause := pick(&s.agenda, 0, s.spread(s.syncLimit, 6))
	s.say("FAULT %s at %d for %v, again and again, with pauses of up to %v", a.name, m.id, length, pause)
	s.faults["in a siege: "+a.name]++
	var again func()
	again = func() {
		if s.over {
			return
		}
		// The next begins just before this one ends, unless there is a pause.
		until := s.now + length + time.Millisecond
		s.quietAt = max(s.quietAt, until)
		strike(until)
		s.after(length+s.upTo(pause), again)
	}
	again()
}
