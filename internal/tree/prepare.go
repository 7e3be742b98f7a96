package tree

import (
	"slices"

	"github.com/troupe/troupe/internal/auth"
	"github.com/troupe/troupe/internal/wire"
)

// Rules are the settings that decide whether a request succeeds.
type Rules struct {
	SkipACL       bool
	ExtendedTypes bool
	EnforceQuota  bool
	Providers     auth.Providers
	// MaxTxnBytes bounds what the leader makes of a request, so that every member can read it.
	MaxTxnBytes int
}

// Request is a write on its way to becoming a transaction.
type Request struct {
	wire.TxnHeader
	Op     wire.Op
	Body   []byte
	Caller wire.RawIdentities
	// Standing is the error that the state of the session calls for, or OK.
	Standing wire.Code
	// Local says that only one member knows the session.
	Local bool

	identities []wire.Identity
}

// callerIdentities decodes Caller once, however many parts a multi has.
func (r *Request) callerIdentities() []wire.Identity {
	if r.identities == nil {
		r.identities = r.Caller.Decode()
	}
	return r.identities
}

// Prepare checks a request against the draft, applies it, and appends its transaction to b.
// A request that fails makes an error transaction. The body of a deleteContainer is the bare path, and
// that of a reconfig the new membership, which the leader has worked out and judged in Standing.
func (d *Draft) Prepare(b []byte, r *Request, rules *Rules, o *Outcome) []byte {
	d.begin(r.TxnHeader, len(r.Body), o)
	var m wire.Mutation
	body := wire.NewDecoder(r.Body)
	switch r.Op {
	case wire.OpMulti:
		if d.parts = body.Multi(d.parts[:0]); body.Err() == nil {
			return d.prepareMulti(b, r, rules, o)
		}
	case wire.OpCreateSession:
		m = wire.Mutation{Op: r.Op, Lifetime: wire.Millis(body.Int())}
	case wire.OpCloseSession:
		m = wire.Mutation{Op: r.Op, Paths: d.ephemeralsThatFit(r.Session, rules.MaxTxnBytes/2)}
	case wire.OpDeleteContainer:
		m = wire.Mutation{Op: r.Op, Path: r.Body}
	case wire.OpReconfig:
		m = checker{d, &d.View, r, rules, o}.checkReconfig()
	default:
		var w wire.Write
		if body.Write(r.Op, &w); r.Op == wire.OpCheck {
			m = refusal(wire.Unimplemented) // Java cannot decode a check outside a multi.
		} else if body.Err() == nil {
			checker{d, &d.View, r, rules, o}.check(&w, &m)
		}
	}
	if body.Err() != nil {
		m = refusal(wire.MarshallingError)
	}
	b = m.Append(r.Append(b, m.Op))
	if d.mutate(r.TxnHeader, &m, o); m.Op == wire.OpError {
		return b
	}
	return wire.AppendDigest(b, d.digest)
}

func refusal(code wire.Code) wire.Mutation { return wire.Mutation{Op: wire.OpError, Code: code} }

func (d *Draft) ephemeralsThatFit(session wire.SessionID, room int) (paths [][]byte) {
	for path := range d.Ephemerals(session, nil) {
		if room -= 4 + len(path); room < 0 {
			break
		}
		paths = append(paths, path)
	}
	return paths
}

func (d *Draft) prepareMulti(b []byte, r *Request, rules *Rules, o *Outcome) []byte {
	before, start := d.View, len(b)
	d.now++ // Keeps the pages of before as they are.
	var reported Outcome
	if o != nil {
		reported = *o
	}
	b = wire.AppendInt(r.Append(b, wire.OpMulti), len(d.parts))
	parts, failed := slices.Grow(d.body.Mutations[:0], len(d.parts))[:len(d.parts)], false
	c := checker{d, &before, r, rules, o}
	for i := range parts {
		m := &parts[i]
		if failed {
			*m = refusal(wire.RuntimeInconsistency)
		} else if c.check(&d.parts[i], m); len(b)-start+len(m.ACLs)+len(m.Data)+len(m.Path) > rules.MaxTxnBytes {
			*m = refusal(wire.BadArguments)
		}
		if b, failed = m.AppendPart(b), m.Op == wire.OpError; !failed {
			d.mutatePart(r.TxnHeader, m, o)
		}
	}
	d.body.Mutations = parts
	if !failed {
		endMultiReply(o)
		return wire.AppendDigest(b, d.digest)
	}
	before.now = d.now
	d.routes.forget()
	if d.View = before; o != nil {
		*o = reported
	}
	replyToFailedMulti(parts, o)
	return wire.AppendDigest(b, d.digest)
}
