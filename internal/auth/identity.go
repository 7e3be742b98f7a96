package auth

import (
	"bytes"
	"crypto/sha1"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// ForAddress returns the identity that a connection has from the start.
func ForAddress(address netip.Addr) wire.Identity {
	if address = address.Unmap().WithZone(""); address.Is4() {
		return wire.Identity{Scheme: SchemeIP, ID: address.String()}
	}
	// Java spells out all eight groups.
	groups, raw := make([]string, 8), address.As16()
	for i := range groups {
		groups[i] = fmt.Sprintf("%x", binary.BigEndian.Uint16(raw[2*i:]))
	}
	return wire.Identity{Scheme: SchemeIP, ID: strings.Join(groups, ":")}
}

// Authenticate returns the identities that an auth packet adds to its connection.
// A wrong password is no failure: it only makes another identity.
func Authenticate(scheme string, credential []byte, superDigest string) (added []wire.Identity, known bool) {
	if scheme != SchemeDigest || credential == nil {
		return nil, scheme == SchemeIP
	}
	// Java reads the credential as UTF-8 before it hashes it, and stored lists hold those hashes.
	credential = []byte(string(bytes.Runes(credential)))
	user, _, _ := strings.Cut(string(credential), ":")
	sum := sha1.Sum(credential)
	id := user + ":" + base64.StdEncoding.EncodeToString(sum[:])
	if subtle.ConstantTimeCompare([]byte(id), []byte(superDigest)) == 1 {
		added = append(added, wire.Identity{Scheme: SchemeSuper})
	}
	return append(added, wire.Identity{Scheme: SchemeDigest, ID: id}), true
}

// UserName returns an identity without its secret part.
func UserName(id wire.Identity) string {
	if id.Scheme != SchemeDigest {
		return id.ID
	}
	user, _, _ := strings.Cut(id.ID, ":")
	return user
}

// SessionPassword returns what a client must show to resume a session. Members do not exchange
// passwords, so this has to be Java's derivation: java.util.Random, seeded from the id.
func SessionPassword(id wire.SessionID) []byte {
	const multiplier, increment, secret, mask = 0x5DEECE66D, 11, 0xB3415C00, 1<<48 - 1
	password, state := make([]byte, 0, wire.PasswordBytes), uint64(id)^secret^multiplier
	for len(password) < wire.PasswordBytes {
		state = (state*multiplier + increment) & mask
		password = binary.LittleEndian.AppendUint32(password, uint32(state>>16))
	}
	return password
}

// IsSessionPassword reports whether password is that of the session.
func IsSessionPassword(id wire.SessionID, password []byte) bool {
	return subtle.ConstantTimeCompare(password, SessionPassword(id)) == 1
}
