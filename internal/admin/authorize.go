package admin

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/auth"
	"github.com/troupe/troupe/internal/query"
	"github.com/troupe/troupe/internal/report"
	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
)

// authorize requires every permission on the root, for the identity that the Authorization header names.
func (s *Server) authorize(r *http.Request, now *report.Report) (status int, reason string) {
	if len(r.Header.Values("Authorization")) == 0 {
		return http.StatusUnauthorized, "Auth info is missing for the command"
	}
	caller := query.Caller{Identities: s.identities(r, now), SkipACL: now.Config.SkipACL}
	if len(caller.Identities) == 0 {
		return http.StatusUnauthorized, "Not authenticated"
	}
	// A page whose name has been pointed at us could otherwise act with its visitor's address.
	if r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" {
		return http.StatusForbidden, "Not authorized from a web page"
	}
	if !mayDoAll(&caller, now.View) {
		return http.StatusForbidden, "Not authorized"
	}
	// Where clients must authenticate, an open root must not let a made-up password read all data.
	has := func(scheme string) bool {
		return slices.ContainsFunc(caller.Identities, func(id wire.Identity) bool { return id.Scheme == scheme })
	}
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // A failure leaves the address of a stranger.
	admitted := auth.Admits(now.Config.Auth.RequiredSchemes, caller.Identities) && (has(auth.SchemeX509) || !now.Config.RequiresCertificateOf(remote.Addr()))
	if !admitted && !has(auth.SchemeSuper) && mayDoAll(&query.Caller{SkipACL: caller.SkipACL}, now.View) {
		return http.StatusForbidden, "Not authorized: clients must authenticate, so use the super digest or an identity that the ACL of / names"
	}
	return http.StatusOK, ""
}

func mayDoAll(caller *query.Caller, v *tree.View) bool {
	var root tree.Node
	v.Get(nil, &root)
	for _, perm := range []wire.Perms{wire.PermRead, wire.PermWrite, wire.PermCreate, wire.PermDelete, wire.PermAdmin} {
		if !caller.May(perm, v.ACL(root.ACL)) {
			return false
		}
	}
	return true
}

func (s *Server) identities(r *http.Request, now *report.Report) []wire.Identity {
	switch scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " "); {
	case scheme == auth.SchemeIP:
		if address, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
			return []wire.Identity{auth.ForAddress(address.Addr())}
		}
	case scheme == auth.SchemeX509:
		return s.options.Certified(r.TLS)
	case scheme == auth.SchemeDigest && credential != "":
		ids, _ := auth.Authenticate(scheme, []byte(credential), now.Config.SuperDigest)
		return ids
	}
	return nil
}
