package figures

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/troupe/troupe/internal/query"
	"github.com/troupe/troupe/internal/report"
	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
)

// publicPart cuts a path down to what any client could find by listing, since anybody may scrape.
func publicPart(r *report.Report, path string) string {
	anybody, shown := query.Caller{SkipACL: r.Config.SkipACL}, ""
	mustAuthenticate := len(r.Config.Auth.RequiredSchemes) > 0 || r.Config.RequiresCertificateOf(netip.Addr{})
	var n tree.Node
	for name := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		if name == "" {
			break
		}
		if mustAuthenticate || !r.View.Get([]byte(shown), &n) || !anybody.May(wire.PermRead, r.View.ACL(n.ACL)) {
			shown += "/..."
			break
		}
		shown += "/" + name
	}
	return strings.ToValidUTF8(cmp.Or(shown, "/"), "\uFFFD")
}
