package elector

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
)

const (
	// explainAfter lets an ordinary election pass without comment.
	explainAfter = 2 * time.Second
	// hastyWithin is how soon a role ends when a better vote has only come late. A dial is retried for longer.
	hastyWithin = 500 * time.Millisecond
	// explainEvery keeps the reason in the recent log.
	explainEvery = 30 * time.Second
)

// advice tells the operator why a member stays out, and what to do about it.
type advice struct {
	member                            *env.Member
	nextWait, nextConflict, nextFsync time.Duration
	// failedAt is the quorum address of the last leader under which we did not catch up, and nextFailure when we
	// may name it again.
	failedAt    string
	nextFailure time.Duration
}

func (a *advice) configName() string { return cmp.Or(a.member.Config.File, "ZOO_CFG") }

// explainWait says for whom an election waits because of lost history.
func (a *advice) explainWait(wait election.Wait, lookingSince time.Duration) {
	now := a.member.Elapsed()
	if now < lookingSince+explainAfter || now < a.nextWait {
		return
	}
	a.nextWait = now + explainEvery
	a.member.Log.Warn().Msg(describeWait(wait) + ". To go on without waiting, and lose any writes that only the others have, " +
		"stop such a member, run `troupe initialize " + a.configName() + "` there, and start it again")
}

func describeWait(wait election.Wait) string {
	text := fmt.Sprintf("members %v are empty or may have lost writes that they acknowledged, so their votes do not count by themselves", wait.Healing)
	if len(wait.Absent) == 0 {
		return text + "; waiting for a history, which no member has offered"
	}
	return fmt.Sprintf("%s; waiting for members %v", text, wait.Absent)
}

// explainLastFsync speaks for a role that has ended and waits for its disk, since that logs nothing more.
func (a *advice) explainLastFsync(endingSince time.Duration) {
	now := a.member.Elapsed()
	if now < endingSince+explainAfter || now < a.nextFsync {
		return
	}
	a.nextFsync = now + explainEvery
	a.member.Log.Warn().Msgf("this member has waited %v for its disk to finish the last writes, and neither votes nor serves until it has",
		(now - endingSince).Round(time.Second))
}

// explainFailedStart names the port of a leader under which a role has ended before it caught up. If the election has
// moved on at once, and for the first time, it has only been hasty.
func (a *advice) explainFailedStart(leader membership.Member, began time.Duration, cause error) {
	_, isConflict := errors.AsType[*identity.Conflict](cause)
	if isConflict || errors.Is(cause, zab.ErrDiskHung) || errors.Is(cause, zab.ErrHealingMustWait) {
		return // The port is not to blame, and the cause has been logged.
	}
	now := a.member.Elapsed()
	address := leader.QuorumAddress()
	isRepeated := address == a.failedAt
	if !isRepeated {
		a.failedAt = address
		a.nextFailure = 0
	}
	wasHasty := errors.Is(cause, errMovedOn) && !isRepeated && now < began+hastyWithin
	if now < a.nextFailure || wasHasty {
		return
	}
	a.nextFailure = now + explainEvery
	if leader.ID == a.member.Zab.Self {
		a.member.Log.Warn().Msgf("this member was elected, but no quorum has joined it, so it lets another lead if one can. "+
			"If this repeats, check that the others can reach its quorum port, %s", address)
		return
	}
	a.member.Log.Warn().Msgf("member %d was elected, but this member could not join it, and votes for another if one can lead. "+
		"If this repeats, check that member's log, and that its quorum port, %s, can be reached from here", leader.ID, address)
}

func (a *advice) explainConflict(conflict *identity.Conflict) {
	now := a.member.Elapsed()
	if now < a.nextConflict {
		return
	}
	a.nextConflict = now + explainEvery
	a.member.Log.Error().Msgf("%v. Neither gives way by itself. To keep member %d's history, stop this member, run `troupe rejoin %s`, and start it again. "+
		"To keep this member's, stop every member of the other ensemble, run `troupe rejoin ZOO_CFG` on each, and then start or restart all members", conflict, conflict.Peer, a.configName())
}
