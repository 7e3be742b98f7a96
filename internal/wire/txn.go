package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/troupe/troupe/internal/inplace"
)

// TxnHeaderBytes is the length of a transaction's header.
const TxnHeaderBytes = 32

// DigestBytes is the length of the digest that may end a transaction.
const DigestBytes = 12

// DigestVersion is the only kind of tree digest that ZooKeeper has shipped.
const DigestVersion = 2

// Digest is a checksum of a whole tree.
type Digest uint64

// Txn is one transaction in the bytes that members exchange: a header, a body and perhaps a digest.
// It is at least TxnHeaderBytes long.
type Txn []byte

// Session returns the session that asked for t.
func (t Txn) Session() SessionID { return SessionID(binary.BigEndian.Uint64(t)) }

// Cxid returns the number under which the request was forwarded.
func (t Txn) Cxid() Xid { return Xid(binary.BigEndian.Uint32(t[8:])) }

// Zxid returns t's place in history.
func (t Txn) Zxid() Zxid { return Zxid(binary.BigEndian.Uint64(t[12:])) }

// Time returns the leader's clock when it made t.
func (t Txn) Time() Millis { return Millis(binary.BigEndian.Uint64(t[20:])) }

// Op returns t's type.
func (t Txn) Op() Op { return Op(binary.BigEndian.Uint32(t[28:])) }

// TxnHeader is the start of every transaction.
type TxnHeader struct {
	Session SessionID
	Cxid    Xid
	Zxid    Zxid
	Time    Millis
}

// Append appends the header of a transaction of the given type.
func (h TxnHeader) Append(b []byte, op Op) []byte {
	return AppendInt(AppendLong(AppendLong(AppendInt(AppendLong(b, h.Session), h.Cxid), h.Zxid), h.Time), op)
}

// AppendDigest appends the digest of the tree after a transaction.
func AppendDigest(b []byte, digest Digest) []byte {
	return AppendLong(AppendInt(b, DigestVersion), digest)
}

// Mutation is the body of a transaction, or of one part of a multi. Op says which fields count.
type Mutation struct {
	Op        Op
	Path      []byte
	Data      []byte
	ACLs      RawACLs
	Ephemeral bool
	// Version is the new value of the version that the mutation moves. For a create, that is the
	// parent's stored cversion.
	Version int32
	// Lifetime is the TTL of a node or the timeout of a session.
	Lifetime Millis
	Paths    [][]byte // the ephemerals that end with a session
	Code     Code
}

// Append appends m's body.
func (m *Mutation) Append(b []byte) []byte {
	switch m.Op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		b = append(AppendBuffer(AppendString(b, m.Path), m.Data), m.ACLs...)
		if m.Op == OpCreate || m.Op == OpCreate2 {
			b = AppendBool(b, m.Ephemeral)
		}
		b = AppendInt(b, m.Version)
		if m.Op == OpCreateTTL {
			b = AppendLong(b, m.Lifetime)
		}
		return b
	case OpDelete, OpDeleteContainer:
		return AppendString(b, m.Path)
	case OpSetData, OpReconfig:
		return AppendInt(AppendBuffer(AppendString(b, m.Path), m.Data), m.Version)
	case OpSetACL:
		return AppendInt(append(AppendString(b, m.Path), m.ACLs...), m.Version)
	case OpCheck:
		return AppendInt(AppendString(b, m.Path), m.Version)
	case OpCreateSession:
		return AppendInt(b, int32(m.Lifetime))
	case OpCloseSession:
		b = AppendInt(b, len(m.Paths))
		for _, path := range m.Paths {
			b = AppendString(b, path)
		}
		return b
	case OpError:
		return AppendInt(b, m.Code)
	default:
		panic(fmt.Sprintf("wire: no transaction has type %d", m.Op))
	}
}

// AppendPart appends m as one part of a multi.
func (m *Mutation) AppendPart(b []byte) []byte {
	b, length := Reserve(AppendInt(b, m.Op))
	return SetLength(m.Append(b), length)
}

// mutation fills in m, which is blank.
func (d *Decoder) mutation(op Op, m *Mutation) {
	m.Op = op
	switch op {
	case OpCreate, OpCreate2, OpCreateContainer, OpCreateTTL:
		m.Path, m.Data, m.ACLs = d.Buffer(), d.Buffer(), d.ACLs()
		m.Ephemeral = (op == OpCreate || op == OpCreate2) && d.Bool()
		m.Version = d.Int()
		if op == OpCreateTTL {
			m.Lifetime = Millis(d.Long())
		}
	case OpDelete, OpDeleteContainer:
		m.Path = d.Buffer()
	case OpSetData, OpReconfig:
		m.Path, m.Data, m.Version = d.Buffer(), d.Buffer(), d.Int()
	case OpSetACL:
		m.Path, m.ACLs, m.Version = d.Buffer(), d.ACLs(), d.Int()
	case OpCheck:
		m.Path, m.Version = d.Buffer(), d.Int()
	case OpCreateSession:
		m.Lifetime = Millis(d.Int())
	case OpCloseSession:
		// With closeSessionTxn.enabled=false Java writes no body, only the digest if that.
		onlyDigest := d.restBytes() == DigestBytes && binary.BigEndian.Uint32(d.Rest()) == DigestVersion
		if d.restBytes() > 0 && !onlyDigest {
			m.Paths = d.Buffers()
		}
	case OpError:
		m.Code = Code(d.Int())
	default:
		d.Fail()
	}
}

// TxnBody is a decoded transaction. Decoding into the same value again reuses its memory.
type TxnBody struct {
	// Mutations has one entry, or for a multi one for each part.
	Mutations []Mutation
	Digest    Digest
	HasDigest bool
	// Trailer is what follows the digest, or nil. It has no effect on the tree.
	Trailer []byte
}

// Decode reads t's body and digest.
func (t Txn) Decode(body *TxnBody) error {
	d := NewDecoder(t[TxnHeaderBytes:])
	body.Mutations = body.Mutations[:0]
	if op := t.Op(); op != OpMulti {
		d.mutation(op, inplace.Append(&body.Mutations))
	} else {
		for range d.Count(8) {
			op := Op(d.Int())
			part := NewDecoder(d.Buffer())
			part.mutation(op, inplace.Append(&body.Mutations))
			if part.failed {
				d.Fail()
				break
			}
		}
	}
	body.HasDigest = d.restBytes() >= DigestBytes && d.Int() == DigestVersion
	body.Trailer = nil
	if body.HasDigest {
		body.Digest = Digest(d.Long())
		if d.restBytes() > 0 {
			body.Trailer = d.Rest()
		}
	}
	if d.failed {
		return fmt.Errorf("transaction %v of type %d: %w", t.Zxid(), t.Op(), ErrMalformed)
	}
	return nil
}
