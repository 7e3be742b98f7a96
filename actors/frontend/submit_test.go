package frontend

import (
	"testing"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

func TestALoopRunsTheRoleOnlyForWhatIsQuick(t *testing.T) {
	l := newTestFrontend(t, 1, nil).loops[0]
	for name, c := range map[string]struct {
		mode    env.Mode
		request zab.Request
		want    bool
	}{
		"a small write":                {env.ModeLeader, zab.Request{Op: wire.OpSetData, Body: make([]byte, 100)}, true},
		"a large write":                {env.ModeFollower, zab.Request{Op: wire.OpSetData, Body: make([]byte, 100_000)}, false},
		"a recursive delete":           {env.ModeStandalone, zab.Request{Op: wire.OpMulti, NodesToRemove: 1}, false},
		"a quota":                      {env.ModeLeader, zab.Request{Op: wire.OpCreate, Body: wire.AppendString(nil, "/zookeeper/quota/a/zookeeper_stats")}, false},
		"the end of a session":         {env.ModeLeader, zab.Request{Op: wire.OpCloseSession}, false},
		"the same, only to be sent on": {env.ModeFollower, zab.Request{Op: wire.OpCloseSession}, true},
	} {
		l.service.mode, l.outgoing = c.mode, []zab.Request{c.request}
		if l.mayRunRole() != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
