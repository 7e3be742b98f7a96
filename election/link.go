package election

import (
	"bufio"
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/membership"
)

const (
	// callBackWait is how long a peer has to call back before we ask again. Each request makes it drop
	// the connection that it has just made.
	callBackWait = 200 * time.Millisecond
	// writeTimeout is short because a notification blocks only behind thousands that were never read.
	writeTimeout = time.Second
)

// call is an accepted connection whose handshake has been read. serial is its place in the order of accepts.
type call struct {
	conn   net.Conn
	serial uint64
}

// dialResult is a connection on which the handshake has been sent, or the reason why there is none.
type dialResult struct {
	conn net.Conn
	err  error
}

// link is the way to one peer. Of the two members, the one with the higher id dials the connection that
// is kept. The other dials only to ask for that call.
type link struct {
	port *Port
	peer membership.Member
	log  zerolog.Logger

	newest atomic.Pointer[Notification]
	posted chan struct{}
	calls  chan call
	// answered is set by the reader at each notification.
	answered atomic.Bool

	// The rest belongs to run. A channel is nil while there is no connection, or no dial.
	conn        net.Conn
	readerDone  chan struct{}
	written     *Notification
	askingSince time.Time
	lastSerial  uint64
	dialled     chan dialResult
	cancelDial  context.CancelFunc
	calledAt    time.Time
	unreachable bool
}

func newLink(port *Port, peer membership.Member) *link {
	return &link{
		port: port, peer: peer, log: port.log.With().Int64("peer", int64(peer.ID)).Logger(),
		posted: make(chan struct{}, 1), calls: make(chan call),
	}
}

func (l *link) post(n Notification) {
	l.newest.Store(&n)
	select {
	case l.posted <- struct{}{}:
	default:
	}
}

func (l *link) weDial() bool { return l.port.self > l.peer.ID }

func (l *link) run(ctx context.Context) {
	defer l.hangUp()
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.posted:
			l.flush()
			if l.conn == nil && l.dialled == nil && time.Since(l.calledAt) >= callBackWait {
				l.dial(ctx)
			}
		case c := <-l.calls:
			l.onCall(ctx, c)
		case result := <-l.dialled:
			l.onDialled(result)
		case <-l.readerDone:
			l.hangUp()
		}
	}
}

// onCall gives up whatever connection we have: a peer calls only when its end of that one is gone.
func (l *link) onCall(ctx context.Context, c call) {
	if c.serial < l.lastSerial {
		c.conn.Close() // Handshakes are read side by side, and a later one was quicker.
		return
	}
	l.lastSerial = c.serial
	l.hangUp()
	if l.weDial() {
		c.conn.Close()
		l.dial(ctx)
	} else {
		l.adopt(c.conn)
	}
}

// dial works in the background, so that a dial that hangs does not keep us from taking the peer's call.
func (l *link) dial(ctx context.Context) {
	ctx, l.cancelDial = context.WithTimeout(ctx, l.port.patience)
	dialled := make(chan dialResult, 1)
	l.dialled = dialled
	l.port.workers.Go(func() {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", l.peer.ElectionAddress())
		if err == nil {
			if _, err = conn.Write(l.port.handshake); err != nil {
				conn.Close()
			}
		}
		dialled <- dialResult{conn, err}
	})
}

func (l *link) onDialled(result dialResult) {
	l.cancelDial()
	l.dialled = nil
	switch {
	case result.err != nil:
		if !l.unreachable {
			l.log.Info().Err(result.err).Msg("cannot reach a member's election port")
		}
		l.unreachable = true
	case l.weDial():
		l.adopt(result.conn)
	default:
		result.conn.Close()
		l.calledAt = time.Now()
	}
}

func (l *link) adopt(conn net.Conn) {
	done := make(chan struct{})
	l.conn, l.readerDone, l.unreachable = conn, done, false
	l.written, l.askingSince, l.calledAt = nil, time.Time{}, time.Time{}
	l.port.workers.Go(func() {
		defer close(done)
		l.read(conn)
	})
	l.flush()
}

func (l *link) read(conn net.Conn) {
	r := bufio.NewReader(conn)
	for {
		n, err := readNotification(r)
		if err != nil {
			l.log.WithLevel(levelOf(err)).Err(err).Msg("an election connection ended")
			return
		}
		l.answered.Store(true)
		l.port.deliver(l.peer.ID, n)
	}
}

// flush writes the newest notification, if there is a connection that has not carried it.
func (l *link) flush() {
	n := l.newest.Load()
	if l.conn == nil || n == l.written {
		return
	}
	if l.isMute(n.State) {
		l.log.Info().Msg("a member does not answer our votes; connecting again")
		l.hangUp()
		return
	}
	l.written = n
	err := l.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if err == nil {
		_, err = l.conn.Write(n.frame(l.port.members))
	}
	if err != nil {
		l.log.Debug().Err(err).Msg("cannot write to an election connection")
		l.hangUp()
	}
}

// isMute notes that we are about to send in the given state, and reports whether we have been looking
// for too long without a word from the peer. After a partition TCP can take minutes to try again.
func (l *link) isMute(state State) bool {
	if l.answered.Swap(false) || state != Looking {
		l.askingSince = time.Time{}
	}
	if state != Looking {
		return false
	}
	if l.askingSince.IsZero() {
		l.askingSince = time.Now()
	}
	return time.Since(l.askingSince) > l.port.patience
}

// hangUp ends the connection and the dial. It waits for the reader, so that nothing from an old
// connection is delivered after something from a new one.
func (l *link) hangUp() {
	if l.dialled != nil {
		l.cancelDial()
		if result := <-l.dialled; result.err == nil {
			result.conn.Close()
		}
		l.dialled = nil
	}
	if l.conn != nil {
		l.conn.Close()
		<-l.readerDone
		l.conn, l.readerDone = nil, nil
	}
}
