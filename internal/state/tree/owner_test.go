package tree_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// sessionOf returns the first session id of a Java server that started when its machine had been up so long.
func sessionOf(server, uptimeMillis uint64) wire.SessionID {
	return wire.SessionID(server<<56 | uptimeMillis<<16)
}

func (l *leader) createTTL(path string, ttl wire.Millis) {
	l.do(1, wire.OpCreateTTL, wire.AppendLong(createBody(path, nil, []byte(wire.OpenACLs), wire.TTL), ttl))
}

func abandonedInTheEnd(v *tree.View) string {
	sweep := v.BeginSweep()
	due := sweep.Advance(v, tree.SweepStep{Now: 1 << 50, MaxNeverUsed: 1, MostVisits: 100, MostDue: 100})
	slices.SortFunc(due, slices.Compare)
	return fmt.Sprintf("%s", due)
}

func ownerOf(v *tree.View, path string) wire.SessionID {
	var n tree.Node
	v.Get([]byte(path), &n)
	return n.Stat().EphemeralOwner
}

func TestEphemeralsOfEveryServerAreOrdinary(t *testing.T) {
	for _, session := range []wire.SessionID{sessionOf(255, 60_000), sessionOf(255, 1<<24), sessionOf(128, 0) + 1, sessionOf(1, 60_000)} {
		t.Run(session.String(), func(t *testing.T) {
			l := newLeader()
			l.createTTL("/ttl", 1000)
			l.do(1, wire.OpCreateContainer, createBody("/container", nil, []byte(wire.OpenACLs), wire.Container))
			l.do(session, wire.OpCreateSession, wire.AppendInt(nil, 30_000))
			_, o := l.do(session, wire.OpCreate2, createBody("/e", nil, []byte(wire.OpenACLs), wire.Ephemeral))
			const ownerAt = 4 + len("/e") + 44
			if reply := wire.NewDecoder(o.Replies[ownerAt:]); wire.SessionID(reply.Long()) != session {
				t.Errorf("the reply to the create is %x", o.Replies)
			}
			made := l.Freeze()
			for way, v := range map[string]*tree.View{"as made": made, "from a snapshot": reassemble(t, made), "from a SNAP": throughJavaLayout(t, made)} {
				if ownerOf(v, "/e") != session || ownerOf(v, "/ttl") != 0 || ownerOf(v, "/container") != 0 {
					t.Errorf("%s: the owners are %v, %v and %v", way, ownerOf(v, "/e"), ownerOf(v, "/ttl"), ownerOf(v, "/container"))
				}
				if counts := v.EphemeralCounts(); v.EphemeralCount() != 1 || !maps.Equal(counts, map[wire.SessionID]int{session: 1}) {
					t.Errorf("%s: %d ephemerals, by session %v", way, v.EphemeralCount(), counts)
				}
				if got := abandonedInTheEnd(v); got != "[/container /ttl]" {
					t.Errorf("%s: %s would be reaped", way, got)
				}
				next := &leader{Draft: v.Edit(), rules: l.rules}
				if _, o := next.do(1, wire.OpCreate, createBody("/e/child", nil, []byte(wire.OpenACLs), wire.Persistent)); o.Code != wire.NoChildrenForEphemerals {
					t.Errorf("%s: creating a child gives %d", way, o.Code)
				}
				next.do(session, wire.OpCloseSession, nil)
				restored := v.Edit()
				restored.EndAllSessions()
				if next.NodeCount() != made.NodeCount()-1 || restored.NodeCount() != made.NodeCount()-1 {
					t.Errorf("%s: of %d nodes a close leaves %d, and a restore %d", way, made.NodeCount(), next.NodeCount(), restored.NodeCount())
				}
			}
		})
	}
}

func TestATTLWhoseMarkIsASessionIDStillMakesATTLNode(t *testing.T) {
	const uptimeMillis = 60_000
	l, session := newLeader(), sessionOf(255, uptimeMillis)
	l.do(session, wire.OpCreateSession, wire.AppendInt(nil, 30_000))
	l.do(session+1, wire.OpCreateSession, wire.AppendInt(nil, 30_000))
	l.createTTL("/ttl", uptimeMillis<<16)
	if owner := ownerOf(&l.View, "/ttl"); owner != 0 {
		t.Errorf("the owner is %v", owner)
	}
	l.do(session, wire.OpCloseSession, nil)
	l.do(session+1, wire.OpCloseSession, nil)
	if got := abandonedInTheEnd(&l.View); got != "[/ttl]" {
		t.Errorf("after the sessions have closed, %s is left to reap", got)
	}
}

// Java writes the sessions first, so its snapshot can have the node of a session that only the log opens.
func TestAnEphemeralOfServer255InAFuzzySnapshot(t *testing.T) {
	l, session := newLeader(), sessionOf(255, 60_000)
	opening, _ := l.do(session, wire.OpCreateSession, wire.AppendInt(nil, 30_000))
	fuzzy := tree.New().Edit()
	must(t, fuzzy.LoadNode([]byte("/e"), nil, wire.RawACLs(wire.OpenACLs), tree.Meta{Owner: tree.Owner(session)}))
	must(t, fuzzy.Apply(opening[:len(opening)-wire.DigestBytes], nil))
	if owner := ownerOf(&fuzzy.View, "/e"); owner != session {
		t.Errorf("the owner is %v", owner)
	}
}
