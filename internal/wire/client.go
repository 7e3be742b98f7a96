package wire

import (
	"encoding/binary"
	"slices"

	"github.com/troupe/troupe/internal/inplace"
)

// PasswordBytes is the length of a session's password.
const PasswordBytes = 16

// ConnectRequest is the first frame on a client connection, in either direction.
type ConnectRequest struct {
	LastZxidSeen Zxid // only in the request
	Timeout      Millis
	Session      SessionID
	Password     []byte
	// HasReadOnly says that the optional last byte is there. A reply has it only if the request did.
	HasReadOnly bool
	ReadOnly    bool
}

// DecodeConnectRequest reads a client's handshake.
func DecodeConnectRequest(frame []byte) (ConnectRequest, error) {
	d := NewDecoder(frame)
	d.Int() // The protocol version, which Java does not check either.
	h := ConnectRequest{LastZxidSeen: Zxid(d.Long()), Timeout: Millis(d.Int()), Session: SessionID(d.Long()), Password: d.Buffer()}
	h.HasReadOnly = d.restBytes() > 0
	if h.HasReadOnly {
		h.ReadOnly = d.Bool()
	}
	return h, d.Err()
}

// AppendReply appends h as the server's framed answer to a handshake.
func (h ConnectRequest) AppendReply(b []byte) []byte {
	b, length := Reserve(b)
	b = AppendInt(AppendInt(b, 0), int32(h.Timeout))
	b = AppendBuffer(AppendLong(b, h.Session), h.Password)
	if h.HasReadOnly {
		b = AppendBool(b, h.ReadOnly)
	}
	return SetLength(b, length)
}

// ReplyHeaderBytes is the length, xid, zxid and code that a reply begins with.
const ReplyHeaderBytes = 20

// BeginReply appends the header of a reply. The caller appends the body and calls EndReply.
func BeginReply(b []byte, xid Xid, zxid Zxid) (grown []byte, start int) {
	b, start = Reserve(b)
	return AppendInt(AppendLong(AppendInt(b, xid), zxid), OK), start
}

// EndReply closes the reply begun at start. A reply that reports an error loses its body.
func EndReply(b []byte, start int, code Code) []byte {
	if code != OK {
		b = b[:start+ReplyHeaderBytes]
		SetInt(b, len(b)-4, code)
	}
	return SetLength(b, start)
}

// AppendReply appends a whole framed reply.
func AppendReply(b []byte, xid Xid, zxid Zxid, code Code, body []byte) []byte {
	b, start := BeginReply(b, xid, zxid)
	return EndReply(append(b, body...), start, code)
}

// AppendEvent appends a framed watch event.
func AppendEvent(b []byte, zxid Zxid, event EventType, path []byte) []byte {
	const syncConnected = 3
	b, start := BeginReply(b, XidEvent, zxid)
	return EndReply(AppendString(AppendInt(AppendInt(b, event), syncConnected), path), start, OK)
}

// Stat is what clients are told about a node.
type Stat struct {
	Czxid, Mzxid                Zxid
	Ctime, Mtime                Millis
	Version, Cversion, Aversion int32
	EphemeralOwner              SessionID
	DataLength, NumChildren     int32
	Pzxid                       Zxid
}

// Append appends the 68 bytes of s.
func (s *Stat) Append(b []byte) []byte {
	start := len(b)
	b = slices.Grow(b, statBytes)[:start+statBytes]
	to, be := (*[statBytes]byte)(b[start:]), binary.BigEndian
	be.PutUint64(to[0:], uint64(s.Czxid))
	be.PutUint64(to[8:], uint64(s.Mzxid))
	be.PutUint64(to[16:], uint64(s.Ctime))
	be.PutUint64(to[24:], uint64(s.Mtime))
	be.PutUint32(to[32:], uint32(s.Version))
	be.PutUint32(to[36:], uint32(s.Cversion))
	be.PutUint32(to[40:], uint32(s.Aversion))
	be.PutUint64(to[44:], uint64(s.EphemeralOwner))
	be.PutUint32(to[52:], uint32(s.DataLength))
	be.PutUint32(to[56:], uint32(s.NumChildren))
	be.PutUint64(to[60:], uint64(s.Pzxid))
	return b
}

// AnyVersion in a request matches every version.
const AnyVersion = -1

// Write is a request to change or check one node, alone or as part of a multi.
type Write struct {
	Op      Op
	Path    []byte
	Data    []byte // of a checkStat, what MatchesStat reads
	ACLs    RawACLs
	Mode    CreateMode
	TTL     Millis // -1 unless Op is OpCreateTTL
	Version int32  // of a removeRecursive, what NodeLimit reads
}

// Write reads the body of a request of the given type into w.
func (d *Decoder) Write(op Op, w *Write) {
	*w = Write{}
	w.Op, w.Path, w.TTL = op, d.Buffer(), -1
	switch op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL, OpCreateIfNotExists:
		w.Data, w.ACLs, w.Mode = d.Buffer(), d.ACLs(), CreateMode(d.Int())
		if op == OpCreateTTL {
			w.TTL = Millis(d.Long())
		}
	case OpSetData:
		w.Data, w.Version = d.Buffer(), d.Int()
	case OpSetACL:
		w.ACLs, w.Version = d.ACLs(), d.Int()
	case OpDelete, OpCheck, OpCheckNotExists, OpRemoveRecursive, OpTryRemove:
		w.Version = d.Int()
	case OpCheckStat:
		w.Version, w.Data = d.Int(), d.rawStat()
	default:
		d.Fail()
	}
}

// MultiPart reads the header before each part of a multi. It returns false after the last part.
func (d *Decoder) MultiPart() (op Op, more bool) {
	op, done := Op(d.Int()), d.Bool()
	d.Int()
	return op, !done && !d.failed
}

// Multi reads the body of a multi and appends its parts to list.
func (d *Decoder) Multi(list []Write) []Write {
	for d.nextPart(inplace.Append(&list)) {
	}
	return list[:len(list)-1]
}

// nextPart reports whether it has read a part of a multi. One that is readable but invalid is the last, and fails d.
func (d *Decoder) nextPart(w *Write) bool {
	op, more := d.MultiPart()
	if !more {
		return false
	}
	d.Write(op, w)
	if d.failed {
		return false
	}
	if op == OpSetACL || op != OpCreateTTL && op != OpCreateIfNotExists && (!w.Mode.Valid() || w.Mode.IsTTL()) {
		d.Fail()
	}
	// Within a multi the flags overrule the opcode.
	switch {
	case w.Mode == Container && op != OpCreateIfNotExists:
		w.Op, w.TTL = OpCreateContainer, -1
	case op == OpCreateTTL && !w.Mode.IsTTL():
		w.Op, w.TTL = OpCreate, -1
	}
	return true
}

// Screen returns the error for a write that must not reach a leader, or OK. A Java leader logs an undecodable
// request under a zxid that it has already used, and crashes on a TTL node without a TTL.
func Screen(op Op, body []byte) Code {
	d := NewDecoder(body)
	switch op {
	case OpCloseSession:
	case OpSync:
		d.Buffer()
	case OpReconfig:
		d.Buffer()
		d.Buffer()
		d.Buffer()
		d.Long()
	case OpMulti:
		// Java refuses most undecodable multis safely. But a null ACL makes it reuse a zxid, or crash if it has
		// local sessions, and we cannot see one in a multi that begins with a read. A null path fails before
		// there is a transaction.
		header := d
		first, _ := header.MultiPart()
		if first == OpGetData || first == OpGetChildren || d.hasPartWithNull() {
			return MarshallingError
		}
		return OK
	default:
		var w Write
		d.Write(op, &w)
		if !d.failed && op == OpCreateTTL && w.Mode.Valid() && !w.Mode.IsTTL() && w.TTL < 0 {
			return BadArguments
		}
	}
	if d.failed {
		return MarshallingError
	}
	return OK
}

// WritesOf returns what a request would do to nodes. It is empty for any other request, and for a malformed one.
func WritesOf(op Op, body []byte) []Write {
	d := NewDecoder(body)
	writes := make([]Write, 1)
	if op == OpMulti {
		writes = d.Multi(nil)
	} else {
		d.Write(op, &writes[0])
	}
	if d.failed {
		return nil
	}
	return writes
}

// CreatesEphemeral reports whether a request would make a node that belongs to its session.
func CreatesEphemeral(op Op, body []byte) bool {
	return slices.ContainsFunc(WritesOf(op, body), func(w Write) bool { return w.Mode.IsEphemeral() })
}

func (d *Decoder) hasPartWithNull() bool {
	const nullVector = "\xff\xff\xff\xff"
	var w Write
	for d.nextPart(&w) {
		if w.Path == nil || string(w.ACLs) == nullVector {
			return true
		}
	}
	return false
}

// AppendMultiPart appends the header of one part of a multi's reply.
func AppendMultiPart(b []byte, op Op) []byte {
	return AppendInt(AppendBool(AppendInt(b, op), false), OK)
}

// AppendMultiError appends a part that failed or was undone. The format has the code twice.
func AppendMultiError(b []byte, code Code) []byte {
	return AppendInt(AppendInt(AppendBool(AppendInt(b, OpError), false), code), code)
}

// AppendMultiEnd appends the header that closes a multi.
func AppendMultiEnd(b []byte) []byte { return AppendInt(AppendBool(AppendInt(b, -1), true), -1) }
