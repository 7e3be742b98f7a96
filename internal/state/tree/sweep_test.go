package tree_test

import (
	"fmt"
	"testing"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

func TestASweepFindsEachNodeOnceWithStepsOfAnySize(t *testing.T) {
	l := newLeader()
	for _, name := range []string{"a", "b"} {
		l.do(1, wire.OpCreateContainer, createBody("/container-"+name, nil, []byte(wire.OpenACLs), wire.Container))
		l.createTTL("/ttl-"+name, 1000)
	}
	l.createTTL("/ttl-lasting", 1<<39)
	between := sessionOf(200, 1) // Its nodes are listed between the containers and the TTL nodes.
	l.do(between, wire.OpCreateSession, wire.AppendInt(nil, 30_000))
	l.do(between, wire.OpCreate2, createBody("/ephemeral", nil, []byte(wire.OpenACLs), wire.Ephemeral))
	begun := l.BeginSweep()
	l.createTTL("/ttl-later", 1000)
	for visits := 1; visits <= 7; visits++ {
		for mostDue := 1; mostDue <= 5; mostDue++ {
			var all [][]byte
			for sweep := begun; !sweep.HasEnded(); {
				due := sweep.Advance(&l.View, tree.SweepStep{Now: 1 << 38, MaxNeverUsed: 1, MostVisits: visits, MostDue: mostDue})
				if len(due) > min(visits, mostDue) {
					t.Errorf("a step of %d visits for %d nodes has found %s", visits, mostDue, due)
				}
				all = append(all, due...)
			}
			if got := fmt.Sprintf("%s", all); got != "[/container-a /container-b /ttl-a /ttl-b]" {
				t.Errorf("steps of %d visits for %d nodes have found %s", visits, mostDue, got)
			}
		}
	}
}
