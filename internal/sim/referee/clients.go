package referee

import (
	"bytes"
	"encoding/binary"

	"github.com/troupe/troupe/internal/wire"
)

// Write is a client's write. Its data starts with its mark, by which it is found in history.
type Write struct {
	number  int
	session wire.SessionID
	// previous is the write before it on the same connection.
	previous *Write
	// relayed says that it went through an observer master or may have, which a leader cannot tell
	// from that master's other clients.
	relayed bool
	applied *entry
	refused bool
}

const markPrefix = "mark"

// Mark returns bytes that no other write has.
func (w *Write) Mark() []byte {
	return binary.BigEndian.AppendUint32([]byte(markPrefix), uint32(w.number))
}

// Number counts the writes of all clients.
func (w *Write) Number() int { return w.number }

type session struct {
	lastApplied *Write
	closed      *entry
}

type clients struct {
	writes   []*Write
	sessions map[wire.SessionID]*session
}

func (r *Referee) session(id wire.SessionID) *session {
	if r.sessions[id] == nil {
		r.sessions[id] = &session{}
	}
	return r.sessions[id]
}

// NewWrite announces a write that succeeds as long as its session is in good standing.
func (r *Referee) NewWrite(id wire.SessionID, previous *Write, relayed bool) *Write {
	r.writes = append(r.writes, &Write{number: len(r.writes), session: id, previous: previous, relayed: relayed})
	return r.writes[len(r.writes)-1]
}

// applied takes each transaction as it is committed.
func (r *Referee) applied(e *entry) {
	s := r.session(e.txn.Session())
	if e.txn.Op() == wire.OpCloseSession && s.closed == nil {
		s.closed = e
	}
	parts := r.decode(e.txn)
	if len(parts) == 0 || parts[len(parts)-1].Op == wire.OpError {
		return
	}
	mark, marked := bytes.CutPrefix(parts[0].Data, []byte(markPrefix))
	if !marked {
		return
	}
	w := r.writes[binary.BigEndian.Uint32(mark)]
	switch {
	case w.applied != nil:
		Fail(OnceInOrder, "write %d is applied at %v and again at %v", w.number, w.applied.zxid, e.zxid)
	case w.refused:
		Fail(OnceInOrder, "write %d was refused, and is applied at %v", w.number, e.zxid)
	case w.session != e.txn.Session() || s.closed != nil:
		Fail(OnceInOrder, "write %d of session %v is applied at %v, outside that session", w.number, w.session, e.zxid)
	case w.previous != nil && w.previous.applied == nil:
		Fail(OnceInOrder, "write %d is applied at %v without write %d of the same connection", w.number, e.zxid, w.previous.number)
	case s.lastApplied != nil && s.lastApplied.number > w.number && (!w.relayed || !s.lastApplied.relayed):
		Fail(OnceInOrder, "write %d is applied at %v, after write %d of the same session", w.number, e.zxid, s.lastApplied.number)
	}
	w.applied, s.lastApplied = e, w
}

// Answered says that a client has the result of a write.
func (r *Referee) Answered(w *Write, z wire.Zxid, code wire.Code) {
	switch {
	case code == wire.OK && (w.applied == nil || w.applied.zxid != z):
		Fail(NothingLost, "write %d is acknowledged at %v, where history does not have it", w.number, z)
	case code == wire.OK:
	case w.applied != nil:
		Fail(TrueReplies, "write %d is applied at %v, and refused with code %d", w.number, w.applied.zxid, code)
	case code != wire.SessionExpired || r.session(w.session).closed == nil:
		Fail(TrueReplies, "write %d of the open session %v is refused with code %d", w.number, w.session, code)
	default:
		w.refused = true
	}
}

// Read says that a client has read the tree at z. It must show all that the client has seen before,
// and not the next write of its connection, if there is one.
func (r *Referee) Read(z, seen wire.Zxid, next *Write) {
	e := r.at(z)
	switch {
	case !e.committed:
		Fail(TrueReplies, "a client reads %v, which is not committed", z)
	case seen != 0 && e.depth < r.at(seen).depth:
		Fail(TrueReplies, "a client reads %v after it has seen %v", z, seen)
	case next != nil && next.applied != nil && next.applied.depth <= e.depth:
		Fail(TrueReplies, "a read at %v sees write %d, which was sent after it", z, next.number)
	}
}

// Expired says that a client has been told that its session is gone.
func (r *Referee) Expired(id wire.SessionID) {
	if r.session(id).closed == nil {
		Fail(TrueReplies, "a client is told that its open session %v has expired", id)
	}
}
