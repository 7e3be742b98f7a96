package zab

import (
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// Logged returns what the files hold once all writes so far are durable: a view that cannot be undone, and the
// transactions above it. Sound is false if the view waits to be replaced, and is wrong or has been let go.
func (r *Replica) Logged() (view *tree.View, tail []wire.Batch, sound bool) {
	if r.view == nil || r.needsSnapshot || r.record.WrongTree {
		return nil, nil, false
	}
	return r.view, r.history.between(nil, r.view.Zxid(), r.history.last()), true
}
