// Package dump is the text form of a subtree, which troupe dump writes and troupe load and troupe diff read.
// It is not offered to other programs.
//
// A dump has one JSON object on each line: a begin mark, the nodes in the byte order of their paths, and an end mark.
//
//	{"dump":"begin","format":1}
//	{"path":"/app","data":null}
//	{"path":"/app/key","base64":"AAEC","acl":["world:anyone:r"]}
//	{"dump":"end"}
//
// A line holds no version, time or count, so it changes only when its node does, and lines can be added or removed
// by hand. The marks show that a dump was cut short. A file that was written by hand needs neither.
package dump

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

// Kind says when a node ends by itself.
type Kind string

// The kinds. The client protocol shows containers and TTL nodes as Plain.
const (
	Plain     Kind = ""
	Container Kind = "container"
	TTL       Kind = "ttl"
	Ephemeral Kind = "ephemeral"
)

// Node is one line of a dump.
type Node struct {
	Path string
	// Data is nil for null.
	Data []byte
	// ACL is nil for the list that gives anyone every permission. Nodes share it.
	ACL  []wire.ACL
	Kind Kind
	// Lifetime counts only with the kind TTL.
	Lifetime wire.Millis
	// IsSequential says that the name ends in a number which the parent's sequence counter had passed.
	IsSequential bool
	// Unreadable, if set, says why the node could not be read. Only Path counts then.
	Unreadable string
}

// PathProblem says why no client can read or create a node, or returns "" if its path is valid. A tree may hold names
// that only an old ZooKeeper allowed.
func PathProblem(path string) string {
	if client.CheckPath(path) == nil {
		return ""
	}
	// JSON loses bytes that are not UTF-8, so the reason has to show them.
	return fmt.Sprintf("today's servers refuse the path %q", path)
}

// Printable quotes a path that is not valid, since its characters could act on a terminal.
func Printable(path string) string {
	if client.CheckPath(path) == nil {
		return path
	}
	return strconv.Quote(path)
}

// SequenceNumber returns the number at the end of a name that a sequential create could have made.
func SequenceNumber(path string) (number int32, has bool) {
	const digits = 10
	if len(path) <= digits || strings.Trim(path[len(path)-digits:], "0123456789") != "" {
		return 0, false
	}
	parsed, err := strconv.ParseInt(path[len(path)-digits:], 10, 32)
	return int32(parsed), err == nil
}

// IsSequential reports whether a parent's sequence counter has passed the number at the end of a child's name.
// That tells a sequential name from one that ends in a time or an id.
func IsSequential(path string, counter int64) bool {
	number, has := SequenceNumber(path)
	return has && int64(number) < counter
}

// Counter returns the number that a node's next sequential child gets. The counter counts creations, and a Stat's
// Cversion adds deletions to that.
func Counter(stat wire.Stat) int64 { return int64(uint32(stat.Cversion+stat.NumChildren) / 2) }

// IsWithin reports whether path is top or lies below it.
func IsWithin(path, top string) bool {
	rest, has := strings.CutPrefix(path, top)
	return has && (rest == "" || rest[0] == '/' || top == "/")
}

// Moved returns the path that a node gets when the subtree at from, which holds it, moves to another place.
func Moved(path, from, to string) string {
	switch {
	case from == to:
		return path
	case path == from:
		return to
	}
	return strings.TrimSuffix(to, "/") + path[len(strings.TrimSuffix(from, "/")):]
}

// Move moves the nodes that Read returned, so that the first has the given path. They stay sorted.
func Move(nodes []Node, to string) {
	from := nodes[0].Path
	for i := range nodes {
		nodes[i].Path = Moved(nodes[i].Path, from, to)
	}
	if _, has := SequenceNumber(to); !has {
		nodes[0].IsSequential = false
	}
}

// SystemPath holds the membership and the quotas. They belong to one ensemble, so a dump of / leaves it out.
const SystemPath = "/zookeeper"

// IsServerData reports whether the servers write the node's data themselves: the membership, or a quota's usage.
func IsServerData(path string) bool {
	return path == SystemPath+"/config" || IsWithin(path, SystemPath+"/quota") && strings.HasSuffix(path, "/zookeeper_stats")
}
