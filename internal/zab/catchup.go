package zab

import (
	"errors"
	"fmt"

	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
)

// applyInherited applies a transaction from the log, whose digest nobody can act on any more.
func applyInherited(d *tree.Draft, txn wire.Txn) error {
	if err := d.Apply(txn, nil); !errors.Is(err, tree.ErrDigestMismatch) {
		return err
	}
	return nil
}

// catchUp sends f what it lacks and subscribes it to the broadcast, in one step, so that it misses
// nothing and gets nothing twice. If that cannot be done safely yet, f keeps waiting.
func (l *Leader) catchUp(f *learner) {
	view, position := l.head.frozen, l.history.last()
	if l.phase == established {
		view, position = l.view, l.committed
	}
	switch kind, from := l.plan(f.last); {
	case f.last.Epoch() == l.epoch && f.last > position:
		// It has logged proposals that are still open. Java has applied them too, and could not
		// take their COMMITs, so let them commit first.
		return
	case kind == wire.PacketSnap && !f.kin && position < f.last:
		// Java keeps its log across a SNAP, and what lies above the SNAP would come back.
		// Once we are established, our position is above every older epoch.
		return
	case kind == wire.PacketSnap:
		l.host.Note(fmt.Sprintf("member %d is at %v: sending SNAP at %v", f.id, f.last, position))
		l.host.Send(f.link, snap{view, position})
	default:
		named := view.Zxid()
		if kind == wire.PacketTrunc {
			named = from
		}
		l.host.Note(fmt.Sprintf("member %d is at %v: sending %v from %v to %v", f.id, f.last, kind, from, view.Zxid()))
		l.host.Send(f.link, packet(kind, named, nil))
		for _, b := range l.history.between(nil, from, view.Zxid()) {
			l.host.Send(f.link, proposals{batch: b, committed: true})
		}
	}
	f.stage = catchingUp
	l.host.Send(f.link, packet(wire.PacketNewLeader, l.epoch.Start(), []byte(l.settings.Ensemble.Text())))
	// Java 3.8 takes open proposals only after NEWLEADER.
	for _, b := range l.history.between(nil, view.Zxid(), l.history.last()) {
		l.host.Send(f.link, proposals{batch: b})
	}
}

// plan says how to bring a follower from its last zxid into our history, and where the two part.
func (l *Leader) plan(last wire.Zxid) (kind wire.PacketType, from wire.Zxid) {
	if last < l.history.base {
		return wire.PacketSnap, wire.NoZxid
	}
	switch floor := l.history.floor(last); {
	case floor == last, last.Counter() == 0:
		return wire.PacketDiff, floor
	case floor.Epoch() == last.Epoch() && floor.Counter() != 0:
		// One leader made both, so the follower's log has floor too.
		return wire.PacketTrunc, floor
	default:
		// We have nothing of its last epoch, and cannot know what that epoch started from.
		return wire.PacketSnap, wire.NoZxid
	}
}
