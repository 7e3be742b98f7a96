// Package membership says who belongs to an ensemble and which sets of members form a quorum.
// It is not offered to other programs.
package membership

import (
	"net"
	"slices"
	"strconv"

	"github.com/troupe/troupe/internal/wire"
)

// Member is one server.N line of zoo.cfg.
type Member struct {
	ID           wire.ServerID
	Host         string
	QuorumPort   int
	ElectionPort int
	// ClientHost and ClientPort are the part after the semicolon. ClientPort is 0 if there is none.
	ClientHost string
	ClientPort int
	// Observer says that the member serves clients but has no vote.
	Observer bool
}

// QuorumAddress is where followers reach m while it leads.
func (m Member) QuorumAddress() string { return address(m.Host, m.QuorumPort) }

// ElectionAddress is where m takes votes.
func (m Member) ElectionAddress() string { return address(m.Host, m.ElectionPort) }

// ClientAddress is where m serves clients, if its line says so.
func (m Member) ClientAddress() string { return address(m.ClientHost, m.ClientPort) }

// HasWildcardHost reports whether m's host is 0.0.0.0 or ::, at which only its own machine can reach it.
func (m Member) HasWildcardHost() bool { return net.ParseIP(m.Host).IsUnspecified() }

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// Ensemble is the members, in order of id. A standalone server is an ensemble of one.
type Ensemble []Member

// Find returns the member with the given id.
func (e Ensemble) Find(id wire.ServerID) (Member, bool) {
	if i := slices.IndexFunc(e, func(m Member) bool { return m.ID == id }); i >= 0 {
		return e[i], true
	}
	return Member{}, false
}
