package checker

import (
	"bytes"
	"encoding/binary"

	"github.com/troupe/troupe/internal/wire"
)

// Write is a client's write. Its data starts with its mark, by which it is found in history.
type Write struct {
	number int
	via    *Connection
	// previous is the write before it on the same connection.
	previous *Write
	// sent is where history ended when the client sent it.
	sent, applied *entry
	refused       bool
	// data is what Data has made, or nil.
	data []byte
}

const markPrefix = "mark"

// Mark returns bytes that no other write has.
func (w *Write) Mark() []byte {
	return binary.BigEndian.AppendUint32([]byte(markPrefix), uint32(w.number))
}

// Data returns the mark so many times over, which history must then have to the byte.
func (w *Write) Data(repeats int) []byte {
	w.data = bytes.Repeat(w.Mark(), repeats)
	return w.data
}

// Number counts the writes of all clients.
func (w *Write) Number() int { return w.number }

type session struct {
	newest *Connection
	closed *entry
	// created is nil for a local session.
	created *entry
	expired bool
}

type clients struct {
	writes   []*Write
	sessions map[wire.SessionID]*session
	// relayed members have had an observer master, which a leader cannot tell from its observers.
	relayed map[wire.ServerID]bool
	// shown is the latest reply that any client has read from each member.
	shown map[wire.ServerID]*entry
}

func (r *Checker) session(id wire.SessionID) *session {
	if r.sessions[id] == nil {
		r.sessions[id] = &session{}
	}
	return r.sessions[id]
}

// mustLive reports whether a request that was sent when history ended at sent had to find the session.
func (r *Checker) mustLive(id wire.SessionID, sent *entry) bool {
	s := r.session(id)
	return s.closed == nil && (!r.LocalSessions || s.created != nil && s.created.depth <= sent.depth)
}

// Relayed says that a member reaches its leader by way of an observer master.
func (r *Checker) Relayed(id wire.ServerID) { r.relayed[id] = true }

// WriteCount returns the number that the next write will have.
func (r *Checker) WriteCount() int { return len(r.writes) }

// NewWrite announces a write that succeeds as long as its session is in good standing.
func (r *Checker) NewWrite(via *Connection) *Write {
	via.lastWrite = &Write{number: len(r.writes), via: via, previous: via.lastWrite, sent: r.head}
	r.writes = append(r.writes, via.lastWrite)
	return via.lastWrite
}

// applied takes each transaction as it is committed.
func (r *Checker) applied(e *entry) {
	if e.isRestore() {
		r.endAllSessions(e)
		return
	}
	s := r.session(e.txn.Session())
	if e.txn.Op() == wire.OpCreateSession && s.created == nil {
		s.created = e
	}
	if e.txn.Op() == wire.OpCloseSession && s.closed == nil {
		s.closed, s.expired = e, e.txn.Cxid() == 0
		if id, connected := r.Connected(e.txn.Session()); connected && s.expired {
			Fail(LockSafety, "session %v expires at %v while its client is connected to member %d", e.txn.Session(), e.zxid, id)
		}
		if s.expired && r.IsLive(e.txn.Session()) {
			Fail(LiveSession, "session %v expires at %v, though its client is alive and its member well", e.txn.Session(), e.zxid)
		}
	}
	parts := r.decode(e.txn)
	if len(parts) == 0 || parts[len(parts)-1].Op == wire.OpError {
		return
	}
	if label, isLabel := wire.KeeperLabelOf(parts); isLabel && label.Parts > 0 {
		parts = parts[1:]
	}
	mark, marked := bytes.CutPrefix(parts[0].Data, []byte(markPrefix))
	if !marked {
		return
	}
	w := r.writes[binary.BigEndian.Uint32(mark)]
	switch {
	case w.data != nil && !bytes.Equal(parts[0].Data, w.data):
		Fail(OnceInOrder, "write %d is applied at %v with other data", w.number, e.zxid)
	case w.applied != nil:
		Fail(OnceInOrder, "write %d is applied at %v and again at %v", w.number, w.applied.zxid, e.zxid)
	case w.refused:
		Fail(OnceInOrder, "write %d was refused, and is applied at %v", w.number, e.zxid)
	case r.LocalSessions && s.closed != nil:
		// As in Java, a leader takes a follower's word that a session which it does not know is a local one.
	case w.via.Session != e.txn.Session() || s.closed != nil:
		Fail(OnceInOrder, "write %d of session %v is applied at %v, outside that session", w.number, w.via.Session, e.zxid)
	case w.previous != nil && w.previous.applied == nil:
		Fail(OnceInOrder, "write %d is applied at %v without write %d of the same connection", w.number, e.zxid, w.previous.number)
	case r.LocalSessions && w.via.Member == s.newest.Member && s.newest.appliedWrites == 0:
		// A local session is resumed without the leader. Its new writes still come behind the old.
	case w.via != s.newest && !r.relayed[w.via.Member] && !r.relayed[s.newest.Member]:
		Fail(NoLateWrite, "write %d through member %d is applied at %v, after its client has connected to member %d",
			w.number, w.via.Member, e.zxid, s.newest.Member)
	}
	w.applied = e
	w.via.appliedWrites++
}

// Now returns the end of the committed history, for Synchronised and Expired.
func (r *Checker) Now() wire.Zxid { return r.head.zxid }

// Synchronised says that a sync which was sent when history ended at due has been answered at z.
func (r *Checker) Synchronised(z, due wire.Zxid) {
	if r.at(z).depth < r.at(due).depth {
		Fail(FreshSync, "a sync is answered at %v, though %v was committed before it was sent", z, due)
	}
}

// answered says that a client has the result of a write.
func (r *Checker) answered(w *Write, z wire.Zxid, code wire.Code) {
	switch {
	case code == wire.OK && (w.applied == nil || w.applied.zxid != z):
		Fail(NothingLost, "write %d is acknowledged at %v, where history does not have it", w.number, z)
	case code == wire.OK:
	case w.applied != nil:
		Fail(TrueReplies, "write %d is applied at %v, and refused with code %d", w.number, w.applied.zxid, code)
	case code != wire.SessionExpired || r.mustLive(w.via.Session, w.sent):
		Fail(TrueReplies, "write %d of the open session %v is refused with code %d", w.number, w.via.Session, code)
	default:
		w.refused = true
	}
}

// Expired says that a client has been told that its session is gone.
func (r *Checker) Expired(id wire.SessionID, sent wire.Zxid) {
	if r.mustLive(id, r.at(sent)) {
		Fail(TrueReplies, "a client is told that its open session %v has expired", id)
	}
}
