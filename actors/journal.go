package actors

import (
	"fmt"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/store"
	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/zab"
)

// flush is what an actor sends itself on the first message of a batch. It arrives behind all that
// has queued up meanwhile, so a batch is as large as the backlog, and a lone request waits for nothing.
type flush struct{}

// flusher keeps at most one flush in its actor's mailbox.
type flusher struct{ pending bool }

func (f *flusher) request(ctx actor.Context) {
	if !f.pending {
		f.pending = true
		ctx.Send(ctx.Self(), flush{})
	}
}

type (
	// record asks the journal for a write.
	record struct {
		write zab.Write
		from  *actor.PID
	}
	// durable tells a role how many writes are on disk.
	durable struct{ writes zab.Ticket }
	// roleEnded goes to the elector by way of the journal, so that it arrives when all the role's
	// writes are on disk and the member's vote can be trusted.
	roleEnded struct {
		cause  error
		writes zab.Ticket
	}
)

// storage is the log and the snapshots, and the membership files beside zoo.cfg.
type storage struct {
	*store.Store
	configs.Config
}

// journal owns the storage. All writes that queue up during one fsync share the next.
type journal struct {
	member *Member
	flusher
	writes, synced zab.Ticket
	role           *actor.PID
	// committed is the newest view that may be snapshotted. It is nil during a catch-up.
	committed *tree.View
	failed    bool
}

func (j *journal) Receive(ctx actor.Context) {
	if j.failed {
		return
	}
	var err error
	switch message := ctx.Message().(type) {
	case record:
		j.writes, j.role = j.writes+1, message.from
		j.request(ctx)
		appended, _ := message.write.(zab.Append)
		j.committed, err = appended.Committed, message.write.To(storage{j.member.store, j.member.config})
	case flush:
		j.pending = false
		err = j.sync(ctx)
	case roleEnded:
		if err = j.sync(ctx); err == nil {
			ctx.Send(j.member.elector, roleEnded{message.cause, j.synced})
		}
	}
	if err != nil {
		// After a failed fsync nobody knows what the disk holds, so trying again proves nothing.
		j.failed = true
		j.member.fail(fmt.Errorf("writing to disk: %w", err))
	}
}

func (j *journal) sync(ctx actor.Context) error {
	if j.synced == j.writes {
		return nil
	}
	st := j.member.store
	if err := st.Sync(); err != nil {
		return err
	}
	j.synced = j.writes
	ctx.Send(j.role, durable{j.synced})
	if j.committed != nil && st.WantsSnapshot() {
		st.Snapshot(j.committed)
	}
	j.committed = nil
	return nil
}
