package actors

import "sync/atomic"

// feed takes what the role has to say to all loops at once. With a message for each, one loop could
// acknowledge a write before another had it, and a second client of this member could then miss that
// write. On a Java server that cannot happen, and applications count on it.
type feed struct{ last *bulletin }

// bulletin is one entry of the feed. Loops share it, and only read it.
type bulletin struct {
	work func(*loop)
	next atomic.Pointer[bulletin]
}

// announce belongs to the role, of which there is one at a time.
func (m *Member) announce(work func(*loop)) {
	b := &bulletin{work: work}
	m.feed.last.next.Store(b)
	m.feed.last = b
	for _, l := range m.loops {
		l.net.Wake()
	}
}

// readFeed comes after each read from a socket, and before the requests in it are looked at.
func (l *loop) readFeed() {
	for b := l.seen.next.Load(); b != nil; b = b.next.Load() {
		l.seen = b
		b.work(l)
	}
}
