package role

import (
	"bufio"
	"errors"

	"github.com/troupe/troupe/internal/replication/zab"
)

// A leader that commits a batch mostly proposes the next one at the flush that follows. It holds the COMMIT back for that
// moment, so that each follower gets both with one write, and is woken once.

// heldMessages says which peers hold a message.
type heldMessages struct {
	// mayHold is set during a call of the core that a flush is sure to follow.
	mayHold bool
	by      []*peerHandle
}

// tryHold reports whether the peer now holds the message.
func (m *heldMessages) tryHold(peer *peerHandle, message zab.Message) bool {
	if !m.mayHold || peer.held != nil || !peer.isBrief(message) {
		return false
	}
	peer.held = message
	m.by = append(m.by, peer)
	return true
}

func (m *heldMessages) sendAll() {
	for _, peer := range m.by {
		peer.sendHeld(true)
	}
	clear(m.by)
	m.by = m.by[:0]
}

// pair is two messages.
type pair [2]zab.Message

func (p pair) Size() int { return p[0].Size() + p[1].Size() }

func (p pair) Encode(w *bufio.Writer) error { return errors.Join(p[0].Encode(w), p[1].Encode(w)) }
