package elector

import (
	"errors"
	"slices"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

const (
	// readOnlyAfter is Java's wait, which keeps an ordinary election from counting as a lost quorum.
	readOnlyAfter = 2 * time.Second
	// restPeriod keeps a role that fails as soon as it starts from spinning.
	restPeriod = 100 * time.Millisecond
	// maxHastyChoices is how often in a row a member skips that rest after it has chosen too early. One that hears only some of
	// the voters always does, and its new rounds would keep the others from agreeing.
	maxHastyChoices = 2
	// conflictRest is the pause after a leader has turned out to be of another ensemble. Only the operator can change that.
	conflictRest = 5 * time.Second
)

// ErrDeposed ends the role of a member whose leader has gone silent.
var ErrDeposed = errors.New("a quorum has not heard from the leader for leaderTimeout")

var (
	errElected = errors.New("a leader has been elected")
	errMovedOn = errors.New("the election has moved on")
)

// runningRole is what the elector knows of the role that it has started.
type runningRole struct {
	ref   env.Ref
	mode  env.Mode
	began time.Duration
	// caughtUp says that it has served with a leader, and ending that it is over but for its last fsync.
	caughtUp, ending bool
	endingSince      time.Duration
}

func (r *runningRole) abandon(cause error) { r.ref.Send(msg.Abandon{Cause: cause}) }

// step is what follows the end of a role.
type step int

const (
	noStep step = iota
	lookForLeader
	// joinLeader starts a role under a leader that is known without another election.
	joinLeader
)

func (e *elector) takeNextStep() {
	if e.now() < e.nextAt {
		return
	}
	next := e.next
	e.next = noStep
	switch next {
	case lookForLeader:
		e.look()
	case joinLeader:
		e.startRole()
	}
}

// replicating reports whether the role that the election gave us is running.
func (e *elector) replicating() bool { return e.role != nil && e.role.mode != env.ModeReadOnly }

func (e *elector) hasLeader() bool { return e.role != nil && e.role.caughtUp }

func (e *elector) mayServeReadOnly() bool {
	config := &e.member.Config
	return e.looking && config.ReadOnlyMode && e.replica.Readable() && e.now() > e.lookingSince+max(readOnlyAfter, config.TickTime)
}

// startRole takes our part under e.leader.
func (e *elector) startRole() {
	e.next = noStep
	e.replica.Elected(zab.Outcome{
		Epoch: e.leaderEpoch, AllTroupe: e.core.AllTroupe(), Java34: e.core.Java34Members(), LastResort: e.lastResort, Promoted: e.promoted,
		SameQuorums: e.core.MembersWithOurQuorums(),
	})
	switch {
	case e.member.Zab.Standalone:
		e.launch(msg.Assignment{Mode: env.ModeStandalone})
	case e.leader == e.member.Zab.Self:
		e.launch(msg.Assignment{Mode: env.ModeLeader})
	default:
		mode, source := e.chooseSource()
		e.member.Log.Info().Int64("leader", int64(e.leader)).Str("address", source).Msg("joining the leader")
		e.launch(msg.Assignment{Mode: mode, Leader: e.leader, Source: source})
	}
	e.placeLearners()
}

func (e *elector) launch(assignment msg.Assignment) {
	assignment.Replica = e.replica
	e.role = &runningRole{ref: e.spawnRole(assignment), mode: assignment.Mode, began: e.now()}
	e.role.ref.Send(msg.Start{})
}

// chooseSource returns where to get the leader's history: from itself, or from each observer master in turn.
func (e *elector) chooseSource() (mode env.Mode, address string) {
	self, known := e.member.Zab.Self, e.replica.Members()
	source := e.leaderLine()
	if !e.replica.Observes() {
		return env.ModeFollower, source.QuorumAddress()
	}
	masters := slices.DeleteFunc(known.Active.Voters(), func(id wire.ServerID) bool { return id == e.leader })
	if port := e.member.Config.ObserverMasterPort; port != 0 && len(masters) > 0 {
		e.masterTurn++
		source, _ = known.Active.Members.Find(masters[(int(self)+e.masterTurn)%len(masters)])
		source = source.WithQuorumPort(port)
	}
	return env.ModeObserver, source.QuorumAddress()
}

func (e *elector) leaderLine() membership.Member {
	known := e.replica.Members()
	line, listed := known.Active.Members.Find(e.leader)
	if !listed {
		line, _ = known.Newest().Members.Find(e.leader)
	}
	return line
}

func (e *elector) askForStatus(question msg.GetStatus) {
	if e.role == nil {
		question.ReplyTo.Send(msg.Status{})
		return
	}
	e.role.ref.Send(question)
}

func (e *elector) onCaughtUp(state msg.CaughtUp) {
	e.core.Synced(state.Epoch)
	e.core.SetStanding(state.Standing)
	e.role.caughtUp = true
	e.hastyChoices = 0
	e.endTransfer(nil)
	e.restores.finish(state.LastZxid)
}

func (e *elector) onRoleEnded(ended msg.RoleEnded) {
	e.logRoleEnd(ended.Cause)
	role := e.role
	e.role = nil
	role.ref.Send(msg.Stop{}) // Behind the links that we have sent it, which it still has to close.
	e.replica.MarkDurable(ended.Durable)
	e.takeReloadedTree(ended)
	e.leaderLoss = e.leaderLossAfter(role, ended.Cause)
	e.planNextStep(role, ended.Cause)
	isVotersRole := role.mode == env.ModeLeader || role.mode == env.ModeFollower
	if isVotersRole && !role.caughtUp && e.next == lookForLeader {
		e.core.Shun(e.leader, e.member.Zab.InitLimit)
		if !e.diskFull {
			e.advice.explainFailedStart(e.leaderLine(), role.began, ended.Cause)
		}
	}
	e.takeNextStep()
}

func (e *elector) takeReloadedTree(ended msg.RoleEnded) {
	switch {
	case ended.Reload == nil:
	case ended.Tree != nil:
		e.replica.Reloaded(ended.Tree, e.member.Now())
	default:
		for _, write := range e.replica.ReloadFailed(e.member.Now()) {
			e.write(write)
		}
	}
}

// leaderLossAfter returns what the end of a role tells the next election, which can then save some waiting.
func (e *elector) leaderLossAfter(role *runningRole, cause error) election.LeaderLoss {
	transfer, transferred := errors.AsType[zab.LeadershipTransfer](cause)
	switch {
	case transferred:
		vote := election.Vote{Leader: transfer.Transferee, Candidacy: election.Candidacy{Epoch: transfer.Epoch, Zxid: transfer.Zxid}}
		return election.LeaderLoss{Reason: election.HandedOver, Leader: e.leader, Transferee: vote}
	case errors.Is(cause, ErrDeposed):
		return election.LeaderLoss{Reason: election.Deposed, Leader: e.leader}
	case errors.Is(cause, errMovedOn) && !role.caughtUp && e.leaderLoss.Reason != 0:
		// A hasty election has chosen wrongly. The leader that we lost before it is still the one not to wait for.
		return election.LeaderLoss{Reason: election.Lost, Leader: e.leaderLoss.Leader}
	case role.caughtUp && e.leader != e.member.Zab.Self:
		return election.LeaderLoss{Reason: election.Lost, Leader: e.leader}
	}
	return election.LeaderLoss{}
}

func (e *elector) planNextStep(role *runningRole, cause error) {
	e.next, e.nextAt = lookForLeader, role.began+restPeriod
	conflict, isConflict := errors.AsType[*identity.Conflict](cause)
	change, isReconfig := errors.AsType[zab.ReconfigLeaderChange](cause)
	switch {
	case isConflict:
		e.refuseHistory(conflict)
		e.nextAt = e.now() + conflictRest
	case isReconfig:
		e.leader, e.lastResort, e.promoted = change.Leader, false, false
		e.next, e.nextAt = joinLeader, 0
		e.carryOut(e.core.Appoint(e.now(), e.leader, e.candidacy()))
	case errors.Is(cause, errElected):
		e.next, e.nextAt = joinLeader, 0
	case errors.Is(cause, zab.ErrNeedSnapshot):
		e.next = joinLeader
	case e.leaderLoss.Reason == election.HandedOver:
		e.nextAt = 0 // The others are electing already.
	case e.leaderLoss.Reason != 0 && errors.Is(cause, errMovedOn) && e.hastyChoices < maxHastyChoices:
		e.hastyChoices++
		e.nextAt = 0
	}
}
