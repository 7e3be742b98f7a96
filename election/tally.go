package election

import (
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

func (c *Core) agrees(n Notification) bool {
	return n.Round == c.ours.Round && n.Vote == c.ours.Vote && n.State != Observing && n.Zxid != wire.NoZxid
}

// hasQuorumThat reports whether we are a quorum with the peers that pass. A troupe server that only a pending config makes a voter
// counts whomever it votes for. It joins any leader, and never learns whom the others shun, since it never tries one first.
func (c *Core) hasQuorumThat(passes func(Notification) bool) bool {
	hasPassed := c.votersWhere(true, passes)
	return c.known.IsQuorum(func(id wire.ServerID) bool {
		r := c.heard[id]
		joinsAnyLeader := r.IsTroupe && r.State == Looking && r.Round == c.ours.Round && r.Zxid != wire.NoZxid && !c.known.Active.IsVoter(id)
		return hasPassed(id) || joinsAnyLeader
	})
}

// onlyDisturbs reports whether n begins a later round with no better vote, while ours has a quorum without its sender. A member
// that fails to join, again and again, begins rounds faster than the finalize wait ends.
func (c *Core) onlyDisturbs(n Notification) bool {
	isLaterRound := n.State == Looking && n.Round > c.ours.Round
	return c.finalizing && isLaterRound && !c.prefers(n.Vote) && c.hasQuorumThat(c.agrees)
}

// count settles the election if what we have heard allows it, and starts or stops the finalize wait.
func (c *Core) count(now time.Duration, out *Effects) {
	if c.superseded {
		return
	}
	if c.needsLastResort(now) {
		c.beginLastResort(now, out)
	}
	if c.lastResortHolds(c.agrees) {
		c.settleAndAnnounce(now, c.ours, out)
		out.LastResort = true
		return
	}
	// Java answers a non-voter with a vote that may be long out of date, so a non-voter only ever joins.
	mayDecide := c.isVoter(c.self) && c.known.Active.CanLead(c.ours.Leader) && !c.onlyJoins() && !c.yields()
	agreed := mayDecide && !c.awaitsTransferee(c.agrees) && c.hasQuorumThat(c.agrees)
	for _, id := range c.voters {
		r := c.heard[id]
		// Do not check the leader's weight: a Java leader stays on when a reconfig takes its weight away.
		if r.State == Leading && r.Leader == id && c.known.Active.IsVoter(id) && now-r.at <= freshFor && !c.isStaleClaim(now, r.Notification) &&
			c.canJoin(r.Notification, agreed) {
			c.settleAndAnnounce(now, r.Notification, out)
			return
		}
	}
	unanimous := !slices.ContainsFunc(c.voters, func(id wire.ServerID) bool { return !c.agrees(c.heard[id].Notification) && !c.isGone(id) })
	// Members that follow us already will take no better vote, so there is none to wait for.
	followed := c.ours.Leader == c.self && !c.known.IsQuorum(func(id wire.ServerID) bool { return id == c.self }) &&
		c.known.IsQuorum(c.votersWhere(true, func(n Notification) bool { return c.agrees(n) && n.State == Following }))
	switch {
	case agreed && (unanimous || followed || c.isTransferee(c.ours.Leader)):
		c.settleAndAnnounce(now, c.ours, out)
	case agreed && !c.finalizing:
		c.finalizing = true
		c.finalizeAt = now + c.finalizeWait(c.agrees)
	case !agreed:
		c.finalizing = false
	}
}

// canJoin reports whether the member that claims to lead has a quorum. agreed says that our own vote has one.
// Our pending config is ignored: the ensemble may have dropped it, and its members may be gone.
func (c *Core) canJoin(claim Notification, agreed bool) bool {
	if c.shunned.has(claim.Leader) {
		// Members that are still joining do not count, or each would draw the others back to that candidate for ever.
		return c.known.Active.IsQuorum(c.votersWhere(false, func(n Notification) bool { return n.follows(claim) && !n.Joining }))
	}
	// Count ourselves if we voted for it, or if our own vote has no quorum and its history is at least ours. Otherwise
	// a leader that has lost one voter would wait out initLimit while we stood by.
	withUs := !c.onlyJoins() && (claim.Vote == c.ours.Vote || !agreed && claim.compare(c.candidacy) >= 0)
	return c.known.Active.IsQuorum(c.votersWhere(withUs, func(n Notification) bool {
		if n.State == Looking {
			return !c.onlyJoins() && n.Round == claim.Round && n.Vote == claim.Vote
		}
		return n.follows(claim)
	}))
}

// follows reports whether n is from a voter that has settled on the member that claims to lead. Members that joined at
// different times report different rounds and zxids (ZOOKEEPER-1818).
func (n Notification) follows(claim Notification) bool {
	return (n.State == Following || n.State == Leading) && n.Leader == claim.Leader && n.Epoch == claim.Epoch
}

// refutesChoice reports whether n, which came after we settled, shows that our role will not sync.
func (c *Core) refutesChoice(from wire.ServerID, n Notification) bool {
	stays := func(id wire.ServerID) bool {
		r := c.heard[id]
		return r.Round <= c.ours.Round || c.backsChoice(r.Notification)
	}
	switch {
	case c.appointed: // Notifications of our own round date from before the reconfig.
		return !stays(c.ours.Leader) || !c.known.Active.IsQuorum(stays)
	case c.ours.State == Leading:
		return !c.hasQuorumThat(c.backsChoice)
	case from == c.ours.Leader && n.Round >= c.ours.Round && !c.backsChoice(n):
		return true
	default: // A leader that died just after it won sends nothing more, but its voters start a new round.
		return !c.known.Active.IsQuorum(stays)
	}
}

// waitsInVain reports whether n is from a later election, while the member that we chose has still not told us that it
// leads. It most likely cannot reach us, and that election may need us. Java says that it leads only when it is asked.
func (c *Core) waitsInVain(now time.Duration, n Notification) bool {
	leader := c.ours.Leader
	isOverdue := now > c.settledAt+freshFor && c.heard[leader].State != Leading && c.mayBeTroupe(leader)
	return isOverdue && leader != c.self && !c.appointed && n.State == Looking && n.Round > c.ours.Round
}

// backsChoice reports whether the sender of n has settled as we have, or is on its way there.
func (c *Core) backsChoice(n Notification) bool {
	if n.State == Looking {
		return n.Round == c.ours.Round && (!n.beats(c.ours.Vote) || !c.known.Active.CanLead(n.Leader))
	}
	return n.Leader == c.ours.Leader
}

// votersWhere returns a predicate for IsQuorum. It holds for the peers whose latest notification counts, and for
// ourselves if withUs is set.
func (c *Core) votersWhere(withUs bool, counts func(Notification) bool) func(wire.ServerID) bool {
	return func(id wire.ServerID) bool {
		if id == c.self {
			return withUs
		}
		r, ok := c.heard[id]
		return ok && counts(r.Notification)
	}
}
