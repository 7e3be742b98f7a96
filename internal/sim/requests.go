package sim

import (
	"fmt"
	"strconv"

	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/wire"
)

// anyRequest draws from the mix of a busy client.
func (c *client) anyRequest() *checker.Request {
	switch c.random.IntN(16) {
	case 0, 1, 2:
		return c.anyRead()
	case 3:
		return c.anyKeeperRead()
	case 4, 5:
		return c.anyWatchRequest()
	case 6, 7:
		return syncRequest()
	case 8:
		return doomedWrite()
	case 9:
		return c.anyKeeperAttempt()
	}
	return c.anyWrite()
}

// pathOf is the node that a write creates, if it creates one.
func pathOf(write int) string { return "/n" + strconv.Itoa(write) }

// anyPath is the root, a node that Keeper's writes work on, or a node that has just been created or is about to be.
func (c *client) anyPath() string {
	if c.oneIn(2) {
		return "/"
	}
	if c.oneIn(5) {
		return pick(&c.agenda, "/k", "/k/a")
	}
	return pathOf(c.checker.WriteCount() - 4 + c.random.IntN(8))
}

func (c *client) anyRead() *checker.Request {
	op := pick(&c.agenda, wire.OpGetData, wire.OpExists, wire.OpGetChildren)
	return &checker.Request{Op: op, Body: wire.AppendBool(wire.AppendString(nil, c.anyPath()), c.oneIn(2))}
}

func (c *client) anyWatchRequest() *checker.Request {
	const watchModes, watcherTypes = 2, 5
	path := wire.AppendString(nil, c.anyPath())
	if c.oneIn(2) {
		return &checker.Request{Op: wire.OpAddWatch, Body: wire.AppendInt(path, c.random.IntN(watchModes))}
	}
	op := pick(&c.agenda, wire.OpCheckWatches, wire.OpRemoveWatches)
	return &checker.Request{Op: op, Body: wire.AppendInt(path, 1+c.random.IntN(watcherTypes))}
}

func syncRequest() *checker.Request {
	return &checker.Request{Op: wire.OpSync, Body: wire.AppendString(nil, "/")}
}

func appendCreate(b []byte, path string, data []byte, mode wire.CreateMode) []byte {
	return wire.AppendInt(append(wire.AppendBuffer(wire.AppendString(b, path), data), wire.OpenACLs...), mode)
}

func appendSet(b []byte, data []byte, version int32) []byte {
	return wire.AppendInt(wire.AppendBuffer(wire.AppendString(b, "/"), data), version)
}

func doomedWrite() *checker.Request {
	const wrongVersion = 1 << 30
	return &checker.Request{Op: wire.OpSetData, Body: appendSet(nil, nil, wrongVersion), Doomed: true}
}

func (c *client) anyWrite() *checker.Request {
	if c.connection.record.ReadOnly {
		return doomedWrite()
	}
	w := c.checker.NewWrite(c.connection.record)
	if c.connection.record.HasFlags() && c.oneIn(3) {
		return c.markedKeeperWrite(w)
	}
	path, data := pathOf(w.Number()), w.Data(c.markRepeats())
	if c.largeValues && c.oneIn(10) {
		return &checker.Request{Op: wire.OpMulti, Body: c.createUnevenFamily(path, data), Write: w}
	}
	switch c.random.IntN(10) {
	case 0:
		return &checker.Request{Op: wire.OpCreate, Body: appendCreate(nil, "/s", data, wire.Sequential), Write: w}
	case 1, 2:
		return &checker.Request{Op: wire.OpCreate2, Body: appendCreate(nil, path, data, wire.Ephemeral), Write: w}
	case 3:
		// This leaves a container for the leader to clear away.
		b := appendCreate(wire.AppendMultiPart(nil, wire.OpCreateContainer), path, data, wire.Container)
		b = appendCreate(wire.AppendMultiPart(b, wire.OpCreate), path+"/c", nil, wire.Persistent)
		b = wire.AppendInt(wire.AppendString(wire.AppendMultiPart(b, wire.OpDelete), path+"/c"), wire.AnyVersion)
		return &checker.Request{Op: wire.OpMulti, Body: wire.AppendMultiEnd(b), Write: w}
	}
	return &checker.Request{Op: wire.OpSetData, Body: appendSet(nil, data, wire.AnyVersion), Write: w}
}

// createUnevenFamily returns a multi that makes a node with empty children, and then some that nearly fill a leaf of the
// tree. So the tree has several leaves, which end at uneven places.
func (c *client) createUnevenFamily(path string, data []byte) []byte {
	const mostOfEachKind, largestInlineBytes = 12, 512
	b := appendCreate(wire.AppendMultiPart(nil, wire.OpCreate), path, data, wire.Persistent)
	for kind, childData := range [][]byte{nil, make([]byte, largestInlineBytes-c.random.IntN(100))} {
		for i := range c.random.IntN(mostOfEachKind + 1) {
			b = appendCreate(wire.AppendMultiPart(b, wire.OpCreate), fmt.Sprintf("%s/%d-%d", path, kind, i), childData, wire.Persistent)
		}
	}
	return wire.AppendMultiEnd(b)
}

// markRepeats makes some values too long for a leaf of the tree, for copying to the log, or for sharing an array.
func (c *client) markRepeats() int {
	if c.largeValues && c.oneIn(4) {
		return pick(&c.agenda, 100, 1000, 5000)
	}
	return 1
}

const superUserCredential = "super:simulated"

// superUserLogin gives a connection the right to reconfigure.
func superUserLogin() *checker.Request {
	const authXid, authType = -4, 0
	body := wire.AppendString(wire.AppendString(wire.AppendInt(nil, authType), auth.SchemeDigest), superUserCredential)
	return &checker.Request{Op: wire.OpAuth, Xid: authXid, Body: body}
}
