package frontend

import (
	"errors"
	"math"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/state/watch"
	"github.com/troupe/troupe/internal/wire"
)

// What a registry is sent, besides proceed and the questions of monitoring.
type (
	// changes are those of one commit, or the rest of them.
	changes struct {
		rest  []tree.Change
		fired *fanOut
	}
	addWatch struct {
		client *client
		path   string
		kinds  watch.Kinds
	}
	// findWatch is answered with watchFound.
	findWatch struct {
		client *client
		path   string
		kinds  watch.Kinds
		remove bool
	}
	dropWatches struct{ client *client }
)

type watchFound struct{ found bool }

var errSessionEnded = errors.New("the session has ended")

// registry is the actor that owns the watches of one loop's sessions, and fires them. A session that has events
// is only scheduled, and reads them from its watch.Watcher in its own turns.
//
// A huge commit is fired in slices. The loop goes on to the new view meanwhile, and only the sessions that have
// watches hold their replies back until the registry has come that far.
type registry struct {
	self         env.Ref
	clients      *clientTable
	cursor       *cursor
	slicer       *slicer
	watches      *watch.Table[*client]
	sliceWatches int
	counts       *report.FiredWatches

	// behind has the rest of the changes that are being fired, and the messages that have come since.
	behind ring.Queue[any]
	// awaiting has the sessions whose replies wait for that.
	awaiting ring.Queue[awaitedZxid]
	listings []*watchListing
}

type awaitedZxid struct {
	client *client
	zxid   wire.Zxid
}

func spawnRegistry(l *loop) *registry {
	r := &registry{
		clients: &l.clients, cursor: l.cursor, slicer: &l.slicer, watches: watch.NewTable(l.slicer.schedule), sliceWatches: l.member.Limits.SliceWatches,
		counts: &l.traffic.FiredWatches,
	}
	r.watches.OnPath = func(path string, change int32) { l.cursor.interests.ofPath([]byte(path)).Add(change) }
	r.self = l.member.SpawnInline(r)
	return r
}

func (r *registry) Handle(message any) {
	switch typed := message.(type) {
	case changes:
		r.behind.Push(message)
		// Ordinary commits are fired at once, so only a huge one can leave the registry behind.
		r.catchUp(r.sliceWatches + min(len(typed.rest), 3*r.sliceWatches))
	case addWatch, findWatch:
		if r.isBehind() {
			r.behind.Push(message)
		} else {
			r.apply(message)
		}
	case dropWatches:
		r.watches.Forget(typed.client.watcher)
		r.watches.Sweep(r.sliceWatches / 64)
	case proceed:
		r.catchUp(r.sliceWatches)
		r.watches.Sweep(r.sliceWatches)
		r.continueListing()
	case msg.AddToReport:
		r.addToReport(typed)
	case msg.AddWatchesOf:
		r.addWatchesOf(typed)
	}
	r.showInterests()
}

// showInterests asks for all changes while a watch waits to be set, or fires below its path. It also does while watches are
// swept: that goes in the order of a map, and a simulated run could not be repeated.
func (r *registry) showInterests() {
	allPaths := r.isBehind() || r.watches.Count(watch.Recursive) > 0 || r.watches.NeedsSweep()
	interests := &r.cursor.interests
	if allPaths == interests.allPaths.Load() {
		return
	}
	interests.allPaths.Store(allPaths)
	if allPaths {
		r.cursor.lookAgain()
	}
}

func (r *registry) isBehind() bool { return r.behind.Len() > 0 }

func (r *registry) caresForChanges() bool { return !r.watches.Empty() || r.isBehind() }

func (r *registry) hasWork() bool {
	return r.isBehind() || r.watches.NeedsSweep() || len(r.listings) > 0
}

func (r *registry) apply(message any) {
	switch message := message.(type) {
	case addWatch:
		r.watches.Add(message.client.watcher, message.path, message.kinds)
		r.cursor.lookAgain()
	case findWatch:
		found := r.watches.Has(message.client.watcher, message.path, message.kinds)
		if message.remove {
			r.watches.Remove(message.client.watcher, message.path, message.kinds)
		}
		message.client.session.Send(watchFound{found})
	}
}

// catchUp goes through about so many changes and watches. It stops only ahead of a change.
func (r *registry) catchUp(most int) {
	for r.isBehind() {
		c, isChanges := (*r.behind.At(0)).(changes)
		if !isChanges {
			r.apply(r.behind.Pop())
			continue
		}
		for ; len(c.rest) > 0 && most > 0; c.rest = c.rest[1:] {
			fired := r.watches.Fire(&c.rest[0])
			c.fired.add(len(c.fired.changes)-len(c.rest), fired)
			most -= 1 + fired.Visited
		}
		if len(c.rest) > 0 {
			*r.behind.At(0) = c
			break
		}
		c.fired.finish(r.counts)
		r.behind.Pop()
	}
	for r.awaiting.Len() > 0 && r.awaiting.At(0).zxid <= r.firedThrough() {
		c := r.awaiting.Pop().client
		c.awaitsRegistry = false
		r.slicer.schedule(c)
	}
}

// firedThrough returns the last zxid whose changes have all been fired.
func (r *registry) firedThrough() wire.Zxid {
	for i := range r.behind.Len() {
		if c, isChanges := (*r.behind.At(i)).(changes); isChanges {
			return c.rest[0].Zxid - 1
		}
	}
	return math.MaxInt64
}

// hasFired reports whether all changes through that zxid have been fired. If not, the session proceeds once they have.
func (r *registry) hasFired(zxid wire.Zxid, asker *client) bool {
	if zxid <= r.firedThrough() {
		return true
	}
	if !asker.awaitsRegistry {
		asker.awaitsRegistry = true
		r.awaiting.Push(awaitedZxid{asker, zxid})
	}
	return false
}
