package configs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/troupe/troupe/internal/membership"
	"github.com/troupe/troupe/internal/wire"
)

const (
	serverForm  = "server.N=host:2888:3888[:participant][;[clientHost:]2181], with an IPv6 host in brackets"
	hostPattern = `(\[[^\[\]]+\]|[^\[\]:;\s]+)`
)

var serverLine = regexp.MustCompile(
	`^` + hostPattern + `:(\d{1,5}):(\d{1,5})(?::(?i:(participant|observer)))?\s*(?:;\s*(?:(?:` + hostPattern + `:)?(\d{1,5}))?)?$`)

func myidPath(dataDir string) string { return filepath.Join(dataDir, "myid") }

// readEnsemble sets the members and our id. It returns our own server line, or the zero Member.
func (r *reader) readEnsemble(c *Config) membership.Member {
	members := r.readMembers()
	r.boolean(r.key("quorumListenOnAllIPs"), &c.QuorumListenOnAllIPs)
	mayStandAlone, s := true, r.key("standaloneEnabled")
	r.boolean(s, &mayStandAlone)
	switch {
	case len(members) == 0:
		if !mayStandAlone {
			r.fail(s, "is false, but there is no server.N line; add the members, or remove this key")
		}
		return membership.Member{}
	case len(members) == 1 && mayStandAlone:
		// HBase and ZooKeeper's Docker image describe a standalone server in this way.
		return members[0]
	}
	c.Members, c.ID = members, r.readID(myidPath(c.DataDir))
	if r.file.find("initLimit") == nil {
		r.missing("initLimit", "an ensemble needs it, so add a line such as initLimit=10")
	}
	if r.file.find("syncLimit") == nil {
		r.missing("syncLimit", "an ensemble needs it, so add a line such as syncLimit=5")
	}
	own, _ := members.Find(c.ID)
	return own
}

func (r *reader) readMembers() membership.Ensemble {
	pointer := r.key("dynamicConfigFile")
	if pointer != nil {
		r.readDynamicFile(pointer)
	}
	var members membership.Ensemble
	for _, s := range slices.Concat(r.file, r.dynamic) {
		id, isServer := strings.CutPrefix(s.name, "server.")
		switch isDynamic := slices.Contains(r.dynamic, s); {
		case strings.HasPrefix(s.name, "group") || strings.HasPrefix(s.name, "weight"):
			r.fail(s, "troupe does not support hierarchical quorums; remove the group and weight keys on every member")
		case !isServer && strings.HasPrefix(strings.ToLower(s.name), "server."):
			// Without the line, this server would count its quorum among too few.
			r.fail(s, "ZooKeeper would leave this member out; write the key as %s", strings.ToLower(s.name))
		case !isServer && isDynamic:
			r.fail(s, "only server.N lines belong in this file; remove the key, or move it to %s", r.path)
		case isServer && pointer != nil && !isDynamic:
			r.fail(s, "dynamicConfigFile is set too; move this line to that file")
		case isServer:
			s.used = true
			members = append(members, r.parseMember(s, id))
		}
	}
	slices.SortFunc(members, func(a, b membership.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

func (r *reader) readDynamicFile(pointer *setting) {
	var path string
	r.exact(pointer, &path)
	var err error
	if r.dynamic, err = readSettings(path); err != nil {
		r.fail(pointer, "%v; it must name a readable file of server.N lines", err)
	} else if len(r.dynamic) == 0 {
		r.fail(pointer, "%s lists no members; restore its server.N lines", path)
	}
}

func (r *reader) parseMember(s *setting, idText string) membership.Member {
	id, err := strconv.ParseInt(idText, 10, 64)
	parts := serverLine.FindStringSubmatch(s.value())
	switch {
	case err != nil:
		r.fail(s, "the id is not a number; write %s", serverForm)
	case strings.Contains(s.value(), "|"):
		r.fail(s, "troupe does not support several addresses for a member; keep one")
	case parts == nil:
		r.fail(s, "cannot read %q; write %s", s.value(), serverForm)
	case strings.EqualFold(parts[4], "observer"):
		r.fail(s, "troupe does not support observers; remove this member, or make it a participant")
	default:
		port := func(digits string) int {
			n, _ := strconv.Atoi(digits) // The pattern passes only a few digits, or none.
			return n
		}
		m := membership.Member{
			ID: wire.ServerID(id), Host: withoutBrackets(parts[1]),
			QuorumPort: port(parts[2]), ElectionPort: port(parts[3]), ClientPort: port(parts[6]),
		}
		if m.ClientPort != 0 {
			m.ClientHost = cmp.Or(withoutBrackets(parts[5]), "0.0.0.0")
		}
		return m
	}
	return membership.Member{}
}

func withoutBrackets(host string) string { return strings.Trim(host, "[]") }

func (r *reader) readID(path string) wire.ServerID {
	const fix = "write this server's N from its server.N line there, and nothing else"
	myid := &setting{origin: r.path, key: "myid"}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		r.fail(myid, "%s does not exist; %s", path, fix)
	} else if err != nil {
		r.fail(myid, "%v; it must be a file that this user can read", err)
	}
	// Like Java, we read only the first line.
	line, _, _ := strings.Cut(strings.TrimLeft(string(text), "\uFEFF \t\r\n"), "\n")
	id, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
	if err != nil {
		r.fail(myid, "%s does not hold a number; %s", path, fix)
	}
	return wire.ServerID(id)
}

// readClientAddress takes the address from its keys or from our own server line, and reports whether
// either gave a port.
func (r *reader) readClientAddress(c *Config, own membership.Member) bool {
	port, host := r.key("clientPort"), r.key("clientPortAddress")
	r.number(port, decimal, &c.ClientPort)
	r.text(host, &c.ClientHost)
	c.ClientHost = withoutBrackets(c.ClientHost)
	if own.ClientPort != 0 {
		const disagrees = "%v differs from the %v that ends the line of %s; remove one, or make them agree"
		if port != nil && c.ClientPort != own.ClientPort {
			r.fail(port, disagrees, c.ClientPort, own.ClientPort, serverKey(own.ID))
		}
		if !isWildcard(c.ClientHost) && canonicalHost(c.ClientHost) != canonicalHost(own.ClientHost) {
			r.fail(host, disagrees, c.ClientHost, own.ClientHost, serverKey(own.ID))
		}
		c.ClientHost, c.ClientPort = own.ClientHost, own.ClientPort
	}
	if isWildcard(c.ClientHost) {
		c.ClientHost = ""
	}
	return port != nil || own.ClientPort != 0
}
