package load

import (
	"context"
	"slices"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/wire"
)

// needsUnlocking reports whether the node's ACL would shut us out of the work on it, and we may change that. The
// node then has an extra entry for us until the end of the load.
func (l *Loader) needsUnlocking(ctx context.Context, e *entry, f finding, w work) (bool, error) {
	var needed []wire.Perms
	if w.newChildren > 0 {
		needed = append(needed, wire.PermCreate, wire.PermRead) // A later pass has to list the children.
	}
	if w.moves > 0 {
		needed = append(needed, wire.PermCreate, wire.PermDelete)
	}
	if w.setData || w.fill || w.create && l.needsTwoWrites(e.Node) {
		needed = append(needed, wire.PermWrite)
	}
	acl := f.acl
	if w.create {
		acl = e.ACL
	}
	isShielded := w.setData && e.shield != nil
	if isShielded {
		acl = e.shield
		needed = append(needed, wire.PermRead, wire.PermAdmin)
	}
	if needed == nil || acl == nil || e.action == Keep {
		return false, nil
	}
	if l.identities == nil {
		identities, err := l.session.Identities(ctx)
		if err != nil {
			return false, err
		}
		l.identities = append([]wire.Identity{wire.Anyone()}, identities...)
	}
	isShutOut := slices.ContainsFunc(needed, func(perm wire.Perms) bool { return !auth.Permits(acl, perm, l.identities, "") })
	return isShutOut && (w.create || isShielded || auth.Permits(acl, wire.PermAdmin, l.identities, "")), nil
}

// finalACL returns the list that the node is to have.
func (e *entry) finalACL() []wire.ACL {
	if e.ACL == nil {
		return client.OpenACLs()
	}
	return e.ACL
}

// workingACL returns the list that the node has during the load.
func (l *Loader) workingACL(e *entry) []wire.ACL {
	list := e.finalACL()
	if e.shield != nil {
		list = e.shield
	}
	if !e.isUnlocked {
		return list
	}
	return append(slices.Clip(list), wire.ACL{Perms: wire.PermAll, Identity: l.narrowestIdentity()})
}

// narrowestIdentity prefers a login to our address, which others may share. It is never world:anyone.
func (l *Loader) narrowestIdentity() wire.Identity {
	hasLogin := slices.ContainsFunc(l.identities, func(id wire.Identity) bool {
		return id.Scheme == auth.SchemeDigest || id.Scheme == auth.SchemeSASL || id.Scheme == auth.SchemeX509
	})
	address := slices.IndexFunc(l.identities, func(id wire.Identity) bool { return id.Scheme == auth.SchemeIP })
	if hasLogin || address < 0 {
		return wire.Identity{Scheme: auth.SchemeAuth} // The server puts our logins in its place.
	}
	return l.identities[address]
}
