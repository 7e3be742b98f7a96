// Package elector is the actor that takes part in elections, and starts the role that each one leads
// to. It owns the replica between roles, and starts the next role only when the last has stopped and
// its writes are durable. The package is not offered to other programs.
package elector

import (
	"errors"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

// SpawnRole starts the actor of a role.
type SpawnRole func(assignment msg.Assignment) env.Ref

// alarm says that the election's deadline has come.
type alarm struct{}

// noAlarm is the deadline while no alarm is set.
const noAlarm time.Duration = -1

type elector struct {
	member    *env.Member
	directory *msg.Directory
	self      env.Ref
	spawnRole SpawnRole
	replica   *zab.Replica
	core      *election.Core

	alarmAt     time.Duration
	cancelAlarm func()
	// looking says that the election, begun at lookingSince, has not named a leader yet.
	looking      bool
	lookingSince time.Duration
	// leader, leaderEpoch, lastResort and promoted are the result of the last election.
	leader      wire.ServerID
	leaderEpoch wire.Epoch
	lastResort  bool
	promoted    bool
	leaderLoss  election.LeaderLoss
	diskFull    bool

	// role is nil between roles. The elector then takes the step next, once it is nextAt.
	role       *runningRole
	next       step
	nextAt     time.Duration
	masterTurn int
	// hastyChoices counts the elections that have moved on without us, since we last caught up.
	hastyChoices int

	learners waitingLearners
	transfer *leadershipTransfer
	restores restores
	advice   advice
}

// Spawn starts the elector, which waits for msg.Start.
func Spawn(member *env.Member, directory *msg.Directory, replica *zab.Replica, spawnRole SpawnRole) env.Ref {
	return member.Spawn(env.Elector, func(self env.Ref) env.Actor {
		return &elector{
			member: member, directory: directory, self: self, spawnRole: spawnRole, replica: replica,
			core:    election.NewCore(member.Zab.Self, member.Zab.Members, member.Zab.ReconfigEnabled),
			alarmAt: noAlarm, cancelAlarm: func() {}, advice: advice{member: member},
		}
	})
}

func (e *elector) now() time.Duration { return e.member.Elapsed() }

func (e *elector) Handle(message any) {
	switch message := message.(type) {
	case msg.Start:
		e.start()
	case msg.Tick:
		e.onTick()
	case alarm:
		e.alarmAt = noAlarm
		e.carryOut(e.core.Tick(e.now()))
	case msg.Vote:
		e.onVote(message)
	case msg.LearnerArrived:
		e.learners.add(message.Link, e.now())
		e.placeLearners()
	case msg.DiskFull:
		e.diskFull = message.Full

	case msg.CaughtUp:
		e.onCaughtUp(message)
	case msg.Suspicion:
		e.carryOut(e.core.Suspect(e.now(), message.Silent))
	case msg.Reconfigured:
		e.reconfigure(message.Known)
		e.carryOut(e.core.Reconfigure(e.now(), message.Known))
	case msg.RoleEnding:
		e.role.ending = true
		e.role.endingSince = e.now()
	case msg.RoleEnded:
		e.onRoleEnded(message)

	case msg.TransferLeadership:
		e.beginTransfer(leadershipTransfer{to: message.To, replyTo: message.ReplyTo})
	case msg.Retire:
		e.retire(message.ReplyTo)
	case msg.TransferDeclined:
		e.endTransfer(message.Reason)
	case msg.Restore:
		e.beginRestore(message)
	case msg.RestoreBegun:
		e.restores.begun(message)
	case msg.EnactRule:
		e.enactRule(message)
	case msg.GetCapabilities:
		message.ReplyTo.Send(msg.Capabilities{IsTroupe: e.core.Capabilities()})
	case msg.GetStatus:
		e.askForStatus(message)
	case msg.Ask:
		if e.role != nil {
			e.role.ref.Send(message)
		} else {
			message.ReplyTo.Send(msg.Answers{})
		}
	case msg.GetHistory:
		if e.role != nil {
			e.role.ref.Send(message)
		} else {
			e.directory.SendHistory(e.replica)
		}
	}
}

func (e *elector) start() {
	if !e.member.Zab.Standalone {
		e.member.Network.Listen(e.self)
	}
	e.member.After(e.member.TickPeriod, e.self, msg.Tick{})
	e.look()
}

func (e *elector) onTick() {
	e.member.After(e.member.TickPeriod, e.self, msg.Tick{})
	if e.role != nil {
		e.role.ref.Send(msg.Tick{})
	} else if e.mayServeReadOnly() {
		e.launch(msg.Assignment{Mode: env.ModeReadOnly})
	}
	if e.role != nil && e.role.ending && !e.diskFull {
		e.advice.explainLastFsync(e.role.endingSince)
	}
	if wait, waiting := e.core.Wait(e.now()); waiting {
		e.advice.explainWait(wait, e.lookingSince)
	}
	e.placeLearners()
	e.takeNextStep()
}

func (e *elector) onVote(vote msg.Vote) {
	e.carryOut(e.core.Receive(e.now(), vote.From, vote.Notification))
	if e.replicating() && e.core.LeaderIsElsewhere() {
		e.role.abandon(errMovedOn)
	}
}

// look begins an election.
func (e *elector) look() {
	// A member that nobody can dial could still dial out, and win.
	if !e.member.Zab.Standalone && !e.member.Network.Reachable() {
		e.next = lookForLeader
		return
	}
	offer := e.candidacy()
	e.core.SetStanding(e.replica.Standing())
	e.looking = true
	e.lookingSince = e.now()
	if !e.member.Zab.Standalone {
		e.member.Observer.Looking(offer)
		e.member.Log.Info().Int64("epoch", int64(offer.Epoch)).Stringer("zxid", offer.Zxid).Msg("looking for a leader")
	}
	e.carryOut(e.core.LookAfter(e.now(), offer, e.leaderLoss))
}

func (e *elector) candidacy() election.Candidacy {
	epoch, last := e.replica.Position()
	return election.Candidacy{Epoch: epoch, Zxid: last}
}

// carryOut does what the election's core asks for.
func (e *elector) carryOut(effects election.Effects) {
	if effects.Adopt != nil {
		e.write(e.replica.Adopt(*effects.Adopt))
		e.reconfigure(e.replica.Members())
	}
	if effects.Heal {
		e.beginHealing()
	}
	if effects.Conflict != nil {
		e.refuseHistory(effects.Conflict)
		if effects.Conflict.Superseded && e.replicating() {
			e.role.abandon(effects.Conflict)
		}
	}
	if e.mayVote() {
		for _, send := range effects.Sends {
			e.member.Network.SendVote(send.To, send.Notification)
		}
	}
	e.setAlarm()
	if effects.Depose && e.replicating() {
		e.role.abandon(ErrDeposed)
	}
	if effects.Decided {
		e.onElected(effects)
	}
}

// mayVote is false from a role's end until its last fsync. We do not know our vote then, and must not go on
// claiming the role.
func (e *elector) mayVote() bool {
	ending := e.replicating() && e.role.ending
	return !ending && !e.diskFull
}

func (e *elector) setAlarm() {
	at, needed := e.core.Deadline()
	if !needed || at == e.alarmAt {
		return
	}
	e.cancelAlarm()
	e.alarmAt = at
	e.cancelAlarm = e.member.After(at-e.now(), e.self, alarm{})
}

func (e *elector) onElected(result election.Effects) {
	e.looking = false
	e.leader, e.leaderEpoch, e.lastResort = result.Leader, result.Epoch, result.LastResort
	e.promoted = result.Promoted
	e.member.Observer.Elected()
	if e.role == nil {
		e.startRole()
	} else {
		e.role.abandon(errElected) // It is the read-only one.
	}
}

func (e *elector) write(write zab.Write) {
	e.member.Observer.Writing(env.NoRole, write)
	e.directory.Journal.Send(msg.Write{Write: write, From: e.self})
}

func (e *elector) reconfigure(known membership.Known) {
	e.member.Log.Info().Strs("members", known.Newest().Lines()).Stringer("version", known.Newest().Version).
		Bool("committed", known.Pending == nil).Msg("membership")
	e.member.Network.Reconfigure(known)
}

var errHeardOfHistory = errors.New("other members have a history, and this one has none")

// beginHealing also ends read-only mode, whose tree is now known to be incomplete.
func (e *elector) beginHealing() {
	e.member.Log.Warn().Msg(errHeardOfHistory.Error() + "; in case it has lost its disk, it catches up before it votes")
	e.write(e.replica.BeginHealing())
	if e.role != nil {
		e.role.abandon(errHeardOfHistory)
	}
}

func (e *elector) refuseHistory(conflict *identity.Conflict) {
	e.member.Observer.HistoryRefused(conflict)
	e.advice.explainConflict(conflict)
}
