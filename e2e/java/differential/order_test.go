//go:build compat

package differential

import (
	"errors"
	"fmt"
	"path"
	"testing"

	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// order checks the place of events among one connection's replies. An event comes after the reply
// that set its watch, and before exactly those replies whose zxid is at least its own.
type order struct {
	// watches has those whose reply has come, with true if the node was missing. It keeps the ones
	// that were removed, or used up by an event that an ACL hid.
	watches map[raw.Watch]bool
	// seen is the highest zxid in a reply.
	seen raw.Zxid
	// heard is the highest zxid in an event.
	heard raw.Zxid
	// restoring says that a missed event has come, so the reply to a setWatches is owed.
	restoring bool
}

var errNoZxid = errors.New("an event without a zxid came outside a setWatches")

func newOrder() order { return order{watches: map[raw.Watch]bool{}} }

func (o *order) admit(f raw.Frame) error {
	switch {
	case f.Event == nil:
		return o.admitReply(f)
	case f.Zxid == -1:
		o.restoring = true
	case f.Zxid <= o.seen:
		return fmt.Errorf("event %+v came after a reply with zxid %d", *f.Event, o.seen)
	case !o.fire(*f.Event):
		return fmt.Errorf("event %+v came before any reply that set a watch for it", *f.Event)
	}
	o.heard = max(o.heard, f.Zxid)
	return nil
}

func (o *order) admitReply(f raw.Frame) error {
	if o.restoring && f.Op != raw.OpSetWatches && f.Op != raw.OpSetWatches2 {
		return errNoZxid
	}
	// The reply to an auth packet, or to an unknown request, has no zxid.
	if f.Zxid > 0 && f.Zxid < o.heard {
		return fmt.Errorf("the reply to %v, with zxid %d, came after an event with zxid %d", f.Request, f.Zxid, o.heard)
	}
	o.restoring, o.seen = false, max(o.seen, f.Zxid)
	if missing := f.Op == raw.OpExists && f.Code == raw.NoNode; missing || f.Code == raw.OK {
		for _, w := range f.Request.Watches {
			o.watches[w] = missing
		}
	}
	return nil
}

// fire reports whether a watch accounts for the event, and uses up the one-shot watches.
func (o *order) fire(e raw.Event) (watched bool) {
	has := func(at string, kind raw.WatchKind) bool {
		_, found := o.watches[raw.Watch{Path: at, Kind: kind}]
		return found
	}
	useUp := func(kind raw.WatchKind) {
		watched = watched || has(e.Path, kind)
		delete(o.watches, raw.Watch{Path: e.Path, Kind: kind})
	}
	watched = has(e.Path, raw.PersistentWatch)
	if e.Type == raw.ChildrenChanged || e.Type == raw.Deleted {
		useUp(raw.ChildWatch)
	}
	if e.Type == raw.ChildrenChanged {
		return watched
	}
	useUp(raw.DataWatch)
	for at := e.Path; at != path.Dir(at); at = path.Dir(at) {
		watched = watched || has(at, raw.RecursiveWatch)
	}
	return watched || has("/", raw.RecursiveWatch)
}

func TestOrderRejectsMisplacedEvents(t *testing.T) {
	watch := raw.Frame{Request: raw.LookAndWatch(raw.OpGetData, "/a"), Zxid: 1}
	write := raw.Frame{Request: raw.SetData("/a", "", raw.AnyVersion), Zxid: 2}
	earlier := raw.Frame{Request: raw.SetData("/b", "", raw.AnyVersion), Zxid: 1}
	event := raw.Frame{Event: &raw.Event{Zxid: 2, Type: raw.DataChanged, Path: "/a"}, Zxid: 2}
	for name, c := range map[string]struct {
		frames []raw.Frame
		valid  bool
	}{
		"in its place":                    {[]raw.Frame{watch, event, write}, true},
		"before its watch":                {[]raw.Frame{event, watch, write}, false},
		"after its change":                {[]raw.Frame{watch, write, event}, false},
		"before an earlier write's reply": {[]raw.Frame{watch, event, earlier, write}, false},
		"twice":                           {[]raw.Frame{watch, event, event, write}, false},
	} {
		o := newOrder()
		var err error
		for _, f := range c.frames {
			err = errors.Join(err, o.admit(f))
		}
		if (err == nil) != c.valid {
			t.Errorf("an event %s: %v", name, err)
		}
	}
}
