package watch

import (
	"container/heap"
	"math"

	"github.com/troupe/troupe/internal/wire"
)

// feed is the events of one list of persistent watches, from the oldest that some watcher has not read.
type feed struct {
	oldest, newest *post
	// totalBytes counts all that it has ever had.
	totalBytes int
	// attached counts its cursors whose watch is still set.
	attached int
	// newestRun is the posts of the newest transaction, and exemptRun those of the exempt one.
	newestRun, exemptRun run
}

// run is the offsets between which a feed has the events of one transaction.
type run struct {
	zxid     wire.Zxid
	from, to int
}

// post is an event's place in a feed.
type post struct {
	event *Event
	next  *post
	// offset is the feed's totalBytes before it.
	offset int
	// cursors counts those that read it next.
	cursors int
}

// The memory of a post, and of an event besides its frame.
const postBytes, eventBytes = 32, 72

func (f *feed) add(event *Event, unread *unreadBytes) {
	p := &post{event: event, offset: f.totalBytes}
	if f.newest == nil {
		f.oldest = p
	} else {
		f.newest.next = p
	}
	f.newest = p
	f.totalBytes += postBytes + eventBytes + len(event.Frame)
	unread.add(event)
	if f.newestRun.zxid != event.Zxid {
		f.newestRun = run{zxid: event.Zxid, from: p.offset}
	}
	f.newestRun.to = f.totalBytes
	if event.Zxid == unread.exempt.zxid {
		f.exemptRun = f.newestRun
	}
}

// trim drops the posts that all cursors have passed.
func (f *feed) trim(unread *unreadBytes) {
	for f.oldest != nil && f.oldest.cursors == 0 {
		unread.remove(f.oldest.event)
		f.oldest = f.oldest.next
	}
}

// cursor is one watcher's place in a feed. It lasts until the watcher has read all that is there.
type cursor[W any] struct {
	feed *feed
	next *post
	// list and entry are nil once the watch has been removed. The cursor then ends after the event last.
	list  *list[W]
	entry *entry[W]
	last  eventNumber
}

func (c *cursor[W]) behindBytes() int { return c.feed.totalBytes - c.next.offset }

// chargedBytes is behindBytes without the events of the exempt transaction.
func (c *cursor[W]) chargedBytes(exempt wire.Zxid) int {
	if run := c.feed.exemptRun; run.zxid == exempt {
		return c.behindBytes() - max(0, run.to-max(run.from, c.next.offset))
	}
	return c.behindBytes()
}

// attach gives a watch a cursor at the feed's newest post.
func (t *Table[W]) attach(l *list[W], e *entry[W], f *feed) {
	e.cursor = &cursor[W]{feed: f, next: f.newest, list: l, entry: e, last: math.MaxUint64}
	f.newest.cursors++
	f.attached++
	heap.Push(&e.of.cursors, e.cursor)
}

// detach parts a cursor from its watch, so that it gets no later events.
func (t *Table[W]) detach(c *cursor[W]) {
	c.last = t.events
	c.feed.attached--
	if c.feed.attached == 0 {
		t.feeds = without(t.feeds, c.list, &t.mostFeeds)
	}
	c.entry.cursor = nil
	c.list, c.entry = nil, nil
}

// advance moves a cursor past its next post, and reports whether it has another. If not, it has ended.
func (t *Table[W]) advance(c *cursor[W]) (hasMore bool) {
	following := c.next.next
	if following == nil || following.event.number > c.last {
		t.end(c)
		return false
	}
	c.next.cursors--
	following.cursors++
	c.next = following
	c.feed.trim(&t.unread)
	return true
}

func (t *Table[W]) end(c *cursor[W]) {
	c.next.cursors--
	c.feed.trim(&t.unread)
	if l, e := c.list, c.entry; e != nil {
		t.detach(c)
		l.unlink(e)
		l.pushFront(e)
	}
}

// unreadBytes is the memory of all feeds.
//
// One transaction can fire any number of events, as when a session with a million nodes ends. No watcher is to blame
// for those, and they take about the memory that the nodes have freed. So the largest transaction is exempt.
type unreadBytes struct {
	total          int
	newest, exempt transactionBytes
}

// transactionBytes is the memory of those events of a transaction that are still unread.
type transactionBytes struct {
	zxid  wire.Zxid
	bytes int
}

// share is what one of an event's posts costs. The first pays for the event.
func (e *Event) share() int {
	if e.posts > 0 {
		return postBytes
	}
	return postBytes + eventBytes + len(e.Frame)
}

func (u *unreadBytes) add(event *Event) {
	if event.Zxid != u.newest.zxid {
		u.newest = transactionBytes{zxid: event.Zxid}
	}
	u.change(event.Zxid, event.share())
	event.posts++
	if u.newest.bytes > u.exempt.bytes {
		u.exempt = u.newest
	}
}

func (u *unreadBytes) remove(event *Event) {
	event.posts--
	u.change(event.Zxid, -event.share())
}

func (u *unreadBytes) change(zxid wire.Zxid, bytes int) {
	u.total += bytes
	if zxid == u.newest.zxid {
		u.newest.bytes += bytes
	}
	if zxid == u.exempt.zxid {
		u.exempt.bytes += bytes
	}
}

// UnreadBytes returns the memory of the unread events of persistent watches, less that of the largest transaction.
// The event of a one-shot watch takes less than the watch did, and is not counted.
func (t *Table[W]) UnreadBytes() int { return t.unread.total - t.unread.exempt.bytes }
