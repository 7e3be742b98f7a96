package frontend

import (
	"bytes"
	"slices"

	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// submit sends the role all that this turn has collected for it.
func (l *loop) submit() {
	switch role := l.service.role; {
	case len(l.outgoing) == 0 || role == nil:
	case l.mayRunRole():
		role.SendDirectAndFlush(slices.Clone(l.outgoing))
	default:
		role.Send(slices.Clone(l.outgoing))
	}
	clear(l.outgoing)
	l.outgoing = l.outgoing[:0]
}

// mayRunRole reports whether the loop does better to run an idle role itself, which saves waking a thread. Under load the
// role's own goroutine does better, because it joins the requests of many turns into one write.
func (l *loop) mayRunRole() bool {
	const mostPending, mostAtOnce = 16, 4
	return l.admission.pendingRequests <= mostPending && len(l.outgoing) <= mostAtOnce && !slices.ContainsFunc(l.outgoing, l.mayTakeLong)
}

// mayTakeLong reports whether a request could keep the role, and so the loop's other clients, for more than a moment.
func (l *loop) mayTakeLong(request zab.Request) bool {
	if len(request.Body) > l.member.Limits.SmallRequestBytes {
		return true
	}
	if !l.service.mode.Leads() {
		return false
	}
	mayChangeMany := request.Op == wire.OpCloseSession || request.Op == wire.OpReconfig || request.NodesToRemove > 0
	mayCountMany := bytes.Contains(request.Body, []byte(tree.QuotaPath)) // A new quota counts its subtree.
	return mayChangeMany || mayCountMany
}
