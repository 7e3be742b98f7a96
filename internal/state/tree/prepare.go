package tree

import (
	"slices"

	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/wire"
)

// Rules are the settings that decide whether a request succeeds.
type Rules struct {
	SkipACL       bool
	ExtendedTypes bool
	EnforceQuota  bool
	Providers     auth.Providers
	// MaxTxnBytes is the longest transaction that every member can read. Prepare makes none that is longer.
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
	// Refusal, unless it is OK, fails the request as a whole, whatever it asks.
	Refusal wire.Code
	// Local says that only one member knows the session.
	Local bool
	// TrailerBytes is set by Prepare to how much of the transaction follows its digest, to name the client.
	TrailerBytes int

	identities []wire.Identity
	// verdicts caches the ACL checks of a multi or a recursive delete, whose nodes may all consult the same long list.
	verdicts map[permission]bool
}

type permission struct {
	acl    *ACL
	wanted wire.Perms
}

// callerIdentities decodes Caller once, however many parts a multi has.
func (r *Request) callerIdentities() []wire.Identity {
	if r.identities == nil {
		r.identities = r.Caller.Decode()
	}
	return r.identities
}

// isPermitted reports whether the list gives the caller one of the wanted permissions.
func (r *Request) isPermitted(acl *ACL, wanted wire.Perms, rules *Rules) bool {
	verdict, known := r.verdicts[permission{acl, wanted}]
	if known {
		return verdict
	}
	verdict = auth.Permits(acl.Entries(), wanted, r.callerIdentities(), rules.Providers.AnySASLUser)
	if r.Op == wire.OpMulti || r.Op == wire.OpRemoveRecursive {
		if r.verdicts == nil {
			r.verdicts = map[permission]bool{}
		}
		r.verdicts[permission{acl, wanted}] = verdict
	}
	return verdict
}

// Prepare checks a request against the draft, applies it, and appends its transaction to b. A request that fails
// makes an error transaction. The body of a deleteContainer is the bare path, and that of a reconfig the new
// membership, which the leader has computed and validated, with any error in Standing.
func (d *Draft) Prepare(b []byte, r *Request, rules *Rules, o *Outcome) []byte {
	d.begin(r.TxnHeader, len(r.Body), o)
	var m wire.Mutation
	if r.Refusal != wire.OK {
		m = refusal(r.Refusal)
		return d.applyWhole(b, r, rules, &m, o)
	}
	c := &checker{d, &d.View, r, rules, o}
	body := wire.NewDecoder(r.Body)
	switch r.Op {
	case wire.OpMulti:
		d.parts = body.Multi(d.parts[:0])
		if body.Err() == nil {
			return d.prepareMulti(b, r, rules, o)
		}
	case wire.OpCreateSession:
		m = wire.Mutation{Op: r.Op, Lifetime: wire.Millis(body.Int())}
	case wire.OpCloseSession:
		m = wire.Mutation{Op: r.Op, Paths: wire.PathsToList(d.Ephemerals(r.Session, nil), rules.MaxTxnBytes)}
	case wire.OpDeleteContainer:
		m = wire.Mutation{Op: r.Op, Path: r.Body}
	case wire.OpReconfig:
		m = c.checkReconfig()
	default:
		var w wire.Write
		body.Write(r.Op, &w)
		switch {
		case r.Op == wire.OpCheck:
			m = refusal(wire.Unimplemented) // Java cannot decode a check outside a multi.
		case body.Err() != nil:
		case r.Op.IsKeeperWrite():
			return d.prepareLoneKeeperWrite(b, c, &w, o)
		default:
			c.check(&w, &m)
		}
	}
	if body.Err() != nil {
		m = refusal(wire.MarshallingError)
	}
	return d.applyWhole(b, r, rules, &m, o)
}

// applyWhole appends and applies a transaction that has just one mutation, or a refusal if it is too long.
func (d *Draft) applyWhole(b []byte, r *Request, rules *Rules, m *wire.Mutation, o *Outcome) []byte {
	grown := m.Append(r.Append(b, m.Op))
	javaGrowth := m.ACLs.JavaGrowth()
	if !rules.fits(grown[len(b):], javaGrowth) {
		*m = refusal(wire.BadArguments)
		grown = m.Append(r.Append(b, m.Op))
	}
	d.mutate(r.TxnHeader, m, o)
	switch m.Op {
	case wire.OpError:
		return grown
	case wire.OpCreateSession, wire.OpCloseSession:
		// These get no trailer. A closeSession may lack its body, which readers tell by its length.
		return wire.AppendDigest(grown, d.digest)
	}
	return d.endWrite(grown, len(b), r, rules, javaGrowth)
}

// endWrite appends the digest to the transaction that begins at start, and names its client if that is due.
func (d *Draft) endWrite(b []byte, start int, r *Request, rules *Rules, javaGrowth int) []byte {
	b = wire.AppendDigest(b, d.digest)
	named := d.callers.appendTo(b, r, rules.MaxTxnBytes-(len(b)-start)-javaGrowth)
	r.TrailerBytes = len(named) - len(b)
	return named
}

func refusal(code wire.Code) wire.Mutation { return wire.Mutation{Op: wire.OpError, Code: code} }

func (d *Draft) prepareMulti(b []byte, r *Request, rules *Rules, o *Outcome) []byte {
	before := d.beginSavepoint(rules.EnforceQuota)
	var reported Outcome
	if o != nil {
		reported = *o
	}
	parts := slices.Grow(d.body.Mutations[:0], len(d.parts))[:len(d.parts)]
	d.body.Mutations = parts
	multi := beginMultiTxn(b, r.TxnHeader)
	applied := d.applyParts(&multi, &checker{d, before, r, rules, o}, parts, o)
	if applied == len(parts) {
		d.endSavepoint()
		endMultiReply(o)
		return d.endWrite(multi.end(), len(b), r, rules, multi.javaGrowth)
	}

	d.rollBack()
	if o != nil {
		*o = reported
	}
	for i := applied + 1; i < len(parts); i++ {
		parts[i] = refusal(wire.RuntimeInconsistency)
	}
	grown := r.AppendFailedMulti(b, parts)
	if !rules.fits(grown[len(b):], 0) {
		// Only a member with a higher jute.maxbuffer forwards so many parts.
		return d.applyWhole(b, r, rules, &parts[applied], o)
	}
	replyToFailedMulti(parts, o)
	return wire.AppendDigest(grown, d.digest)
}

// applyParts fills in, appends and applies the parts of a multi. It stops at the first refusal, and so also
// bounds the work that the scheme auth can cause. It is not a method of checker, because that would make each
// request escape to the heap.
func (d *Draft) applyParts(multi *multiTxn, c *checker, parts []wire.Mutation, o *Outcome) (applied int) {
	for i := range parts {
		m, w := &parts[i], &d.parts[i]
		if w.Op.IsKeeperWrite() {
			// Only its code is needed again, if the multi fails.
			*m = refusal(d.prepareKeeperWrite(multi, c, w, o))
			if m.Code != wire.OK {
				return i
			}
			continue
		}
		c.check(w, m)
		multi.add(m)
		if m.Op != wire.OpError && !c.rules.fits(multi.txn(), multi.javaGrowth) {
			*m = refusal(wire.BadArguments)
		}
		if m.Op == wire.OpError {
			return i
		}
		d.mutatePart(c.request.TxnHeader, m, o)
	}
	return len(parts)
}

// multiTxn is a multi that is being appended to b, from start on. It may get more parts than its request has.
type multiTxn struct {
	b                        []byte
	start, parts             int
	javaGrowth, removedNodes int
}

func beginMultiTxn(b []byte, header wire.TxnHeader) multiTxn {
	grown, _ := wire.Reserve(header.Append(b, wire.OpMulti))
	return multiTxn{b: grown, start: len(b)}
}

func (t *multiTxn) txn() []byte { return t.b[t.start:] }

func (t *multiTxn) add(m *wire.Mutation) {
	t.b = m.AppendPart(t.b)
	t.parts++
	t.javaGrowth += m.ACLs.JavaGrowth()
}

// end fills in the number of parts, and returns b.
func (t *multiTxn) end() []byte {
	wire.SetInt(t.b, t.start+wire.TxnHeaderBytes, t.parts)
	return t.b
}
