package membership

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/troupe/troupe/internal/wire"
)

// This file reads and writes the value of one server.N line.

const (
	serverForm = "server.N=host:2888:3888[|host:2888:3888][:participant|observer][;[clientHost:]2181[;[secureHost:]2281]], " +
		"with an IPv6 host in brackets"
	// notInHost is what would not read back the same from a line or a properties file.
	notInHost   = `\[\]\\;|\s\pZ\pC\x{FFFD}`
	hostPattern = `(\[[^` + notInHost + `]+\]|[^:` + notInHost + `]+)`
)

var (
	writableHost = compileLater(`^[^` + notInHost + `]+$`)
	addressPart  = compileLater(`^` + hostPattern + `:(\d{1,5}):(\d{1,5})(?::\s*(?i:(participant|observer)))?$`)
	clientPart   = compileLater(`^(?:(?:` + hostPattern + `:)?(\d{1,5}))?$`)

	errForm = errors.New("write " + serverForm)
)

func (m Member) line() string {
	kind := "participant"
	if m.Observer {
		kind = "observer"
	}
	line := fmt.Sprintf("server.%d=%s:%s", m.ID, listOf(m.sortedAddresses()), kind)
	switch {
	case m.ClientPort != 0:
		line += ";" + m.ClientAddress()
	case m.SecureClientPort != 0:
		line += ";"
	}
	if m.SecureClientPort != 0 {
		line += ";" + m.SecureClientAddress()
	}
	return line
}

func parseMember(id wire.ServerID, value string) (Member, error) {
	peers, clients, _ := strings.Cut(value, ";")
	plain, secure, _ := strings.Cut(clients, ";")
	m := Member{ID: id}
	addresses, kind, err := parseAddresses(peers)
	if err != nil {
		return m, err
	}
	m.setAddresses(addresses)
	m.Observer = kind == "observer"
	if m.ClientHost, m.ClientPort, err = parseClientAddress(plain); err != nil {
		return m, err
	}
	m.SecureClientHost, m.SecureClientPort, err = parseClientAddress(secure)
	return m, err
}

// parseAddresses also returns the word participant or observer, which any of the addresses may end with.
func parseAddresses(text string) (addresses []Address, kind string, err error) {
	for item := range strings.SplitSeq(strings.TrimRight(text, AddressSeparator+" "), AddressSeparator) {
		parts := addressPart().FindStringSubmatch(strings.TrimSpace(item))
		if parts == nil {
			return nil, "", errForm
		}
		given := strings.ToLower(parts[4])
		if given != "" && kind != "" && given != kind {
			return nil, "", errors.New("one address says participant and another observer; keep one word")
		}
		kind = cmp.Or(kind, given)
		address := Address{strings.Trim(parts[1], "[]"), portOf(parts[2]), portOf(parts[3])}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
		if len(addresses) > MaxAddresses {
			return nil, "", fmt.Errorf("a member can have at most %d addresses", MaxAddresses)
		}
	}
	return addresses, kind, nil
}

// parseClientAddress returns port 0 for an empty text.
func parseClientAddress(text string) (host string, port int, err error) {
	parts := clientPart().FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return "", 0, errForm
	}
	if portOf(parts[2]) == 0 {
		return "", 0, nil
	}
	return cmp.Or(strings.Trim(parts[1], "[]"), "0.0.0.0"), portOf(parts[2]), nil
}

func portOf(digits string) int {
	n, _ := strconv.Atoi(digits) // The patterns pass only a few digits, or none.
	return n
}

// compileLater saves a millisecond of each start that reads no server line.
func compileLater(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
