package tree

import (
	"fmt"
	"slices"

	"github.com/troupe/troupe/internal/auth"
	"github.com/troupe/troupe/internal/wire"
)

// Rules are the settings that decide whether a request succeeds.
type Rules struct {
	SkipACL       bool
	ExtendedTypes bool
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
}

// Prepare checks a request against the draft, applies it, and appends its transaction to b.
// A request that fails makes an error transaction. The body of a deleteContainer is the bare path.
func (d *Draft) Prepare(b []byte, r *Request, rules *Rules, o *Outcome) []byte {
	d.begin(r.TxnHeader, o)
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
		m = refusal(wire.ReconfigDisabled)
	default:
		var w wire.Write
		if body.Write(r.Op, &w); r.Op == wire.OpCheck {
			m = refusal(wire.Unimplemented) // Java cannot decode a check outside a multi.
		} else if body.Err() == nil {
			d.check(&w, r, rules, &m)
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
	for i := range parts {
		m := &parts[i]
		if failed {
			*m = refusal(wire.RuntimeInconsistency)
		} else if d.check(&d.parts[i], r, rules, m); len(b)-start+len(m.ACLs)+len(m.Data)+len(m.Path) > rules.MaxTxnBytes {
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
	if d.View = before; o != nil {
		*o = reported
	}
	replyToFailedMulti(parts, o)
	return wire.AppendDigest(b, d.digest)
}

// check makes the mutation that w asks for, or a refusal. The order of the checks is Java's.
func (d *Draft) check(w *wire.Write, r *Request, rules *Rules, m *wire.Mutation) {
	*m = wire.Mutation{Op: w.Op, Path: w.Path, Data: w.Data}
	var code wire.Code
	switch w.Op {
	case wire.OpDelete:
		code = d.checkDelete(w, r, rules)
	case wire.OpSetData, wire.OpSetACL, wire.OpCheck:
		code = d.checkVersioned(w, r, rules, m)
	default:
		code = d.checkCreate(w, r, rules, m)
	}
	if code != wire.OK {
		*m = refusal(code)
	}
}

func (d *Draft) permits(n *Node, wanted wire.Perms, r *Request, rules *Rules) bool {
	return n.ACL == OpenACL || rules.SkipACL || auth.Permits(d.ACL(n.ACL).Entries(), wanted, r.Caller.Decode())
}

// resolveACLs returns nil for an invalid list.
func resolveACLs(requested wire.RawACLs, r *Request, rules *Rules) wire.RawACLs {
	if requested.IsOpen() {
		return requested
	}
	list, valid := auth.Resolve(requested.Decode(), r.Caller.Decode(), rules.MaxTxnBytes-len(r.Body)+len(requested))
	if !valid {
		return nil
	}
	return wire.AppendACLs(nil, list)
}

func checkMode(w *wire.Write, rules *Rules) wire.Code {
	switch isTTL := w.Mode.IsTTL(); {
	case !w.Mode.Valid():
		return wire.BadArguments
	case isTTL && !rules.ExtendedTypes:
		return wire.Unimplemented
	case isTTL && (w.TTL < 1 || w.TTL > maxTTL), !isTTL && w.Op == wire.OpCreateTTL:
		return wire.BadArguments
	}
	return wire.OK
}

// checkRough covers the first checks of a create and a delete.
func checkRough(path []byte, r *Request) wire.Code {
	switch {
	case r.Standing != wire.OK:
		return r.Standing
	case path == nil:
		return wire.MarshallingError
	case !isRough(path):
		return wire.BadArguments
	}
	return wire.OK
}

func (d *Draft) checkCreate(w *wire.Write, r *Request, rules *Rules, m *wire.Mutation) wire.Code {
	if code := checkMode(w, rules); code != wire.OK {
		return code
	}
	if code := checkRough(w.Path, r); code != wire.OK {
		return code
	}
	var parent, n Node
	switch m.ACLs = resolveACLs(w.ACLs, r, rules); {
	case m.ACLs == nil:
		return wire.InvalidACL
	case !d.Get(Parent(w.Path), &parent):
		return wire.NoNode
	case !d.permits(&parent, wire.PermCreate, r, rules):
		return wire.NoAuth
	}
	if w.Mode.IsSequential() {
		m.Path = fmt.Appendf(slices.Clip(w.Path), "%010d", parent.Cversion)
	}
	switch {
	case !ValidPath(m.Path):
		return wire.BadArguments
	case d.Get(m.Path, &n):
		return wire.NodeExists
	case parent.Owner.session() != 0:
		return wire.NoChildrenForEphemerals
	}
	m.Version, m.Lifetime = parent.Cversion+1, w.TTL
	m.Ephemeral = w.Mode.IsEphemeral() && w.Op != wire.OpCreateContainer
	return wire.OK
}

func (d *Draft) checkDelete(w *wire.Write, r *Request, rules *Rules) wire.Code {
	var parent, n Node
	switch code := checkRough(w.Path, r); {
	case code != wire.OK:
		return code
	case isBuiltIn(w.Path):
		return wire.BadArguments
	case !d.Get(Parent(w.Path), &parent):
		return wire.NoNode
	case !d.permits(&parent, wire.PermDelete, r, rules):
		return wire.NoAuth
	case !d.Get(w.Path, &n):
		return wire.NoNode
	case w.Version != wire.AnyVersion && w.Version != n.Version:
		return wire.BadVersion
	case n.Children > 0:
		return wire.NotEmpty
	}
	return wire.OK
}

func (d *Draft) checkVersioned(w *wire.Write, r *Request, rules *Rules, m *wire.Mutation) wire.Code {
	if r.Standing != wire.OK {
		return r.Standing
	}
	if !ValidPath(w.Path) {
		return wire.BadArguments
	}
	var n Node
	wanted, version := wire.PermWrite, &n.Version
	switch w.Op {
	case wire.OpCheck:
		wanted = wire.PermRead
	case wire.OpSetACL:
		wanted, version = wire.PermAdmin, &n.Aversion
		if m.ACLs = resolveACLs(w.ACLs, r, rules); m.ACLs == nil {
			return wire.InvalidACL
		}
	}
	switch {
	case !d.Get(w.Path, &n):
		return wire.NoNode
	case !d.permits(&n, wanted, r, rules):
		return wire.NoAuth
	case w.Version != wire.AnyVersion && w.Version != *version:
		return wire.BadVersion
	}
	m.Version = *version + 1
	return wire.OK
}
