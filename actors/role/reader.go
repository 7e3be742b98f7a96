package role

import (
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/zab"
)

// reader is the role of a member that has no quorum and is allowed to serve reads all the same.
type reader struct{ *role }

func (r *reader) Handle(message any) {
	if _, starts := message.(msg.Start); starts {
		r.core = zab.NewReadOnly(r.replica, r)
		return
	}
	r.handle(message)
	r.handBackIfEnded()
}
