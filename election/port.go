package election

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/netio"
)

const (
	// connectTimeout bounds a dial, a handshake, and the silence of a peer that we keep sending votes to. It is Java's
	// cnxTimeout. It is longer than a round, since every live peer answers when a new round begins.
	connectTimeout = 5 * time.Second
	// maxHandshakes bounds the descriptors that unidentified callers can hold.
	maxHandshakes = 32
	// acceptPause keeps a lack of descriptors from becoming a busy loop.
	acceptPause = 100 * time.Millisecond
)

var errOwnID = errors.New("it is a server with our own id; check the myid files and server lines")

// dialFunc connects to a host and port.
type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Port keeps a connection to each peer and carries notifications over it. A peer is a member of the active
// or the pending config, or a guest that has called us. Delivery is in order but not certain: Core
// repeats what matters.
type Port struct {
	self           wire.ServerID
	handshake      atomic.Pointer[[]byte]
	deliver        func(from wire.ServerID, n Notification)
	log            zerolog.Logger
	connectTimeout time.Duration
	dial           dialFunc
	security       netio.Links
	// refusals is a rate-limited log, for the errors that a misconfigured peer causes with every vote.
	refusals zerolog.Logger
	// repeats limits the lines that callers cause, who may be health checks.
	repeats netio.Repeats

	mu sync.Mutex
	// links is nil once the port is closed.
	links map[wire.ServerID]*link

	listener net.Listener
	stop     context.CancelFunc
	workers  sync.WaitGroup
}

// NewPort takes over l, which is bound to self's election port. It calls deliver from its own goroutines,
// one call at a time for each member. deliver may call Send, and must not block for long.
func NewPort(l net.Listener, security netio.Links, self wire.ServerID, known membership.Known,
	deliver func(from wire.ServerID, n Notification), log zerolog.Logger,
) *Port {
	security.Timeout = connectTimeout
	// A silent peer is one that is still loading its data, and could refuse a second call without the proof. With SASL it
	// may also be ZooKeeper 3.4, which waits for a login before it hangs up.
	security.AwaitChallenge = security.Check == nil
	p := &Port{
		self: self, deliver: deliver, log: log, connectTimeout: connectTimeout, dial: new(net.Dialer).DialContext, security: security, listener: l,
	}
	p.start(known)
	return p
}

func (p *Port) start(known membership.Known) {
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	p.links = make(map[wire.ServerID]*link)
	p.refusals = p.log.Sample(&zerolog.BurstSampler{Burst: 4, Period: connectTimeout})
	p.announce(p.listener.Addr().String())
	p.Reconfigure(known)
	p.workers.Go(func() { p.accept(ctx) })
}

func (p *Port) announce(address string) {
	handshake := encodeHandshake(p.self, address)
	p.handshake.Store(&handshake)
}

// Reconfigure takes a change of the members or their addresses, and never blocks. A member that has left
// stays as a guest. If we have left, we go on announcing our last address.
func (p *Port) Reconfigure(known membership.Known) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links == nil {
		return
	}
	if own := addressesOf(p.self, known); len(own) > 0 {
		p.announce(own[0])
	}
	for _, m := range slices.Concat(known.Active.Members, known.Newest().Members) {
		if m.ID != p.self {
			p.linkTo(m.ID)
		}
	}
	for id, peer := range p.links {
		peer.list(addressesOf(id, known))
	}
	p.trimGuests()
}

// linkTo needs mu.
func (p *Port) linkTo(id wire.ServerID) *link {
	if p.links[id] == nil {
		peer := newLink(p, id)
		ctx, stop := context.WithCancel(context.Background())
		p.links[id] = peer
		peer.stop = stop
		p.workers.Go(func() { peer.run(ctx) })
	}
	return p.links[id]
}

// trimGuests needs mu.
func (p *Port) trimGuests() {
	var guests []*link
	for _, peer := range p.links {
		if peer.isGuest() {
			guests = append(guests, peer)
		}
	}
	slices.SortFunc(guests, func(a, b *link) int { return cmp.Compare(b.lastCall, a.lastCall) })
	for _, guest := range guests[min(len(guests), maxGuests):] {
		guest.stop()
		delete(p.links, guest.peer)
	}
}

// Send passes n to a peer, and never blocks. It replaces a notification that has not left yet, and is
// repeated on every new connection until the next Send.
func (p *Port) Send(to wire.ServerID, n Notification) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if peer, ok := p.links[to]; ok {
		peer.post(n)
	}
}

// connect connects to an address, or to one of several that are joined by "|", and sends the handshake.
func (p *Port) connect(ctx context.Context, address string) dialResult {
	ctx, cancel := context.WithTimeout(ctx, p.connectTimeout)
	defer cancel()
	dial := func(ctx context.Context, address string) (net.Conn, error) { return p.dial(ctx, "tcp", address) }
	conn, err := p.security.OpenAny(ctx, dial, membership.SplitAddresses(address), *p.handshake.Load())
	return dialResult{conn, err}
}

// Close closes the listener and all connections. Once it returns, deliver is not called again.
func (p *Port) Close() {
	p.stop()
	p.mu.Lock()
	for _, peer := range p.links {
		peer.stop()
	}
	p.links = nil
	p.mu.Unlock()
	p.listener.Close()
	p.workers.Wait()
}

func (p *Port) accept(ctx context.Context) {
	handshakes := netio.Handshakes{Limit: maxHandshakes, Timeout: p.connectTimeout}
	for serial := uint64(1); ; serial++ {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			p.refusals.Warn().Err(err).Msg("cannot accept on the election port")
			select {
			case <-ctx.Done():
				return
			case <-time.After(acceptPause):
				continue
			}
		}
		handshakeCtx, end := handshakes.Begin(ctx, conn)
		p.workers.Go(func() {
			defer end()
			peer, c := p.identify(handshakeCtx, conn, serial)
			if peer == nil {
				conn.Close()
				return
			}
			select {
			case peer.calls <- c:
			case <-handshakeCtx.Done():
				conn.Close()
			}
		})
	}
}

// identify reads a handshake and returns the link to its sender, or nil.
func (p *Port) identify(ctx context.Context, socket net.Conn, serial uint64) (*link, call) {
	var id wire.ServerID
	var address string
	conn, err := p.security.Admit(ctx, socket, func(r io.Reader) (err error) {
		id, address, err = readHandshake(r)
		return err
	})
	if err == nil && id == p.self {
		p.security.Refusals.Add(netio.RefusedUntrusted)
		err = errOwnID
	}
	if err != nil {
		p.logRefusal(socket, err)
		return nil, call{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.links == nil {
		return nil, call{}
	}
	if p.links[id] == nil {
		p.refusals.Info().Int64("id", int64(id)).Stringer("from", conn.RemoteAddr()).
			Msg("a server that is not in our config is asking for the leader")
	}
	peer := p.linkTo(id)
	peer.lastCall = serial
	p.trimGuests()
	return peer, call{conn, serial, address}
}

func (p *Port) logRefusal(socket net.Conn, err error) {
	level := zerolog.DebugLevel
	isMistake := errors.Is(err, netio.ErrUntrusted) || errors.Is(err, wire.ErrMalformed) || errors.Is(err, errOwnID)
	if isMistake && p.repeats.AllowFor(socket, err) {
		level = zerolog.WarnLevel
	}
	p.log.WithLevel(level).Err(err).Stringer("from", socket.RemoteAddr()).Msg("refused an election connection")
}
