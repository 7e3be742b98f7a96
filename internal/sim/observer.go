package sim

import (
	"errors"

	"github.com/troupe/troupe/actors/elector"
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// status is what a process has told its observer. The simulator never looks into an actor.
type status struct {
	// serving is the mode in which it serves, or NoRole. epoch is the last one that it has served in.
	serving env.Mode
	epoch   wire.Epoch
	// view is the last that it has given its clients, or nil if it has closed them all since.
	view *tree.View
	// leading is set from a leader's first write, so before it serves.
	leading  bool
	healing  bool
	offer    election.Candidacy
	members  membership.Known
	ensemble identity.Ensemble

	issued, synced zab.WriteSeq
}

func (s *status) hasLeader() bool { return s.serving != env.NoRole && s.serving != env.ModeReadOnly }

// observer implements env.Observer. It tells the checker what a process does, and aims faults at its delicate moments.
type observer struct{ *process }

func (o observer) Looking(offer election.Candidacy) { o.status.offer = offer }

func (o observer) Elected() { o.onElected() }

func (o observer) HistoryRefused(conflict *identity.Conflict) { o.onConflict(conflict) }

func (o observer) Identified(ensemble identity.Ensemble) {
	o.status.ensemble = ensemble
	if o.checker.Offers(o.id, ensemble.OffersExtensions()) {
		o.events["offers of Keeper's extensions ended"]++
	}
	if o.status.hasLeader() {
		o.checker.Identifies(o.id, ensemble)
	}
}

func (o observer) Serving(mode env.Mode, service zab.Service) {
	s := &o.status
	s.serving = mode
	if mode == env.ModeReadOnly {
		o.events["members that served read-only"]++
		o.checker.ServesReadOnly(o.id, service.View)
		o.attractReadOnlyClients()
		return
	}
	o.checker.Identifies(o.id, s.ensemble)
	o.checker.Serves(o.id, mode.Leads(), service.Epoch, service.View)
	if s.view != nil {
		o.checker.Advances(o.id, s.view, service.View, nil)
	}
	s.view = service.View
	s.epoch = service.Epoch
	if mode.Leads() {
		o.events["leaders established"]++
		o.provokeStaleSync(service.Epoch)
	}
	o.ambush(o.member)
}

func (o observer) Published(commits []zab.Commit) {
	s := &o.status
	if s.serving == env.ModeReadOnly {
		return
	}
	for i := range commits {
		commit := &commits[i]
		if o.trace != nil {
			o.say("%d shows %v", o.id, commit.View.Zxid())
		}
		if s.view == nil {
			o.checker.Shows(o.id, commit.View)
			continue
		}
		o.checker.Advances(o.id, s.view, commit.View, commit.Changes)
		s.view = commit.View
	}
}

func (o observer) ClientsClosed() { o.status.view = nil }

func (o observer) RoleEnded(mode env.Mode, cause error) {
	o.say("%d ends its role: %v", o.id, cause)
	switch {
	case o.mustStay:
		checker.Fail(checker.CatchUp, "member %d gives up in the case of %s: %v", o.id, o.transfer, cause)
	case errors.Is(cause, zab.ErrNeedSnapshot) && !isCatchUpPlan(o.handling.message):
		// A follower mends a gap or a wrong digest by itself, which would hide the bug behind it.
		checker.Fail(checker.WholeLog, "member %d cannot use what its leader sends: %v", o.id, cause)
	case errors.Is(cause, zab.ErrNeedSnapshot):
		o.events["snapshots asked for"]++
	case errors.Is(cause, elector.ErrDeposed):
		o.events["silent leaders left"]++
		if o.steady && !o.leaderMayEnd {
			checker.Fail(checker.StableLeader, "member %d gives up on a leader that a quorum still hears", o.id)
		}
	case mode.Leads() && o.status.hasLeader():
		o.leaderEnds(cause)
	}
	o.status.serving = env.NoRole
	o.status.leading = false
}

// isCatchUpPlan reports whether a message holds a DIFF or a TRUNC, which a follower may refuse.
func isCatchUpPlan(message any) bool {
	packets, _ := message.(msg.Packets)
	for packet := range eachPacket(packets.Bytes) {
		if packet.Type == wire.PacketDiff || packet.Type == wire.PacketTrunc {
			return true
		}
	}
	return false
}

func (o observer) Writing(by env.Mode, write zab.Write) {
	if o.trace != nil {
		o.say("%d writes %s", o.id, describeWrite(write))
	}
	s := &o.status
	s.issued++
	o.checkBacklog(write)
	s.leading = by.Leads()
	switch write := write.(type) {
	case zab.SaveMembership:
		s.members = write.Known
	case zab.SetMark:
		s.healing = true
	case zab.ClearMark:
		s.healing = false
		o.events["members healed"]++
	case zab.SetEpochs:
		o.checker.Joins(o.id)
	case zab.SaveRecord:
		if by.Leads() {
			o.checker.DecidesOffer(o.id, write.Record.Ensemble, s.members.Active)
		}
		if write.Record.Guarded {
			o.noteOutsiders(s.members.Active)
		}
		if by.Leads() {
			o.notePasswords(write.Record.Passwords)
		}
	}
	_, isConfig := write.(zab.SaveMembership)
	switch {
	case !o.isForeign:
		o.checker.Writes(o.id, by.Leads(), write)
	case !isConfig:
		checker.Fail(checker.OneEnsemble, "member %d changes the history of another ensemble: %s", o.id, describeWrite(write))
	}
}

func (o observer) Synced(sync env.Sync) {
	if o.trace != nil {
		o.say("%d has synced", o.id)
	}
	o.status.synced = sync.Writes
	if !o.isForeign {
		o.checker.Synced(o.id, sync.Writes)
	}
}

func (o observer) DiskFull(full bool) {
	if full {
		o.events["waits for room on a disk"]++
	}
}

func (o observer) Slowed(reason report.Slowdown) { o.events["sessions slowed: "+reason.String()]++ }

func (o observer) ConnectionKept(resentRequests int) {
	o.events["connections kept through an election"]++
	o.events["requests sent again"] += resentRequests
}
