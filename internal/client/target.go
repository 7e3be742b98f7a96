package client

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
)

const defaultPort = "2181"

var errNoServers = errors.New("no server is named")

// Target is a parsed connect string.
type Target struct {
	// Servers are host:port addresses.
	Servers []string
	// Chroot is the node that the session sees as its root. It is empty for the real root.
	Chroot string
}

// ParseTarget reads host[:port][,host[:port]...][/chroot]. An IPv6 address goes in brackets.
func ParseTarget(text string) (Target, error) {
	var target Target
	hosts, below, _ := strings.Cut(text, "/")
	if below != "" {
		target.Chroot = "/" + below
		if err := CheckPath(target.Chroot); err != nil {
			return Target{}, fmt.Errorf("chroot: %w", err)
		}
	}
	for server := range strings.SplitSeq(hosts, ",") {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		if strings.LastIndexByte(server, ':') <= strings.LastIndexByte(server, ']') {
			server += ":"
		}
		host, port, err := net.SplitHostPort(server)
		if err != nil {
			return Target{}, err
		}
		port = cmp.Or(port, defaultPort)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
			return Target{}, fmt.Errorf("address %s: the port must be a number from 1 to 65535", server)
		}
		target.Servers = append(target.Servers, net.JoinHostPort(host, port))
	}
	if len(target.Servers) == 0 {
		return Target{}, errNoServers
	}
	return target, nil
}

func (t Target) serverPath(path string) string {
	if path == "/" && t.Chroot != "" {
		return t.Chroot
	}
	return t.Chroot + path
}

// clientPath undoes serverPath. A path outside the chroot, such as the config node's, stays as it is.
func (t Target) clientPath(path string) string {
	switch rest, ok := strings.CutPrefix(path, t.Chroot); {
	case ok && rest == "":
		return "/"
	case ok && rest[0] == '/':
		return rest
	}
	return path
}
