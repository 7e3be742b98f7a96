package actors

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/internal/javadata"
	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/internal/zab"
)

const (
	// maxQueuedBytes may wait for one member before we give up on it. That covers the writes of
	// several seconds at full load, during which it may be taking a snapshot.
	maxQueuedBytes = 256 << 20
	// maxUnreadBursts may be in a role's mailbox from one link, at about 256 KB each.
	maxUnreadBursts = 16
)

// What a peer tells its role.
type (
	burst struct {
		from    *peer
		packets []byte
	}
	snapshotRead struct{ tree *tree.Draft }
	linkLost     struct {
		from  *peer
		cause error
	}
)

// peer owns the link to one other member. Its mailbox is the send queue, so a slow member holds up
// nobody else, and a snapshot is spelled out here and not on the proposer.
type peer struct {
	member    *Member
	role, pid *actor.PID
	link      zab.LinkID
	socket    net.Conn
	// close ends the link, from any goroutine. That also frees a write that is stuck.
	close       context.CancelFunc
	done        <-chan struct{}
	queuedBytes atomic.Int64
	// unread holds a token for each burst that the role has not let go of.
	unread chan struct{}

	out *bufio.Writer
	flusher
}

// startPeer takes over the socket until ctx ends or the peer is closed.
func (m *Member) startPeer(ctx context.Context, role *actor.PID, link zab.LinkID, socket net.Conn) *peer {
	p := &peer{member: m, role: role, link: link, socket: socket, unread: make(chan struct{}, maxUnreadBursts)}
	ctx, p.close = context.WithCancel(ctx)
	p.pid, p.done = m.spawn(p), ctx.Done()
	m.running.Go(func() {
		<-ctx.Done()
		socket.Close()
		m.root.Stop(p.pid)
	})
	m.running.Go(func() { m.root.Send(role, linkLost{p, p.read(ctx)}) })
	return p
}

var errTooSlow = errors.New("it has fallen too far behind")

func (p *peer) send(message zab.Message) {
	size := int64(message.Size())
	if queued := p.queuedBytes.Add(size); queued <= maxQueuedBytes {
		p.member.root.Send(p.pid, message)
		return
	}
	// The cause goes ahead of the errors that closing brings. Closing keeps a later, smaller message from following the gap.
	p.member.root.Send(p.role, linkLost{p, errTooSlow})
	p.socket.Close()
}

func (p *peer) Receive(ctx actor.Context) {
	var err error
	switch message := ctx.Message().(type) {
	case zab.Message:
		if p.out == nil {
			p.out = bufio.NewWriterSize(p.socket, 256<<10)
		}
		p.request(ctx)
		err = message.Encode(p.out)
		p.queuedBytes.Add(-int64(message.Size()))
	case flush:
		p.pending, err = false, p.out.Flush()
	}
	if err != nil {
		ctx.Send(p.role, linkLost{p, err})
	}
}

func (p *peer) read(ctx context.Context) error {
	maxBytes := maxFieldBytes(p.member.config)
	// A forwarded request carries its client's identities besides.
	reader := wire.NewPacketReader(p.socket, maxBytes+maxIdentityBytes)
	for {
		packets, snapshotFollows, err := reader.Burst()
		if err != nil {
			return err
		}
		select {
		case p.unread <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		if p.member.root.Send(p.role, burst{p, packets}); snapshotFollows && p.link == zab.LeaderLink {
			draft, err := javadata.ReadSnap(reader, maxBytes)
			if err != nil {
				return err
			}
			p.member.root.Send(p.role, snapshotRead{draft})
		}
	}
}
