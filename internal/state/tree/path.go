package tree

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// The nodes that every tree has besides the root.
const (
	SystemPath = "/zookeeper"
	QuotaPath  = "/zookeeper/quota"
	ConfigPath = "/zookeeper/config"
)

// A node's key is its path with the last slash turned into a zero byte. That orders nodes by
// (parent, name): the children of a node are one range, and come after the node itself.
const keySeparator = 0

// keyBuffer holds the key of most paths without an allocation.
type keyBuffer [160]byte

// canonical turns the root into the empty path that it is stored and hashed under.
func canonical(path []byte) []byte {
	if len(path) == 1 && path[0] == '/' {
		return path[:0]
	}
	return path
}

// Paths are read a word of 8 bytes at a time. A constant times eachByte has its value in every byte of a word.
const eachByte, topBits = 0x0101010101010101, 0x8080808080808080

// bytesEqualTo returns a word that has the top bit of each byte that is c in the given one.
func bytesEqualTo(c byte, word uint64) uint64 {
	difference := word ^ uint64(c)*eachByte
	return ^(difference&^topBits + ^uint64(topBits) | difference) & topBits
}

// lastSlash is bytes.LastIndexByte, which takes one byte at a time.
func lastSlash(path []byte) int {
	end := len(path)
	for ; end >= 8; end -= 8 {
		if slashes := bytesEqualTo('/', binary.LittleEndian.Uint64(path[end-8:])); slashes != 0 {
			return end - 1 - bits.LeadingZeros64(slashes)/8
		}
	}
	return bytes.LastIndexByte(path[:end], '/')
}

// appendKey takes a canonical path. One without a slash gets a key that no node has.
func appendKey(b, path []byte) []byte {
	slash := lastSlash(path)
	if slash < 0 && len(path) > 0 {
		return append(b, '?')
	}
	b = append(b, path...)
	if slash >= 0 {
		b[len(b)-len(path)+slash] = keySeparator
	}
	return b
}

func areSiblings(key, other []byte) bool {
	return bytes.HasPrefix(other, key[:bytes.IndexByte(key, keySeparator)+1])
}

// keyToPath changes a key into its path, in place.
func keyToPath(key []byte) (path []byte) {
	if at := bytes.IndexByte(key, keySeparator); at >= 0 {
		key[at] = '/'
	}
	return key
}

// Parent returns the text before the last slash of path, or "/" for a child of the root.
func Parent(path []byte) []byte {
	return path[:min(max(lastSlash(path), 1), len(path))]
}

func isUnder(path []byte, ancestor string) bool {
	return len(path) > len(ancestor) && path[len(ancestor)] == '/' && string(path[:len(ancestor)]) == ancestor
}

func isBuiltIn(path []byte) bool {
	switch string(path) {
	case "/", SystemPath, QuotaPath, ConfigPath:
		return true
	}
	return false
}

// looksLikePath is the loose check of a path that Java makes before it looks for the parent.
func looksLikePath(path []byte) bool {
	return bytes.IndexByte(path, '/') >= 0 && bytes.IndexByte(path, 0) < 0
}

// ValidPath reports whether a node may have the given path.
func ValidPath(path []byte) bool {
	if len(path) == 0 || path[0] != '/' {
		return false
	}
	return isPlain(path) || hasValidNames(path)
}

// isPlain is a quick test that most valid paths pass: all is printable ASCII, and no name is empty or begins with a dot.
func isPlain(path []byte) bool {
	const wordBytes = 8
	if len(path) < wordBytes || path[len(path)-1] == '/' {
		return false
	}
	// The words overlap, so that each slash is seen with the byte after it.
	for at := 0; ; at += wordBytes - 1 {
		word := binary.LittleEndian.Uint64(path[min(at, len(path)-wordBytes):])
		unprintable := (word | (word + eachByte) | (word - ' '*eachByte)) & topBits
		slashesAndDots := bytesEqualTo('/', word|eachByte) // They differ only in their lowest bit.
		if unprintable != 0 || bytesEqualTo('/', word)<<8&slashesAndDots != 0 {
			return false
		}
		if at+wordBytes >= len(path) {
			return true
		}
	}
}

func hasValidNames(path []byte) bool {
	nameAt, isASCII := 1, true
	for i := 1; i < len(path); i++ {
		switch c := path[i]; {
		case c > '/' && c < 0x7f:
		case c == '/':
			if !validName(path[nameAt:i]) {
				return false
			}
			nameAt = i + 1
		case c <= 0x1f:
			return false
		case c >= 0x7f:
			isASCII = false
		}
	}
	return (len(path) == 1 || validName(path[nameAt:])) && (isASCII || !bytes.ContainsFunc(path, isBanned))
}

// isBanned follows Java, which tests UTF-16 units, so its ban on surrogates covers all beyond U+FFFF. Broken UTF-8 reads as U+FFFD.
func isBanned(r rune) bool {
	return r >= 0x7f && r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0
}

func validName(name []byte) bool { return len(name) > 0 && string(name) != "." && string(name) != ".." }
