package msg

import (
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

type (
	// GetHistory is the journal's request for what it needs to repair its files. The elector passes it to the role,
	// if that has the replica. It may get no answer.
	GetHistory struct{}
	// History is a view that cannot be undone, and all that is logged above it. It reaches the journal behind the writes
	// that it includes, and ahead of all others.
	History struct {
		View *tree.View
		Tail []wire.Batch
	}
)

// SendHistory answers GetHistory. Only the actor that has the replica may call it.
func (d *Directory) SendHistory(replica *zab.Replica) {
	if view, tail, sound := replica.Logged(); sound {
		d.Journal.Send(History{View: view, Tail: tail})
	}
}
