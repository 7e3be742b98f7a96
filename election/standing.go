package election

import (
	"slices"
	"time"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/wire"
)

// This file decides whose vote counts. That of another ensemble's member never does. A healing member, which may have
// forgotten what it acknowledged, votes only as a last resort.

// SetStanding must be called before each election, and whenever the member has begun to serve.
func (c *Core) SetStanding(standing identity.Standing) {
	c.standing = standing
	c.ours.Label = standing.Label
	c.ours.Unnamed = standing.Unnamed
	c.ours.Healing = standing.Healing
	c.ours.Alone = standing.Alone
}

func (c *Core) abstaining() bool {
	return c.standing.Healing && !c.lastResort || c.standing.Blank && c.standing.AwaitsHistory
}

// onlyJoins reports whether our own vote must not count towards a quorum, so that we can only join an existing one.
func (c *Core) onlyJoins() bool { return c.standing.Healing || c.abstaining() }

// outgoing returns the notification to send. To abstain or to yield, we send round 0 and no zxid: Java does not count a
// vote without a zxid, but answers any vote from an earlier round, so we still learn who is looking.
func (c *Core) outgoing() Notification {
	n := c.ours
	n.Joining = n.State != Looking && !c.synced
	n.Yields = c.yields()
	if n.Yields || n.State == Looking && c.abstaining() {
		n.Round = 0
		n.Candidacy = Candidacy{Zxid: wire.NoZxid}
	}
	return n
}

func (c *Core) outgoingTo(peer wire.ServerID) Notification {
	n := c.outgoing()
	if n.Yields && c.isTroupe[peer] {
		n.Round = c.ours.Round // The new round tells it to stop dialling us.
	}
	n.Promotes = c.known.Active.IsObserver(peer) && c.known.Newest().IsVoter(peer)
	return n
}

// rejectForeign reports whether n comes from another ensemble. Such a vote is not counted, since it could win.
func (c *Core) rejectForeign(from wire.ServerID, n Notification, out *Effects) bool {
	ours := c.standing.Label.ID
	if !ours.Differs(n.Label.ID) && !c.isUnnamedRival(from, n) {
		return false
	}
	delete(c.heard, from)
	if c.isListed(from) {
		replacesOurs := ours != 0 && n.Label.Replaces == ours
		c.superseded = c.superseded || replacesOurs
		out.Conflict = &identity.Conflict{Ours: ours, Theirs: n.Label.ID, Peer: from, Superseded: replacesOurs}
	}
	if n.State == Looking && c.ours.State != Looking {
		c.tell(from, out) // So that it can name the conflict too.
	}
	return true
}

// isUnnamedRival reports whether n offers a better history than ours but no ensemble id, although all our members have
// stored the id. A vote that is no better is let through: it may be a member's from before it had the id, and cannot
// win.
func (c *Core) isUnnamedRival(from wire.ServerID, n Notification) bool {
	offersItsOwn := n.State == Looking && n.Leader == from
	return c.looking() && c.standing.Label.ExcludesUnnamed() && n.Unnamed && offersItsOwn && n.compare(c.candidacy) > 0
}

// noteHistory turns a blank member into a healing one if n shows that the ensemble has a past. The member
// cannot tell a first start from a start on a new disk.
func (c *Core) noteHistory(from wire.ServerID, n Notification, out *Effects) {
	// An empty epoch that we have accepted ourselves is no history. It is left from a first start that was interrupted.
	hasHistory := n.Zxid > 0 || n.Epoch > c.standing.Accepted || n.Label.ID != 0 || n.Unnamed || n.Healing
	if !c.standing.Blank || !hasHistory || !c.isListed(from) {
		return
	}
	standing := c.standing
	standing.Blank = false
	standing.Healing = true
	c.SetStanding(standing)
	out.Heal = true
}

// needsLastResort reports whether a healing member should stop abstaining. If every voter is looking, the best history
// among them is the best that survives. The same holds if one of them has written its history alone.
func (c *Core) needsLastResort(now time.Duration) bool {
	if !c.standing.Healing || c.lastResort || c.known.Active.IsObserver(c.self) || c.isWeightless(c.self) {
		return false
	}
	isAlone := func(id wire.ServerID) bool { return c.isLooking(now, id) && c.heard[id].standsAlone(id) }
	return len(c.absent(now)) == 0 || slices.ContainsFunc(c.voters, isAlone)
}

// standsAlone reports whether the sender votes for a history that it has written alone.
// Only a standalone server, which may be Java, has transactions in epoch 0.
func (n Notification) standsAlone(sender wire.ServerID) bool {
	return n.Leader == sender && (n.Alone || n.Epoch == 0 && n.Zxid > 0)
}

func (c *Core) isLooking(now time.Duration, id wire.ServerID) bool {
	return c.isHeard(now, id) && c.heard[id].State == Looking
}

// absent returns the other voters that are not known to be looking. Those of weight 0 are in no quorum, and not needed.
func (c *Core) absent(now time.Duration) []wire.ServerID {
	return slices.DeleteFunc(slices.Clone(c.voters), func(id wire.ServerID) bool {
		return c.isLooking(now, id) || c.isWeightless(id)
	})
}

func (c *Core) isWeightless(id wire.ServerID) bool {
	return c.isVoter(id) && !c.known.Active.CanLead(id) && !c.known.Newest().CanLead(id)
}

// beginLastResort joins the latest round, with the best vote that we have heard in it.
func (c *Core) beginLastResort(now time.Duration, out *Effects) {
	round := Round(1)
	for _, id := range c.voters {
		if c.isLooking(now, id) {
			round = max(round, c.heard[id].Round)
		}
	}
	c.enter(now, round)
	c.lastResort = true
	for _, id := range c.voters {
		if c.isLooking(now, id) {
			c.considerVote(now, id, c.heard[id].Notification)
		}
	}
	c.broadcast(now, out)
}

// lastResortHolds reports whether a healing member may settle on its vote. An empty history never wins in this way: the
// members know that data was lost, and only the operator may decide to start again from nothing.
func (c *Core) lastResortHolds(agrees func(Notification) bool) bool {
	leader := c.ours.Leader
	backs := c.votersWhere(true, agrees)
	switch {
	case !c.lastResort || c.yields() || c.ours.Candidacy == Candidacy{} || !c.known.Active.CanLead(leader):
		return false
	case leader != c.self && backs(leader) && c.heard[leader].standsAlone(leader):
		return c.known.IsQuorum(backs)
	}
	return !slices.ContainsFunc(c.voters, func(id wire.ServerID) bool { return c.known.HasSay(id) && !backs(id) })
}

// Wait says why an election does not end, where lost history is the reason.
type Wait struct {
	// Healing are the voters whose vote does not count by itself, this one perhaps among them.
	Healing []wire.ServerID
	// Absent are the voters that have not been heard from. With none, nobody has any history left.
	Absent []wire.ServerID
}

// Wait returns false if no voter that is looking has lost history.
func (c *Core) Wait(now time.Duration) (wait Wait, waiting bool) {
	if c.standing.Healing || c.abstaining() {
		wait.Healing = append(wait.Healing, c.self)
	}
	for _, id := range c.voters {
		r := c.heard[id]
		switch {
		case !c.isHeard(now, id):
			wait.Absent = append(wait.Absent, id)
		case r.State == Looking && (r.Healing || r.Zxid == wire.NoZxid && !r.Yields):
			wait.Healing = append(wait.Healing, id)
		}
	}
	slices.Sort(wait.Healing)
	return wait, c.looking() && len(wait.Healing) > 0
}
