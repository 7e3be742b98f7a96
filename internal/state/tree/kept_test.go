package tree_test

import (
	"fmt"
	"strings"
	"testing"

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
