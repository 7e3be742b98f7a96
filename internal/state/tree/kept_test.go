package tree_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

func TestAnOldViewIsChargedForTheACLsThatOnlyItHas(t *testing.T) {
	const nodes, idBytes = 10, 50_000
	l := newLeader()
	l.rules.SkipACL = true
	l.do(1, wire.OpCreateSession, wire.AppendInt(nil, 30_000))
	for i := range nodes {
		acl := wire.AppendString(wire.AppendInt(wire.AppendInt(nil, 1), wire.PermAll), "digest")
		acl = wire.AppendString(acl, fmt.Sprint(i, ":", strings.Repeat("x", idBytes)))
		l.do(1, wire.OpCreate, createBody(fmt.Sprint("/n", i), nil, acl, wire.Persistent))
	}
	old := l.Freeze()
	l.Draft = old.Edit()
	l.do(1, wire.OpDelete, wire.AppendInt(wire.AppendString(nil, "/n0"), wire.AnyVersion))
	if got := old.BytesNotIn(l.Freeze()); got < idBytes || got > 4*idBytes {
		t.Errorf("with one ACL gone, it is charged %d bytes", got)
	}
}

func TestLargeDataIsCopiedUnlessItIsNearlyAllOfWhatMayBeKept(t *testing.T) {
	l := newLeader()
	l.create("/n", "", wire.Persistent)
	for _, c := range []struct {
		pathBytes           int
		isOffered, isShared bool
	}{{1, true, true}, {1, false, false}, {wire.LargeBytes, true, false}} {
		path := "/" + strings.Repeat("n", c.pathBytes)
		l.create(path, "", wire.Persistent)
		body := setBody(path, make([]byte, wire.LargeBytes))
		if c.isOffered {
			l.MayKeep(body)
		}
		l.prepare(nil, wire.OpSetData, body)
		var n tree.Node
		l.Get([]byte(path), &n)
		const versionBytes = 4
		if isShared := &n.Data[0] == &body[len(body)-versionBytes-wire.LargeBytes]; isShared != c.isShared {
			t.Errorf("%+v: the data is shared: %t", c, isShared)
		}
	}
}
