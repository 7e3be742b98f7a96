package election

import (
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/netio"
)

const (
	oneAddress      int64 = -65536
	manyAddresses   int64 = -65535
	maxAddressBytes       = 2048
	// maxBareID keeps the text of a health check, such as "GET / HT", from passing for the id of a server.
	maxBareID int64 = 1<<56 - 1
)

// encodeHandshake returns what the dialler of a connection says first. Java calls back at that address.
func encodeHandshake(self wire.ServerID, address string) []byte {
	return wire.AppendString(wire.AppendLong(wire.AppendLong(nil, oneAddress), self), address)
}

// readHandshake returns the dialler's id, and the first of its addresses if that can be dialled.
func readHandshake(r io.Reader) (id wire.ServerID, address string, err error) {
	d, err := readFields(r, 8)
	if err != nil {
		return 0, "", err
	}
	marker := d.Long()
	if netio.LooksLikeTLS(wire.AppendLong(nil, marker)) {
		return 0, "", fmt.Errorf("%w: the peer speaks TLS, which needs sslQuorum or portUnification", netio.ErrUntrusted)
	}
	if marker > maxBareID {
		return 0, "", fmt.Errorf("%w: the peer speaks another protocol", wire.ErrMalformed)
	}
	if marker >= 0 {
		return wire.ServerID(marker), "", nil // ZooKeeper 3.4 sends only its id.
	}
	if marker != oneAddress && marker != manyAddresses {
		return 0, "", fmt.Errorf("%w: a handshake of version %d", wire.ErrMalformed, marker)
	}
	if d, err = readFields(r, 12); err != nil {
		return 0, "", err
	}
	id, length := wire.ServerID(d.Long()), d.Int()
	if length < 1 || length > maxAddressBytes {
		return 0, "", fmt.Errorf("%w: a handshake with an address of %d bytes", wire.ErrMalformed, length)
	}
	addresses := make([]byte, length)
	if _, err = io.ReadFull(r, addresses); err != nil {
		return 0, "", err
	}
	address, _, _ = strings.Cut(string(addresses), "|")
	if host, _, _ := net.SplitHostPort(address); host == "" || net.ParseIP(host).IsUnspecified() {
		address = ""
	}
	return id, address, nil
}
