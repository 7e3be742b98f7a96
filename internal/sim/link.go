package sim

import (
	"fmt"
	"iter"
	"net"
	"time"

	"github.com/troupe/troupe/internal/sim/checker"
)

// link implements env.Link. Its reader is a coroutine, which runs only while the simulator waits for it.
type link struct {
	process *process
	stream  *stream
	closed  bool
	// writer is the actor that has last found the link full.
	writer *mailbox

	// room is how many places of the window are free.
	room, window int
	// resume runs the reader until it calls suspend, which returns false when the run is over.
	resume          func() (struct{}, bool)
	suspend         func(struct{}) bool
	resumeScheduled bool
	awaitsRoom      bool
	// nextReadAt is when a slow link has more.
	nextReadAt time.Duration

	// catchingUp has the link read in small pieces, so that a fault can fall between any two packets.
	catchingUp bool
	// fuse, if above 0, is how many more messages the role gets before the link breaks.
	fuse int
}

func (p *process) newLink(s *socket[segment]) *link {
	l := &link{process: p}
	l.stream = newStream(s, p.linkBytes, func() {
		l.wakeWriter()
		l.wakeReader()
	}, l.wakeWriter)
	return l
}

func (l *link) remote() *member { return l.process.memberAt(l.stream.peer.owner.place) }

func (l *link) RemoteAddress() string { return fmt.Sprint("m", l.remote().id) }

// Write cannot block, so it blocks the writer's mailbox from its next message on.
func (l *link) Write(b []byte) (int, error) {
	if err := l.err(); err != nil {
		return 0, err
	}
	l.stream.write(b)
	if l.stream.room() == 0 {
		l.process.events["writes that waited for a full link"]++
		l.writer = l.process.handling.to
		l.writer.blocked = true
	}
	return len(b), nil
}

func (l *link) err() error {
	if l.closed {
		return net.ErrClosed
	}
	return l.stream.ended
}

func (l *link) wakeWriter() {
	if l.writer != nil && (l.stream.room() > 0 || l.err() != nil) {
		l.writer.unblock()
	}
}

func (l *link) CanTryWrite() bool { return !l.process.linksUseTLS }

func (l *link) TryWrite(b []byte) (written int) {
	if l.err() == nil {
		written = min(len(b), l.stream.room())
		l.stream.write(b[:written])
	}
	return written
}

func (l *link) StartReader(window int, read func()) {
	l.room, l.window = window, window
	var stop func()
	l.resume, stop = iter.Pull(func(yield func(struct{}) bool) {
		l.suspend = yield
		read()
	})
	l.process.stopReaders = append(l.process.stopReaders, stop)
	l.wakeReader()
}

func (l *link) wakeReader() {
	if l.resume == nil || l.resumeScheduled {
		return
	}
	l.resumeScheduled = true
	l.process.soon(l.runReader)
}

func (l *link) runReader() {
	l.process.whenRunning(&l.process.endpoint, func() {
		l.resumeScheduled = false
		l.resume()
	})
}

func (l *link) Read(b []byte) (int, error) {
	b, isRunning := l.throttle(b)
	if !isRunning {
		return 0, net.ErrClosed
	}
	for !l.closed && !l.stream.hasInput() && l.stream.ended == nil {
		if !l.suspend(struct{}{}) {
			return 0, net.ErrClosed
		}
	}
	if l.closed || !l.stream.hasInput() {
		return 0, l.err()
	}
	if l.catchingUp && l.process.oneIn(2) {
		b = b[:min(len(b), 1+l.process.random.IntN(100))]
	}
	n := 0
	for n < len(b) && l.stream.hasInput() {
		n += copy(b[n:], l.stream.read(len(b)-n).bytes)
	}
	l.charge(n)
	return n, nil
}

func (l *link) AwaitRoom() error {
	for l.room == 0 {
		l.awaitsRoom = true
		if l.closed || !l.suspend(struct{}{}) {
			return net.ErrClosed
		}
	}
	l.awaitsRoom = false
	l.room--
	return nil
}

func (l *link) Consumed() {
	if l.room == l.window {
		checker.Fail(checker.Progress, "member %d consumes more than it has read, which blocks its role", l.process.id)
	}
	l.room++
	if l.awaitsRoom {
		l.wakeReader()
	}
}

func (l *link) Close() {
	l.closed = true
	l.stream.close()
	l.wakeWriter()
	l.wakeReader()
}

// burnFuse breaks the link when the fuse is used up. What has not been read yet is lost.
func (l *link) burnFuse() {
	l.fuse--
	if l.fuse == 0 {
		l.stream.arrived = nil
		l.stream.reset()
	}
}
