package election

import (
	"time"

	"github.com/troupe/troupe/internal/membership"
	"github.com/troupe/troupe/internal/wire"
)

const (
	// finalizeWait is how long a quorum waits for a better vote from the members outside it.
	finalizeWait = 200 * time.Millisecond
	// Every notification restarts a Java member's finalize wait. A voter's wait ends at about the same
	// moment as ours, so it gets announceWait to finish before we say that we have settled.
	announceWait = 100 * time.Millisecond
	// For the same reason, resends lie further apart than a finalize wait.
	firstResendWait = 300 * time.Millisecond
	maxResendWait   = time.Second
	// roundLifetime ends a round that finds no quorum. A new one forgets candidates that have died, and
	// makes Java speak up: it answers no vote of its own round, and resends only after a silence.
	roundLifetime = 2500 * time.Millisecond
	// freshFor is how long a notification is taken as a sign of what its sender is doing now.
	freshFor = time.Second
)

// Send is a notification for one peer.
type Send struct {
	To           wire.ServerID
	Notification Notification
}

// Effects is the work that a call leaves to its caller.
type Effects struct {
	Sends []Send
	// Decided is set once for each Look, when Leader has been chosen.
	Decided bool
	Leader  wire.ServerID
}

// report is the latest notification of a peer.
type report struct {
	Notification
	at time.Duration
}

// Core is one member's part in elections. Every now is a reading of one monotonic clock.
// A Core is not safe for concurrent use.
type Core struct {
	self     wire.ServerID
	ensemble membership.Ensemble

	candidacy Candidacy
	// ours is what we tell others. Its round is 0 until the first Look.
	ours  Notification
	heard map[wire.ServerID]report

	roundEndsAt time.Duration
	resendWait  time.Duration
	resendAt    time.Duration
	// finalizing says that a quorum shares our vote, which wins at finalizeAt unless that changes.
	finalizing bool
	finalizeAt time.Duration
	// announcing says that we have settled, and tell our fellow voters at announceAt.
	announcing bool
	announceAt time.Duration

	synced    bool
	elsewhere bool
}

// NewCore returns a core that says nothing until Look.
func NewCore(self wire.ServerID, ensemble membership.Ensemble) *Core {
	return &Core{self: self, ensemble: ensemble, heard: make(map[wire.ServerID]report)}
}

// Look starts an election: the first, or one after a role has ended.
func (c *Core) Look(now time.Duration, candidacy Candidacy) Effects {
	c.candidacy, c.synced, c.elsewhere, c.announcing = candidacy, false, false, false
	c.resendWait = firstResendWait
	c.enter(now, c.ours.Round+1)
	// A peer that missed the leader before we did has voted already, and Java would not say it again.
	// All else that we heard is about the leader that we have just left.
	for _, m := range c.ensemble {
		if r, ok := c.heard[m.ID]; ok && r.State == Looking && now-r.at <= freshFor {
			c.weigh(now, r.Notification)
		} else {
			delete(c.heard, m.ID)
		}
	}
	var out Effects
	c.broadcast(now, &out)
	c.count(now, &out)
	return out
}

// Receive takes a peer's notification, during an election or after it.
func (c *Core) Receive(now time.Duration, from wire.ServerID, n Notification) Effects {
	var out Effects
	if from == c.self || !c.isVoter(from) || !c.isVoter(n.Leader) {
		return out
	}
	before := c.heard[from]
	c.heard[from] = report{n, now}
	if c.ours.State != Looking {
		if n.State == Looking {
			c.tell(from, &out)
		}
		c.elsewhere = c.elsewhere || !c.synced && c.refutesChoice(from, n)
		return out
	}
	if !c.looking() {
		return out
	}
	if c.weigh(now, n) {
		c.broadcast(now, &out)
	} else if c.mayHaveMissedOurs(before.Notification, n) {
		c.tell(from, &out)
	}
	c.count(now, &out)
	return out
}

// Tick does what is due. It may be called at any time.
func (c *Core) Tick(now time.Duration) Effects {
	var out Effects
	if at, ok := c.Deadline(); !ok || now < at {
		return out
	}
	switch {
	case c.announcing:
		c.announcing = false
		c.announce(&out, c.isFellowVote)
	case c.finalizing:
		c.settle(c.ours, &out)
		c.announce(&out, func(n Notification) bool { return !c.isFellowVote(n) })
		c.announcing, c.announceAt = true, now+announceWait
	default:
		if now >= c.roundEndsAt {
			c.enter(now, c.ours.Round+1)
		}
		c.resendWait = min(2*c.resendWait, maxResendWait)
		c.broadcast(now, &out)
	}
	return out
}

// Deadline returns when Tick is next needed, which may be after settling. Every other call may change it.
func (c *Core) Deadline() (at time.Duration, ok bool) {
	switch {
	case c.announcing:
		return c.announceAt, true
	case !c.looking():
		return 0, false
	case c.finalizing:
		return c.finalizeAt, true
	default:
		return c.resendAt, true
	}
}

// Synced records that the role we settled on has caught up in epoch e. Joiners recognise an
// established leader by the epoch that its quorum reports.
func (c *Core) Synced(e wire.Epoch) {
	if c.ours.State != Looking {
		c.ours.Epoch, c.synced, c.elsewhere = e, true, false
	}
}

// LeaderIsElsewhere reports that the role we settled on has not synced and is not going to: the chosen
// leader has moved on, or has lost its voters. Ask after Receive. Ending the role and calling Look then
// saves waiting for initLimit.
func (c *Core) LeaderIsElsewhere() bool { return c.elsewhere }

func (c *Core) looking() bool { return c.ours.State == Looking && c.ours.Round > 0 }

func (c *Core) abstaining() bool { return c.candidacy.Zxid == wire.NoZxid }

func (c *Core) isVoter(id wire.ServerID) bool {
	_, ok := c.ensemble.Find(id)
	return ok
}

// enter begins a round with a vote for ourselves.
func (c *Core) enter(now time.Duration, round Round) {
	c.ours = Notification{State: Looking, Round: round, Vote: Vote{c.self, c.candidacy}}
	c.roundEndsAt, c.finalizing = now+roundLifetime, false
}

// weigh adopts a later round or a better vote, and reports whether it did.
func (c *Core) weigh(now time.Duration, n Notification) bool {
	if n.State != Looking || n.Zxid == wire.NoZxid || n.Round < c.ours.Round || c.abstaining() {
		return false
	}
	before := c.ours
	if n.Round > c.ours.Round {
		c.enter(now, n.Round)
	}
	if n.beats(c.ours.Vote) {
		c.ours.Vote, c.finalizing = n.Vote, false
	}
	return c.ours != before
}

// mayHaveMissedOurs reports whether a peer that said before and then n needs to hear our vote. It may
// have been settled when we sent it. An equal vote is answered only as the peer's first of the round,
// or two members would answer each other for ever.
func (c *Core) mayHaveMissedOurs(before, n Notification) bool {
	if n.State != Looking || n.Zxid == wire.NoZxid || c.abstaining() {
		return false
	}
	return n != c.ours || before.State != Looking || before.Round != n.Round
}

func (c *Core) tell(peer wire.ServerID, out *Effects) {
	out.Sends = append(out.Sends, Send{peer, c.ours})
}

func (c *Core) broadcast(now time.Duration, out *Effects) {
	for _, m := range c.ensemble {
		if m.ID != c.self {
			c.tell(m.ID, out)
		}
	}
	c.resendAt = now + c.resendWait
}

// settle ends the election with the vote and the round of choice.
func (c *Core) settle(choice Notification, out *Effects) {
	c.ours, c.finalizing = choice, false
	c.ours.State = Following
	if choice.Leader == c.self {
		c.ours.State = Leading
	}
	out.Decided, out.Leader = true, choice.Leader
}

func (c *Core) settleAndAnnounce(choice Notification, out *Effects) {
	c.settle(choice, out)
	c.announce(out, func(Notification) bool { return true })
}

// announce tells the chosen peers that we have settled. Those who look can stop, and those who lead
// learn whether they can count on us.
func (c *Core) announce(out *Effects, chosen func(Notification) bool) {
	for _, m := range c.ensemble {
		if r, ok := c.heard[m.ID]; ok && (r.State == Looking || r.State == Leading) && chosen(r.Notification) {
			c.tell(m.ID, out)
		}
	}
}

// isFellowVote reports whether the sender of n is still looking, with the vote that we settled on.
func (c *Core) isFellowVote(n Notification) bool {
	return n.State == Looking && n.Round == c.ours.Round && n.Leader == c.ours.Leader
}
