package election

import (
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

// This file keeps a member that wins elections but cannot lead from winning them all. Its quorum port may be blocked,
// it may reach too few of the others, or its disk may fail at every write.
//
// A member shuns each candidate under which it has failed to catch up, and does not vote for it. If that candidate is
// the member itself, it yields: it offers no vote of its own, so that Java members have none to adopt. No member ever
// votes for less history than it has itself, so the winner still has the newest history of its quorum.

const (
	// firstPatience is how long an election may try to do without the shunned members. It doubles with each failure in
	// a row, so that members which fail at different moments come to shun a candidate at the same time.
	firstPatience = time.Second
	maxPatience   = 8 * time.Second
)

// shunning is what a member remembers of the elections since it last caught up.
type shunning struct {
	// members are in the order of their last failures.
	members  []wire.ServerID
	patience time.Duration
	// isAwaited says that a voter was still trying to join one of them at the last look. awaitedUntil is when that was
	// last so, or first found to be over.
	isAwaited    bool
	awaitedUntil time.Duration
	// initLimit is how long a voter may try that.
	initLimit time.Duration
}

func (s *shunning) has(id wire.ServerID) bool { return slices.Contains(s.members, id) }

// Shun says that the role under a leader, which may be this member, has ended before it caught up. Call it before the
// next election.
func (c *Core) Shun(leader wire.ServerID, initLimit time.Duration) {
	c.shunned.initLimit = initLimit
	c.shunned.add(leader)
}

func (s *shunning) add(leader wire.ServerID) {
	s.members = slices.DeleteFunc(s.members, func(id wire.ServerID) bool { return id == leader })
	s.members = append(s.members, leader)
	s.isAwaited = false
	s.patience = min(max(2*s.patience, firstPatience), maxPatience)
}

// yields reports whether we hold back our own candidacy, and have no other vote yet.
func (c *Core) yields() bool {
	return c.ours.State == Looking && c.ours.Leader == c.self && c.shunned.has(c.self) && !c.abstaining()
}

// strandedLearners returns the troupe servers that may still be dialling us, after we have failed to lead. Observers
// are among them, whom our broadcasts do not reach.
func (c *Core) strandedLearners() []wire.ServerID {
	if c.ours.State != Leading || c.synced {
		return nil
	}
	return slices.DeleteFunc(c.heardFrom(), func(id wire.ServerID) bool { return !c.heard[id].IsTroupe })
}

// prefers reports whether we would give up our vote for another.
func (c *Core) prefers(vote Vote) bool {
	switch {
	case c.shunned.has(vote.Leader):
		return false
	case c.yields():
		return vote.compare(c.candidacy) >= 0
	}
	return vote.beats(c.ours.Vote) || c.ours.Leader == nobody
}

// reviewShunned reports whether it has changed what we tell the others.
func (c *Core) reviewShunned(now time.Duration) bool {
	shunsCandidate := c.votesByHearsay(now)
	if shunsCandidate {
		c.shunned.add(c.ours.Leader)
		c.shunned.awaitedUntil = now
		c.restart(now)
	}
	hasPardoned := c.pardonAsNeeded(now)
	return shunsCandidate || hasPardoned
}

// votesByHearsay reports whether we have long voted for a candidate that we know of only from other votes, with no quorum for it.
func (c *Core) votesByHearsay(now time.Duration) bool {
	leader := c.ours.Leader
	isOverdue := now > c.votedAt+freshFor && !c.finalizing
	return isOverdue && c.isVoter(c.self) && leader != c.self && c.mayBeTroupe(leader) && !c.isHeard(now, leader)
}

// mayBeTroupe is for rules that take silence for a fault. Java may be silent until it is asked.
func (c *Core) mayBeTroupe(id wire.ServerID) bool {
	isTroupe, isKnown := c.isTroupe[id]
	return c.isVoter(id) && (isTroupe || !isKnown)
}

// pardonAsNeeded stops shunning members, the oldest failure first, until the rest may elect a leader. It reports
// whether it has changed what we tell the others.
func (c *Core) pardonAsNeeded(now time.Duration) bool {
	before := c.outgoing()
	count := len(c.shunned.members)
	c.noteVotersThatStillTry(now)
	for len(c.shunned.members) > 0 && (c.isOutOfPatience(now) || !c.mayElectWithoutShunned(now)) {
		c.shunned.members = c.shunned.members[1:]
	}
	if len(c.shunned.members) < count {
		c.considerFreshVotes(now)
	}
	return c.outgoing() != before
}

// noteVotersThatStillTry holds the patience back while a voter is trying to join a shunned member, since it will then look
// for another too. If that member is ourselves, the voter is sure to fail, though Java takes initLimit to notice.
// One that takes longer is stuck.
func (c *Core) noteVotersThatStillTry(now time.Duration) {
	s := &c.shunned
	isAwaited := slices.ContainsFunc(c.voters, func(id wire.ServerID) bool {
		r := c.heard[id]
		limit := maxPatience
		if r.Leader == c.self {
			limit += s.initLimit
		}
		return c.isHeard(now, id) && r.State == Following && s.has(r.Leader) && now < c.leaderLostAt+limit
	})
	if isAwaited || s.isAwaited {
		s.awaitedUntil = now
	}
	s.isAwaited = isAwaited
}

func (c *Core) isOutOfPatience(now time.Duration) bool {
	return !c.finalizing && now > max(c.leaderLostAt, c.shunned.awaitedUntil)+c.shunned.patience
}

func (c *Core) mayElectWithoutShunned(now time.Duration) bool {
	mayGetOurVote := func(id wire.ServerID) bool {
		isBehind := c.isLooking(now, id) && c.heard[id].compare(c.candidacy) < 0
		return c.mayMakeQuorum(now, id) && !isBehind
	}
	mayVote := !c.onlyJoins() && (!c.shunned.has(c.self) || slices.ContainsFunc(c.voters, mayGetOurVote))
	return c.known.IsQuorum(func(id wire.ServerID) bool {
		if id == c.self {
			return mayVote
		}
		return c.mayMakeQuorum(now, id)
	})
}

// mayMakeQuorum reports whether another voter may be part of a quorum without the shunned members. One that may have lost its
// history is not, or a short fault of the only member with the history could let the others start again from nothing.
func (c *Core) mayMakeQuorum(now time.Duration, id wire.ServerID) bool {
	r := c.heard[id]
	switch {
	case c.shunned.has(id):
		return false
	case !c.isHeard(now, id):
		// It has a moment to notice the failure too.
		return !c.isGone(id) && now < c.leaderLostAt+min(c.shunned.patience/4, freshFor)
	}
	isEmpty := r.Candidacy == Candidacy{} && c.candidacy != Candidacy{}
	return !r.Healing && r.Zxid != wire.NoZxid && !isEmpty
}

// isHeard reports whether a peer has said anything of late.
func (c *Core) isHeard(now time.Duration, id wire.ServerID) bool {
	r, heard := c.heard[id]
	return heard && now-r.at <= roundLifetime
}
