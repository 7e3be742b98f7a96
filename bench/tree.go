package bench

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// pathAppender appends the path of node i of a numbered series, as a jute string.
type pathAppender func(b []byte, i int) []byte

// nodeRange is the nodes [from, to) of a series.
type nodeRange struct {
	name     pathAppender
	from, to int
}

func (r *nodeRange) len() int { return r.to - r.from }

// add returns the number of a new node.
func (r *nodeRange) add() int {
	r.to++
	return r.to - 1
}

func (r *nodeRange) takeOldest() int {
	r.from++
	return r.from - 1
}

// tree names the nodes of a run, and knows which may exist. So cleaning up lists nothing, and deletes
// nothing that others made.
//
//	ROOT/p3/k317         key 317, under the parent that it shares with its neighbours
//	ROOT/c5/n42          the 43rd node that connection 5 created in traffic
//	ROOT/e5/n42          its 43rd ephemeral node
//	ROOT/s5/n0000000042  its 43rd sequential node
//	ROOT/p8/b42000005    the 43rd node of its batches, under any of the keys' parents
type tree struct {
	root              string
	children, parents int
	// parentPrefix and keyDigits pad the names of the keys' parents, and of the keys.
	parentPrefix string
	keyDigits    int
	value        []byte
	// mayExist lists the nodes that the run may have created, parents before their children.
	mayExist []nodeRange
}

func newTree(root string, o Options) *tree {
	if o.Scenario == Discovery {
		o.Children = o.Keys
	}
	t := &tree{root: root, children: o.Children, parents: (o.Keys + o.Children - 1) / o.Children, parentPrefix: "/p", keyDigits: o.NameBytes - 1}
	longestKey := len(t.key(nil, o.Keys-1)) - lengthBytes
	t.parentPrefix += strings.Repeat("_", max(0, o.PathBytes-longestKey))
	// Random bytes, so that a server gains nothing by compressing them.
	t.value = make([]byte, o.ValueBytes)
	rand.Read(t.value)
	return t
}

// checkLengths refuses a length that padding cannot reach, since the keys are longer already.
func (t *tree) checkLengths(s Settings) error {
	path := string(t.key(nil, s.Keys-1)[lengthBytes:])
	name := path[strings.LastIndexByte(path, '/')+1:]
	if s.NameBytes > 0 && s.NameBytes < len(name) {
		return fmt.Errorf("--name-bytes must be 0, or at least %d for so many keys, not %d", len(name), s.NameBytes)
	}
	if s.PathBytes > 0 && s.PathBytes < len(path) {
		return fmt.Errorf("--path-bytes must be 0, or at least %d for these keys, not %d", len(path), s.PathBytes)
	}
	return nil
}

func fixedPath(path string) pathAppender {
	return func(b []byte, _ int) []byte { return wire.AppendString(b, path) }
}

func (t *tree) rootPath(b []byte, _ int) []byte { return wire.AppendString(b, t.root) }

func (t *tree) parent(b []byte, i int) []byte { return t.path(b, t.parentPrefix, i, "", 0, 0) }

func (t *tree) key(b []byte, i int) []byte {
	return t.path(b, t.parentPrefix, i/t.children, "/k", i, t.keyDigits)
}

func (t *tree) createdParent(b []byte, connection int) []byte {
	return t.path(b, "/c", connection, "", 0, 0)
}

func (t *tree) ephemeralParent(b []byte, connection int) []byte {
	return t.path(b, "/e", connection, "", 0, 0)
}

func (t *tree) sequentialParent(b []byte, connection int) []byte {
	return t.path(b, "/s", connection, "", 0, 0)
}

func (t *tree) created(connection int) pathAppender {
	return func(b []byte, i int) []byte { return t.path(b, "/c", connection, "/n", i, 0) }
}

func (t *tree) ephemeral(connection int) pathAppender {
	return func(b []byte, i int) []byte { return t.path(b, "/e", connection, "/n", i, 0) }
}

func (t *tree) sequencePrefix(connection int) pathAppender {
	return fixedPath(t.root + "/s" + strconv.Itoa(connection) + "/n")
}

// sequential knows the names, since a parent numbers its children from 0.
func (t *tree) sequential(connection int) pathAppender {
	const sequenceDigits = 10
	return func(b []byte, i int) []byte { return t.path(b, "/s", connection, "/n", i, sequenceDigits) }
}

func (t *tree) scattered(connection int) pathAppender {
	const goldenRatio = 0x9e3779b9 // Its multiples spread evenly.
	return func(b []byte, i int) []byte {
		number := i*maxConnections + connection
		return t.path(b, t.parentPrefix, scale(uint32(number)*goldenRatio, t.parents), "/b", number, t.keyDigits)
	}
}

// path pads j with zeros to that many digits.
func (t *tree) path(b []byte, upper string, i int, lower string, j, digits int) []byte {
	b, length := wire.Reserve(b)
	b = strconv.AppendInt(append(append(b, t.root...), upper...), int64(i), 10)
	if lower != "" {
		var buffer [20]byte
		number := strconv.AppendInt(buffer[:0], int64(j), 10)
		b = append(b, lower...)
		for range digits - len(number) {
			b = append(b, '0')
		}
		b = append(b, number...)
	}
	return wire.SetLength(b, length)
}

// requestBytes bounds a request for one node that carries so much data.
func (t *tree) requestBytes(data int) int {
	const allElse = 96
	return len(t.root) + len(t.parentPrefix) + t.keyDigits + data + allElse
}

func appendRead(b []byte, op wire.Op, name pathAppender, i int, watch bool) []byte {
	return wire.AppendBool(name(wire.AppendInt(b, op), i), watch)
}

func appendCreate(b []byte, name pathAppender, i int, value []byte, mode wire.CreateMode) []byte {
	return appendCreateBody(wire.AppendInt(b, wire.OpCreate), name, i, value, mode)
}

func appendDelete(b []byte, name pathAppender, i int) []byte {
	return appendDeleteBody(wire.AppendInt(b, wire.OpDelete), name, i)
}

// The bodies leave out the opcode, which differs in a multi.

func appendCreateBody(b []byte, name pathAppender, i int, value []byte, mode wire.CreateMode) []byte {
	return wire.AppendInt(append(wire.AppendString(name(b, i), value), wire.OpenACLs...), mode)
}

func appendDeleteBody(b []byte, name pathAppender, i int) []byte {
	return wire.AppendInt(name(b, i), wire.AnyVersion)
}

func appendSetBody(b []byte, name pathAppender, i int, value []byte) []byte {
	return wire.AppendInt(wire.AppendString(name(b, i), value), wire.AnyVersion)
}
