package frontend

import (
	"slices"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

// barriers are the syncs that a loop has submitted for the member itself, oldest first. Each has a ConnID
// that no connection has.
type barriers struct{ waiting []barrier }

type barrier struct {
	conn    zab.ConnID
	replyTo env.Address
}

func (l *loop) submitBarrier(replyTo env.Address) {
	switch {
	case l.service.role == nil:
		replyTo.Send(msg.SyncedView{})
	case l.service.mode == env.ModeReadOnly:
		replyTo.Send(msg.SyncedView{View: l.view}) // There is no leader to ask.
	default:
		conn := l.clients.newID()
		l.barriers.waiting = append(l.barriers.waiting, barrier{conn, replyTo})
		l.outgoing = append(l.outgoing, syncRequest(conn))
	}
}

// syncRequest belongs to no session.
func syncRequest(conn zab.ConnID) zab.Request {
	return zab.Request{Conn: conn, Op: wire.OpSync, Body: wire.AppendString(nil, "/")}
}

// release answers the barriers whose syncs a commit completes.
func (b *barriers) release(commit *zab.Commit) {
	for i := 0; i < len(commit.Results) && len(b.waiting) > 0; i++ {
		at := slices.IndexFunc(b.waiting, func(each barrier) bool { return each.conn == commit.Results[i].Conn })
		if at >= 0 {
			b.waiting[at].replyTo.Send(msg.SyncedView{View: commit.View})
			b.waiting = slices.Delete(b.waiting, at, at+1)
		}
	}
}

// fail is called when the role ends.
func (b *barriers) fail() {
	for _, each := range b.waiting {
		each.replyTo.Send(msg.SyncedView{})
	}
	b.waiting = nil
}
