package membership

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// This file judges a membership, for a server that runs and for one that starts. There are two sets of rules:
//
//   - Validate is for every membership. One that has a version must pass nothing else, since a leader with laxer
//     rules may have committed it, and its members must be able to restart.
//   - CheckNew is for what an operator asks for, in a reconfig or in a zoo.cfg with no version.
//
// Each error opens with the key at fault and a colon.

// Validate checks that the config can be written down and read back, and that it can form a quorum.
func (c Config) Validate() error {
	for i, m := range c.Members {
		if i > 0 && m.ID <= c.Members[i-1].ID {
			return m.errorf("repeated or out of order; list each member once, in order of id")
		}
		if err := m.validate(); err != nil {
			return err
		}
	}
	if err := c.validateGroups(); err != nil {
		return err
	}
	if !c.IsQuorum(func(wire.ServerID) bool { return true }) {
		return errors.New("server.N: no member has a vote that counts; make one a participant with a weight above 0")
	}
	return nil
}

func (m Member) errorf(format string, args ...any) error {
	return fmt.Errorf("server.%d: %s", m.ID, fmt.Sprintf(format, args...))
}

const (
	noHost   = "%q is no host; write just a name or an IP address"
	badPort  = "its %s port, %d, is out of range; use 1 to 65535"
	portUsed = "its %s port, %s, is also the %s port of server.%d; give each a port of its own"
)

func (m Member) validate() error {
	if m.Host == "" {
		return m.errorf("no host; give the name or the IP address at which the others reach it")
	}
	if m.MoreAddresses != "" {
		if _, _, err := parseAddresses(string(m.MoreAddresses)); err != nil {
			return m.errorf("cannot read %q; %v", m.MoreAddresses, err)
		}
	}
	for _, l := range m.listeners() {
		if !writableHost().MatchString(l.host) {
			return m.errorf(noHost, l.host)
		}
		if l.port < 0 || l.port > math.MaxUint16 {
			return m.errorf(badPort, l.use, l.port)
		}
	}
	for _, a := range m.Addresses() {
		if a.QuorumPort == a.ElectionPort {
			return m.errorf(portUsed, "election", a.election(), "quorum", m.ID)
		}
	}
	return nil
}

func (c Config) validateGroups() error {
	groupOf := map[wire.ServerID]GroupID{}
	for _, group := range slices.Sorted(maps.Keys(c.Hierarchy.Groups)) {
		for _, id := range c.Hierarchy.Groups[group] {
			if other, taken := groupOf[id]; taken {
				return fmt.Errorf("group.%d: server %d is in group.%d already; list it once", group, id, other)
			}
			groupOf[id] = group
			if !c.IsVoter(id) {
				return fmt.Errorf("group.%d: server %d is no voting member; take it out of the group", group, id)
			}
		}
	}
	for _, m := range c.Members {
		_, grouped := groupOf[m.ID]
		if !m.Observer && !grouped && len(c.Hierarchy.Groups)+len(c.Hierarchy.Weights) > 0 {
			return m.errorf("with group or weight lines, every voter must be in a group; add it to one")
		}
	}
	return nil
}

// CheckNew refuses the mistakes that a valid config can still have: an id or an address that is unusable, or that
// two members share. It resolves no names.
func (c Config) CheckNew() error {
	// A session id starts with the low byte of its server's id.
	owners := map[byte]wire.ServerID{}
	users := map[socket]listener{}
	for _, m := range c.Members {
		if m.ID < 0 {
			return m.errorf("the id is negative; use one from 0 up")
		}
		if other, taken := owners[byte(m.ID)]; taken {
			return m.errorf("its id has the same low byte as that of server.%d, so both could give out "+
				"the same session id; use ids up to 255", other)
		}
		owners[byte(m.ID)] = m.ID
		for _, l := range m.listeners() {
			s := m.socketOf(l)
			switch other, taken := users[s]; {
			case !IsHost(l.host):
				return m.errorf(noHost, l.host)
			case l.port == 0:
				return m.errorf(badPort, l.use, l.port)
			case taken && (other.owner != l.owner || other.use != l.use):
				return m.errorf(portUsed, l.use, hostPort(s.host, s.port), other.use, other.owner)
			}
			users[s] = l
		}
	}
	return nil
}

// listener is one address that a line tells its member to listen on.
type listener struct {
	owner     wire.ServerID
	use, host string
	port      int
}

func (m Member) listeners() (all []listener) {
	for _, a := range m.Addresses() {
		all = append(all, listener{m.ID, "quorum", a.Host, a.QuorumPort}, listener{m.ID, "election", a.Host, a.ElectionPort})
	}
	if m.ClientPort != 0 {
		all = append(all, listener{m.ID, "client", cmp.Or(m.ClientHost, "0.0.0.0"), m.ClientPort})
	}
	if m.SecureClientPort != 0 {
		all = append(all, listener{m.ID, "secure client", cmp.Or(m.SecureClientHost, "0.0.0.0"), m.SecureClientPort})
	}
	return all
}

// socket is what two listeners cannot share.
type socket struct {
	// machine is set for a loopback or wildcard host, which every machine has for itself.
	machine string
	host    string
	port    int
}

func (m Member) socketOf(l listener) socket {
	s := socket{host: CanonicalHost(l.host), port: l.port}
	if isWildcard(l.host) {
		s.host = CanonicalHost(m.Host)
	}
	switch ip, _ := netip.ParseAddr(s.host); { // A name leaves the zero address.
	case !ip.IsLoopback() && !ip.IsUnspecified():
	case isWildcard(m.Host):
		s.machine = fmt.Sprint("that of server.", m.ID)
	default:
		s.machine = CanonicalHost(m.Host)
	}
	return s
}

// IsHost reports whether text is an IP address, or could be a host name.
func IsHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || !strings.ContainsAny(text, " \t:;,/[]\"'")
}

// CanonicalHost returns one spelling for all those of a host, without asking DNS.
func CanonicalHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.String()
	}
	if strings.EqualFold(host, "localhost") {
		return "127.0.0.1"
	}
	return strings.ToLower(host)
}
