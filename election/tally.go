package election

import (
	"slices"
	"time"

	"github.com/troupe/troupe/internal/membership"
	"github.com/troupe/troupe/internal/wire"
)

// count settles the election if what we have heard allows it, and starts or stops the finalize wait.
func (c *Core) count(now time.Duration, out *Effects) {
	agrees := func(n Notification) bool {
		return n.Round == c.ours.Round && n.Vote == c.ours.Vote && n.State != Observing && n.Zxid != wire.NoZxid
	}
	agreed := c.isQuorum(true, agrees)
	for _, m := range c.ensemble {
		r := c.heard[m.ID]
		if r.State == Leading && r.Leader == m.ID && now-r.at <= freshFor && c.canJoin(r.Notification, agreed) {
			c.settleAndAnnounce(r.Notification, out)
			return
		}
	}
	unanimous := !slices.ContainsFunc(c.ensemble, func(m membership.Member) bool {
		return m.ID != c.self && !agrees(c.heard[m.ID].Notification)
	})
	// Members that follow us already will take no better vote, so there is none to wait for.
	followed := c.ours.Leader == c.self &&
		c.isQuorum(true, func(n Notification) bool { return agrees(n) && n.State == Following })
	switch {
	case unanimous || followed:
		c.settleAndAnnounce(c.ours, out)
	case agreed && !c.finalizing:
		c.finalizing, c.finalizeAt = true, now+finalizeWait
	case !agreed:
		c.finalizing = false
	}
}

// canJoin reports whether the member that claims to lead has a quorum. agreed says that our own vote has one.
func (c *Core) canJoin(claim Notification, agreed bool) bool {
	// We complete its quorum ourselves if that deserts no other and it has all the history that we have.
	// Otherwise a leader that lost one voter would wait out initLimit while we stood by.
	withUs := claim.Vote == c.ours.Vote || !agreed && !c.abstaining() && claim.compare(c.candidacy) >= 0
	return c.isQuorum(withUs, func(n Notification) bool {
		if n.State == Looking {
			return n.Round == claim.Round && n.Vote == claim.Vote
		}
		// Members that joined at different times report different rounds and zxids (ZOOKEEPER-1818).
		return n.State != Observing && n.Leader == claim.Leader && n.Epoch == claim.Epoch
	})
}

// refutesChoice reports whether n, which came after we settled, shows that our role will not sync.
func (c *Core) refutesChoice(from wire.ServerID, n Notification) bool {
	if c.ours.State == Leading {
		return !c.isQuorum(true, c.backsChoice)
	}
	if from == c.ours.Leader && n.Round >= c.ours.Round && !c.backsChoice(n) {
		return true
	}
	// A leader that died with its last words on the way says no more, but its voters do.
	return !c.ensemble.IsQuorum(func(id wire.ServerID) bool {
		r := c.heard[id]
		return r.Round <= c.ours.Round || c.backsChoice(r.Notification)
	})
}

// backsChoice reports whether the sender of n has settled as we have, or is on its way there.
func (c *Core) backsChoice(n Notification) bool {
	if n.State == Looking {
		return n.Round == c.ours.Round && !n.beats(c.ours.Vote)
	}
	return n.Leader == c.ours.Leader
}

// isQuorum reports whether the peers whose latest notification counts, with us or without, are a quorum.
func (c *Core) isQuorum(withUs bool, counts func(Notification) bool) bool {
	return c.ensemble.IsQuorum(func(id wire.ServerID) bool {
		if id == c.self {
			return withUs
		}
		r, ok := c.heard[id]
		return ok && counts(r.Notification)
	})
}
