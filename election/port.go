package election

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/membership"
	"github.com/troupe/troupe/internal/wire"
)

const (
	// patience bounds a dial, a handshake, and the silence of a peer that we keep asking. It is Java's
	// cnxTimeout, and longer than a round, at whose end every live peer answers.
	patience = 5 * time.Second
	// maxHandshakes bounds the descriptors that strangers can hold. The oldest gives way, because a
	// member sends its handshake at once.
	maxHandshakes = 32
	// acceptPause keeps a lack of descriptors from becoming a busy loop.
	acceptPause = 100 * time.Millisecond
)

// Port keeps a connection to each peer and carries notifications over it. Delivery is in order but not
// certain: Core repeats what matters.
type Port struct {
	self      wire.ServerID
	handshake []byte
	members   string
	links     map[wire.ServerID]*link
	deliver   func(from wire.ServerID, n Notification)
	log       zerolog.Logger
	patience  time.Duration

	listener net.Listener
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// NewPort takes over l, which is bound to self's election port. It calls deliver from its own goroutines,
// one call at a time for each peer. deliver may call Send, and must not block for long.
func NewPort(l net.Listener, self wire.ServerID, ensemble membership.Ensemble,
	deliver func(from wire.ServerID, n Notification), log zerolog.Logger,
) *Port {
	return newPort(l, self, ensemble, deliver, log, patience)
}

func newPort(l net.Listener, self wire.ServerID, ensemble membership.Ensemble,
	deliver func(from wire.ServerID, n Notification), log zerolog.Logger, patience time.Duration,
) *Port {
	ctx, stop := context.WithCancel(context.Background())
	p := &Port{
		self: self, members: ensemble.Text(), links: make(map[wire.ServerID]*link),
		deliver: deliver, log: log, patience: patience, listener: l, stop: stop,
	}
	for _, m := range ensemble {
		if m.ID == self {
			p.handshake = encodeHandshake(self, m.ElectionAddress())
		} else {
			p.links[m.ID] = newLink(p, m)
		}
	}
	for _, peer := range p.links {
		p.workers.Go(func() { peer.run(ctx) })
	}
	p.workers.Go(func() { p.accept(ctx) })
	return p
}

// Send passes n to a peer, and never blocks. It replaces a notification that has not left yet, and is
// repeated on every new connection until the next Send.
func (p *Port) Send(to wire.ServerID, n Notification) {
	if peer, ok := p.links[to]; ok {
		peer.post(n)
	}
}

// Close closes the listener and all connections. Once it returns, deliver is not called again.
func (p *Port) Close() {
	p.stop()
	p.listener.Close()
	p.workers.Wait()
}

func (p *Port) accept(ctx context.Context) {
	var evict [maxHandshakes]context.CancelFunc
	for serial := uint64(1); ; serial++ {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			p.log.Warn().Err(err).Msg("cannot accept on the election port")
			select {
			case <-ctx.Done():
				return
			case <-time.After(acceptPause):
				continue
			}
		}
		if oldest := evict[serial%maxHandshakes]; oldest != nil {
			oldest()
		}
		greeting, cancel := context.WithTimeout(ctx, p.patience)
		evict[serial%maxHandshakes] = cancel
		p.workers.Go(func() {
			defer cancel()
			peer := p.identify(greeting, conn)
			if peer == nil {
				conn.Close()
				return
			}
			select {
			case peer.calls <- call{conn, serial}:
			case <-greeting.Done():
				conn.Close()
			}
		})
	}
}

// identify reads a handshake and returns the link to its sender, or nil.
func (p *Port) identify(ctx context.Context, conn net.Conn) *link {
	keep := context.AfterFunc(ctx, func() { conn.Close() })
	id, err := readHandshake(conn)
	if !keep() {
		return nil
	}
	if err != nil {
		p.log.WithLevel(levelOf(err)).Err(err).Stringer("from", conn.RemoteAddr()).
			Msg("closed an election connection before its handshake")
		return nil
	}
	peer := p.links[id]
	if peer == nil {
		p.log.Warn().Int64("id", int64(id)).Stringer("from", conn.RemoteAddr()).
			Msg("refused an election connection that is from no other member; check the caller's myid and server lines")
	}
	return peer
}

// levelOf keeps health checks and restarts of peers out of the log.
func levelOf(err error) zerolog.Level {
	if errors.Is(err, wire.ErrMalformed) {
		return zerolog.WarnLevel
	}
	return zerolog.DebugLevel
}
