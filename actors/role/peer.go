package role

import (
	"bufio"
	"bytes"
	"errors"
	"sync/atomic"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/storage/store"
)

// What a peer is sent, besides a zab.Message and its own Flush.
type (
	// writeNow is a brief message, which the peer tries to write at once. That cannot block, so the role
	// may deliver it directly.
	writeNow struct{ message zab.Message }
	// checkRole is the peer's reminder to see whether the role is stuck in a long call.
	checkRole struct{}
)

var errTooSlow = errors.New("it has fallen too far behind")

// peerLink is the part of a link's state that both the role and the peer use. It is safe for that.
type peerLink struct {
	id   zab.LinkID
	link env.Link
	role env.Ref
	// queuedBytes is what the messages in the peer's mailbox hold on to.
	queuedBytes atomic.Int64
	// sentBytes and partialBytes are the next zab.Flow.
	sentBytes, partialBytes atomic.Int64
}

// giveUp sends the cause ahead of the errors that closing brings. Closing keeps a later message from following the gap.
func (l *peerLink) giveUp(cause error) {
	l.role.Send(msg.LinkLost{Link: l.id, Cause: cause})
	l.link.Close()
}

// peerHandle is the role's side of a peer.
type peerHandle struct {
	*peerLink
	peer           env.Ref
	maxQueuedBytes int64
	// log is open while the core feeds the other member.
	log *store.LogReader
	// held is a brief message that goes ahead of the next, or nil.
	held zab.Message
}

func startPeer(member *env.Member, role env.Ref, busy *busyClock, id zab.LinkID, link env.Link) *peerHandle {
	shared := &peerLink{id: id, link: link, role: role}
	ref := member.Spawn(env.Peer, func(self env.Ref) env.Actor {
		return &peer{peerLink: shared, member: member, self: self, roleBusy: busy}
	})
	reader := &linkReader{peerLink: shared, member: member}
	link.StartReader(member.Limits.LinkWindow, reader.run)
	return &peerHandle{peerLink: shared, peer: ref, maxQueuedBytes: member.Limits.LinkQueueBytes}
}

func (h *peerHandle) isBrief(message zab.Message) bool {
	return h.link.CanTryWrite() && zab.IsBrief(message)
}

func (h *peerHandle) send(message zab.Message, atOnce bool) {
	atOnce = atOnce && h.isBrief(message)
	if h.held != nil && atOnce {
		message = pair{h.held, message}
		h.held = nil
	}
	h.sendHeld(false)
	queued := h.queuedBytes.Add(int64(message.Size()))
	switch {
	case queued > h.maxQueuedBytes:
		h.giveUp(errTooSlow)
	case atOnce:
		h.peer.SendDirect(writeNow{message})
	default:
		h.peer.Send(message)
	}
}

func (h *peerHandle) sendHeld(atOnce bool) {
	if held := h.held; held != nil {
		h.held = nil
		h.send(held, atOnce)
	}
}

func (h *peerHandle) close() {
	h.sendHeld(true)
	h.closeLog()
	h.link.Close()
	h.peer.Stop()
}

// peer is the actor that writes to one other member. Its mailbox is the send queue, so a slow member holds
// up nobody else, and a snapshot is encoded here and not on the proposer.
type peer struct {
	*peerLink
	member  *env.Member
	self    env.Ref
	flusher env.Flusher
	out     *bufio.Writer
	// A writeNow is encoded through briefWriter into brief.
	briefWriter *bufio.Writer
	brief       bytes.Buffer

	roleBusy *busyClock
}

func (p *peer) Handle(message any) {
	var err error
	switch message := message.(type) {
	case writeNow:
		err = p.writeNow(message.message)
	case zab.Marker:
		p.role.Send(written{p.id})
	case zab.KeepAlive:
		p.scheduleRoleCheck()
		err = p.encode(message, p.buffer())
	case zab.Message:
		err = p.encode(message, p.buffer())
	case env.Flush:
		p.flusher.Arrived()
		err = p.out.Flush()
	case checkRole:
		err = p.checkRole()
	}
	if err != nil {
		p.giveUp(err)
	}
}

// buffer returns where to put what the next flush writes.
func (p *peer) buffer() *bufio.Writer {
	if p.out == nil {
		p.out = bufio.NewWriterSize(p.peerLink, p.member.Limits.LinkBufferBytes)
	}
	p.flusher.Schedule(p.self)
	return p.out
}

func (p *peer) encode(message zab.Message, to *bufio.Writer) error {
	defer p.queuedBytes.Add(-int64(message.Size()))
	return message.Encode(to)
}

func (p *peer) writeNow(message zab.Message) error {
	if p.flusher.Scheduled() {
		return p.encode(message, p.out) // Behind what is buffered.
	}
	if p.briefWriter == nil {
		p.briefWriter = bufio.NewWriter(&p.brief)
	}
	p.brief.Reset()
	if err := errors.Join(p.encode(message, p.briefWriter), p.briefWriter.Flush()); err != nil {
		return err
	}
	encoded := p.brief.Bytes()
	written := p.link.TryWrite(encoded)
	if written == len(encoded) {
		return nil
	}
	_, err := p.buffer().Write(encoded[written:]) // The buffer is empty, so this fits and cannot block.
	return err
}
