package role

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/internal/envtest"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
)

// network leaves each dial for the test to answer.
type network struct {
	env.Network
	guarded       []identity.Ensemble
	dialCancelled bool
}

func (n *network) Guard(ensemble identity.Ensemble) { n.guarded = append(n.guarded, ensemble) }

func (n *network) Dial(string, env.Address) (cancel func()) {
	return func() { n.dialCancelled = true }
}

type commitQueue struct{ envtest.Inbox }

func (q *commitQueue) Publish(commits []zab.Commit, _ env.Ref) { q.Send(commits) }

func (q *commitQueue) Announce(message any) { q.Send(message) }

// testFollower is a follower that is dialling its leader, with all that is around it.
type testFollower struct {
	ref              env.Ref
	env              *envtest.Env
	ensemble         identity.Ensemble
	network          network
	elector, journal envtest.Inbox
	loops            commitQueue
}

func newTestFollower(t *testing.T) *testFollower {
	member, e := envtest.NewMember(t, configs.Default())
	f := &testFollower{env: e, ensemble: identity.Ensemble{Label: identity.Label{ID: 7}, Secret: identity.Secret{1}, Guarded: true}}
	member.Network = &f.network
	replica := zab.NewReplica(member.Zab, zab.Stored{View: tree.New(), Record: identity.Record{Ensemble: f.ensemble}}, member.Now())
	directory := &msg.Directory{Elector: &f.elector, Journal: &f.journal, Commits: &f.loops}
	f.ref = Spawn(member, directory, msg.Assignment{Mode: env.ModeFollower, Replica: replica, Leader: 2})
	f.tell(msg.Start{})
	return f
}

func (f *testFollower) tell(message any) {
	f.ref.Send(message)
	f.env.Run()
}

var errTest = errors.New("the test says so")

func TestARoleThatEndsWithoutServingGuardsThePortsWithItsReplicasSecret(t *testing.T) {
	f := newTestFollower(t)
	f.tell(msg.Dialed{Err: errTest})
	if !slices.Equal(f.network.guarded, []identity.Ensemble{f.ensemble}) {
		t.Errorf("the ports were given %v", f.network.guarded)
	}
}

func TestARoleEndsOnceAndLeavesNoLinkOpen(t *testing.T) {
	f := newTestFollower(t)
	var toLeader, late envtest.Link
	f.tell(msg.Dialed{Link: &toLeader})
	f.tell(msg.Abandon{Cause: errTest})
	f.tell(msg.Abandon{Cause: msg.ErrDiskFull})
	f.tell(msg.LearnerArrived{Link: &late})
	if !f.network.dialCancelled || !toLeader.IsClosed || !late.IsClosed {
		t.Errorf("dial cancelled: %t, leader's link closed: %t, late link closed: %t", f.network.dialCancelled, toLeader.IsClosed, late.IsClosed)
	}
	if ended := envtest.Take[msg.RoleEnded](&f.journal); len(ended) != 1 || !errors.Is(ended[0].Cause, errTest) {
		t.Errorf("the journal was told %v", ended)
	}
	if told := f.elector.Messages; !slices.Equal(told, []any{msg.RoleEnding{}}) {
		t.Errorf("the elector was told %#v", told)
	}
}

func TestClientsAreKeptForTheNextRoleUnlessTheDiskIsFull(t *testing.T) {
	for cause, want := range map[error]any{errTest: msg.Pause{}, msg.ErrDiskFull: msg.CloseClients{}} {
		t.Run(fmt.Sprint(cause), func(t *testing.T) {
			f := newTestFollower(t)
			f.tell(msg.Abandon{Cause: cause})
			if told := f.loops.Messages; !slices.Equal(told, []any{want}) {
				t.Errorf("the loops were told %#v, want %#v", told, want)
			}
		})
	}
}
