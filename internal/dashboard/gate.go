package dashboard

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/auth"
	"github.com/troupe/troupe/internal/query"
	"github.com/troupe/troupe/internal/wire"
)

// checkOrigin refuses what another site's page has sent. net/http's own check lets every GET pass.
func checkOrigin(r *http.Request) error {
	foreign := !slices.Contains([]string{"", "same-origin", "none"}, r.Header.Get("Sec-Fetch-Site"))
	for _, text := range r.Header.Values("Origin") {
		origin, err := url.Parse(text)
		foreign = foreign || err != nil || origin.Host == "" || !strings.EqualFold(origin.Host, r.Host)
	}
	if foreign {
		return refuse(http.StatusForbidden, "the dashboard answers only its own page")
	}
	return nil
}

// admit returns the client that the caller of a private view would be, or refuses it as the client port would.
func admit(config *configs.Config, r *http.Request, certified []wire.Identity) (query.Caller, error) {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // No rule admits what a failure leaves.
	address := remote.Addr().Unmap().WithZone("")
	if err := checkRoute(config, r, address); err != nil {
		return query.Caller{}, err
	}
	caller := query.Caller{SkipACL: config.SkipACL, Identities: append([]wire.Identity{auth.ForAddress(address)}, certified...)}
	if user, password, given := r.BasicAuth(); given {
		added, _ := auth.Authenticate(auth.SchemeDigest, []byte(user+":"+password), config.SuperDigest) // The scheme is known.
		caller.Identities = append(caller.Identities, added...)
	}
	switch required := config.Auth.RequiredSchemes; {
	case config.RequiresCertificateOf(address) && len(certified) == 0:
		return query.Caller{}, refuse(http.StatusForbidden, "clients of this server must show a certificate; come by HTTPS, with one")
	case config.RequiresTLSOf(address) && !address.IsLoopback() && r.TLS == nil:
		return query.Caller{}, refuse(http.StatusForbidden, "this server sends its data only over TLS, so the dashboard shows it only on loopback")
	case auth.Admits(required, caller.Identities):
		return caller, nil
	case slices.Contains(required, auth.SchemeDigest):
		return query.Caller{}, refuse(http.StatusForbidden, "clients of this server must authenticate; sign in")
	default:
		return query.Caller{}, refuse(http.StatusForbidden, "clients of this server must authenticate by %s; the dashboard takes only digest and x509",
			strings.Join(required, " or "))
	}
}

// checkRoute looks at where the caller is, and at the name that it knows us by. A page elsewhere can
// make its own name resolve to us, and the browser then takes us for its origin.
func checkRoute(config *configs.Config, r *http.Request, from netip.Addr) error {
	if !from.IsLoopback() && !slices.ContainsFunc(config.Admin.Dashboard.AllowedClients, func(p netip.Prefix) bool { return p.Contains(from) }) {
		return refuse(http.StatusForbidden, "paths, data and sessions are shown only on loopback; use a tunnel, or add %v to dashboard.allowedClients", from)
	}
	host := strings.TrimSuffix((&url.URL{Host: r.Host}).Hostname(), ".")
	if slices.ContainsFunc(config.Admin.Dashboard.AllowedHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) }) {
		return nil
	}
	if !isLoopbackHost(host) && !isLocalAddress(r, host) {
		return refuse(http.StatusForbidden, "paths, data and sessions are not shown under the name %.100q; use localhost, or add it to dashboard.allowedHosts", host)
	}
	// A proxy on this machine would make everybody a loopback caller.
	for _, header := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip", "Via"} {
		if r.Header[header] != nil {
			return refuse(http.StatusForbidden, "this request came through a proxy; if that is meant, add %.100q to dashboard.allowedHosts", host)
		}
	}
	return nil
}

func isLoopbackHost(host string) bool {
	address, _ := netip.ParseAddr(host) // A name leaves the zero address.
	return strings.EqualFold(host, "localhost") || address.Unmap().IsLoopback()
}

// isLocalAddress reports whether host is the very address that the caller has connected to.
func isLocalAddress(r *http.Request, host string) bool {
	local, known := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return known && local.IP.Equal(net.ParseIP(host))
}
