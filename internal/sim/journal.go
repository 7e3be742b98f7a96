package sim

import (
	"time"

	"github.com/troupe/troupe/internal/membership"
	"github.com/troupe/troupe/internal/sim/referee"
	"github.com/troupe/troupe/internal/store"
	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/zab"
)

// journal mirrors actors/journal.go.
type journal struct {
	*process
	mailbox
	store          *store.Store
	busyUntil      time.Duration
	flushing       bool
	writes, synced zab.Ticket
	role           *role
	committed      *tree.View
}

func newJournal(p *process, st *store.Store) *journal {
	j := &journal{process: p, store: st}
	j.mailbox = p.newMailbox(&j.busyUntil)
	return j
}

type storage struct {
	*store.Store
	member *member
}

func (s storage) SaveMembership(known membership.Known) error {
	s.member.known = known
	return nil
}

// record asks for a write. From is nil between roles.
func (j *journal) record(w zab.Write, from *role) {
	if j.trace != nil {
		j.say("%d writes %s", j.id, describeWrite(w))
	}
	j.referee.Writes(j.id, from != nil && from.leading, w)
	j.tell(func() {
		j.writes, j.role = j.writes+1, from
		if !j.flushing {
			j.flushing = true
			j.tell(j.flush)
		}
		appended, _ := w.(zab.Append)
		j.committed = appended.Committed
		j.succeeds(w.To(storage{j.store, j.member}))
	})
}

func (j *journal) flush() {
	j.flushing = false
	j.sync(func() {})
}

// roleEnded passes the news on when all the role's writes are on disk.
func (j *journal) roleEnded(cause error) {
	j.tell(func() {
		j.sync(func() {
			writes := j.synced
			j.elector.tell(func() { j.elector.onRoleEnded(cause, writes) })
		})
	})
}

// sync takes time, in which the journal does nothing else and a crash loses what is buffered.
func (j *journal) sync(then func()) {
	if j.synced == j.writes {
		then()
		return
	}
	takes := j.upTo(j.syncTime)
	if j.now < j.slowDiskUntil {
		takes = j.spread(j.tick, 3)
	}
	j.busyUntil = j.now + takes + 1
	j.after(takes, func() {
		// The kernel finishes an fsync also for a process that is paused.
		if j.dead || !j.succeeds(j.store.Sync()) {
			return
		}
		j.synced = j.writes
		j.referee.Synced(j.id, j.synced)
		if j.trace != nil {
			j.say("%d has synced", j.id)
		}
		if j.role != nil {
			j.role.durable(j.synced)
		}
		if j.committed != nil && j.store.WantsSnapshot() {
			j.events["snapshots begun"]++
			j.store.Snapshot(j.committed)
		}
		j.committed = nil
		then()
	})
}

func (j *journal) succeeds(err error) bool {
	if err == nil {
		return true
	}
	if !j.disk.Failed() {
		referee.Fail(referee.Recovery, "member %d cannot write to a sound disk: %v", j.id, err)
	}
	j.fail(err)
	return false
}
