package tree

import (
	"fmt"
	"slices"

	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/wire"
)

// checker decides whether the writes of one request may happen.
type checker struct {
	// view includes the earlier parts of a multi, and before does not. Java checks each part against the quota
	// usage from before the multi, so a multi can exceed a quota.
	view    *Draft
	before  *View
	request *Request
	rules   *Rules
	outcome *Outcome
}

// check makes the mutation that w asks for, or a refusal. The order of the checks is Java's.
func (c *checker) check(w *wire.Write, m *wire.Mutation) {
	*m = wire.Mutation{}
	m.Op, m.Path, m.Data = w.Op, w.Path, w.Data
	var code wire.Code
	switch w.Op {
	case wire.OpDelete:
		code = c.checkDelete(w)
	case wire.OpSetData, wire.OpSetACL, wire.OpCheck:
		code = c.checkVersioned(w, m)
	default:
		code = c.checkCreate(w, m)
	}
	if code != wire.OK {
		*m = refusal(code)
	}
}

func (c *checker) permits(n *Node, wanted wire.Perms) bool {
	return n.ACL == OpenACL || c.rules.SkipACL || c.request.isPermitted(c.view.ACL(n.ACL), wanted, c.rules)
}

// resolveACLs returns nil for an invalid list.
func (c *checker) resolveACLs(requested wire.RawACLs) wire.RawACLs {
	if requested.IsOpen() {
		return requested
	}
	list, valid := auth.Resolve(requested.Decode(), c.request.callerIdentities(), c.rules.Providers, c.rules.MaxTxnBytes-len(c.request.Body)+len(requested))
	if !valid {
		return nil
	}
	return wire.AppendACLs(nil, list)
}

func (c *checker) checkMode(w *wire.Write) wire.Code {
	switch isTTL := w.Mode.IsTTL(); {
	case !w.Mode.Valid():
		return wire.BadArguments
	case isTTL && !c.rules.ExtendedTypes:
		return wire.Unimplemented
	case isTTL && (w.TTL < 1 || w.TTL > maxTTL), !isTTL && w.Op == wire.OpCreateTTL:
		return wire.BadArguments
	case w.Mode.IsEphemeral() && c.request.Local:
		return wire.EphemeralOnLocalSession
	}
	return wire.OK
}

func (c *checker) checkQuota(path []byte, nodes, dataBytes int) wire.Code {
	if !c.rules.EnforceQuota {
		return wire.OK
	}
	return c.before.checkQuota(path, nodes, dataBytes, c.outcome)
}

// checkSessionAndPath makes the first checks of a create and a delete: the session's state and the rough form of the
// path.
func (c *checker) checkSessionAndPath(path []byte) wire.Code {
	switch {
	case c.request.Standing != wire.OK:
		return c.request.Standing
	case path == nil:
		return wire.MarshallingError
	case !looksLikePath(path):
		return wire.BadArguments
	}
	return wire.OK
}

func (c *checker) checkCreate(w *wire.Write, m *wire.Mutation) wire.Code {
	if code := c.checkMode(w); code != wire.OK {
		return code
	}
	if code := c.checkSessionAndPath(w.Path); code != wire.OK {
		return code
	}
	m.ACLs = c.resolveACLs(w.ACLs)
	if m.ACLs == nil {
		return wire.InvalidACL
	}
	above := c.view.visit(Parent(w.Path))
	parent := &above.node
	switch {
	case !above.exists():
		return wire.NoNode
	case !c.permits(parent, wire.PermCreate):
		return wire.NoAuth
	}
	if w.Mode.IsSequential() {
		m.Path = fmt.Appendf(slices.Clip(w.Path), "%010d", parent.Cversion)
	}
	switch {
	case !ValidPath(m.Path):
		return wire.BadArguments
	case c.view.visit(m.Path).exists():
		return wire.NodeExists
	case parent.session != 0:
		return wire.NoChildrenForEphemerals
	}
	m.Version = parent.Cversion + 1
	if w.Op == wire.OpCreateTTL {
		m.Lifetime = c.view.unambiguousTTL(w.TTL)
	}
	m.Ephemeral = w.Mode.IsEphemeral() && w.Op != wire.OpCreateContainer
	return c.checkQuota(m.Path, 1, len(w.Data))
}

func (c *checker) checkDelete(w *wire.Write) wire.Code {
	if code := c.checkSessionAndPath(w.Path); code != wire.OK {
		return code
	}
	if isBuiltIn(w.Path) {
		return wire.BadArguments
	}
	above, p := c.view.visit(Parent(w.Path)), c.view.visit(w.Path)
	switch n := &p.node; {
	case !above.exists():
		return wire.NoNode
	case !c.permits(&above.node, wire.PermDelete):
		return wire.NoAuth
	case !p.exists():
		return wire.NoNode
	case w.Version != wire.AnyVersion && w.Version != n.Version:
		return wire.BadVersion
	case n.Children > 0:
		return wire.NotEmpty
	}
	return wire.OK
}

func (c *checker) checkVersioned(w *wire.Write, m *wire.Mutation) wire.Code {
	if c.request.Standing != wire.OK {
		return c.request.Standing
	}
	if !ValidPath(w.Path) {
		return wire.BadArguments
	}
	p := c.view.visit(w.Path)
	n := &p.node
	wanted, version := wire.PermWrite, &n.Version
	switch w.Op {
	case wire.OpCheck:
		wanted = wire.PermRead
	case wire.OpSetACL:
		wanted, version = wire.PermAdmin, &n.Aversion
		m.ACLs = c.resolveACLs(w.ACLs)
		if m.ACLs == nil {
			return wire.InvalidACL
		}
	}
	switch {
	case !p.exists():
		return wire.NoNode
	case !c.permits(n, wanted):
		return wire.NoAuth
	case w.Op == wire.OpSetData && c.checkQuota(w.Path, 0, len(w.Data)-len(n.Data)) != wire.OK:
		return wire.QuotaExceeded
	case w.Version != wire.AnyVersion && w.Version != *version:
		return wire.BadVersion
	}
	m.Version = *version + 1
	return wire.OK
}

func (c *checker) checkReconfig() wire.Mutation {
	if c.request.Standing != wire.OK {
		return refusal(c.request.Standing)
	}
	if !c.view.MayReconfigure(c.request, c.rules) {
		return refusal(wire.NoAuth)
	}
	return wire.Mutation{Op: wire.OpReconfig, Path: []byte(ConfigPath), Data: c.request.Body, Version: -1}
}

// MayReconfigure reports whether the caller of r may write the config node.
func (d *Draft) MayReconfigure(r *Request, rules *Rules) bool {
	var n Node
	d.Get([]byte(ConfigPath), &n)
	c := checker{view: d, request: r, rules: rules}
	return c.permits(&n, wire.PermWrite)
}
