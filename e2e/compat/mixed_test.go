//go:build compat

package compat

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/e2e/harness"
)

func TestTroupeFollowsTwoJavaMembers(t *testing.T) {
	runMixed(t, harness.Troupe, harness.Java39, harness.Java39)
}

func TestTroupeLeadsTwoJavaMembers(t *testing.T) {
	runMixed(t, harness.Java39, harness.Java39, harness.Troupe)
}

// mixed is an ensemble and what its tree must hold.
type mixed struct {
	*harness.Ensemble
	t *testing.T
	// want is the data of the nodes under /work.
	want map[string]string
}

// runMixed has the last of the kinds lead, and sends the first away and back.
func runMixed(t *testing.T, kinds ...harness.Kind) {
	options := harness.Options{JVMFlags: []string{harness.NoDiffFromLogFiles}}
	x := mixed{harness.New(t, options, kinds...), t, map[string]string{}}
	traveller, stayer, leader := x.Members[0], x.Members[1], x.Members[2]
	// Between two empty members, the higher id wins.
	leader.Start()
	stayer.Start()
	x.requireLeader(leader)
	x.StartAll()
	resident := harness.Connect(t, harness.Patience, leader)
	harness.Create(t, resident, "/work", "", 0)
	x.work()
	x.keepAliveThrough(traveller, resident)

	for _, way := range []harness.CatchUp{harness.Diff, harness.Snap, harness.Diff} {
		t.Logf("%v returns by %s", traveller, way)
		traveller.Kill()
		holder := harness.Connect(t, harness.Patience, stayer)
		held := harness.Create(t, holder, "/held", "", zk.FlagEphemeral)
		x.work()
		if way == harness.Snap {
			harness.Outrun(t, resident)
		}
		x.Rejoin(traveller, way)

		// The member knows a session that was opened in its absence, and the session's node.
		holder.MoveTo(traveller)
		harness.Eventually(t, func() error {
			_, err := holder.Set(held, nil, -1)
			return err
		})
		gone := harness.Watch(t, resident, held, true)
		holder.Close()
		harness.WaitEvent(t, gone, zk.EventNodeDeleted)
		x.work()
		x.requireLeader(leader)
	}
	if epoch := harness.Dump(t, resident)["/work"].Stat.Pzxid >> 32; epoch != 1 {
		t.Errorf("the last write is of epoch %d: the ensemble has broken up on the way", epoch)
	}

	t.Log("the others go on without the leader, which then follows")
	leader.Kill()
	x.Leader()
	x.work()
	x.Rejoin(leader, harness.Diff)
	x.work()
}

func (x mixed) requireLeader(want *harness.Member) {
	x.t.Helper()
	if leader := x.Leader(); leader != want {
		x.t.Fatalf("%v leads, want %v", leader, want)
	}
}

// keepAliveThrough requires that a follower's reports keep a session alive, and that it expires without them.
func (x mixed) keepAliveThrough(follower *harness.Member, observer *harness.Client) {
	const timeout = 3 * time.Second
	idle := harness.Connect(x.t, timeout, follower)
	gone := harness.Watch(x.t, observer, harness.Create(x.t, idle, "/idle", "", zk.FlagEphemeral), true)
	select {
	case event := <-gone:
		x.t.Fatalf("got %+v while the client was pinging %v", event, follower)
	case <-time.After(timeout * 3 / 2):
	}
	idle.MoveTo()
	harness.WaitEvent(x.t, gone, zk.EventNodeDeleted)
}

// work writes through each running member while the next one watches, and then compares them all.
func (x mixed) work() {
	x.t.Helper()
	members := x.Running()
	for i, m := range members {
		x.writeThrough(m, members[(i+1)%len(members)])
	}
	got := map[string]string{}
	for path, node := range harness.EqualTrees(x.t, members...) {
		if strings.HasPrefix(path, "/work/") {
			got[path] = node.Data
		}
	}
	if !maps.Equal(got, x.want) {
		x.t.Fatalf("the members hold\n%v\nwant\n%v", got, x.want)
	}
	for _, m := range members {
		m.RequireNoDigestMismatch()
	}
}

func (x mixed) writeThrough(m, watching *harness.Member) {
	t, open := x.t, zk.WorldACL(zk.PermAll)
	client, observer := harness.Connect(t, harness.Patience, m), harness.Connect(t, harness.Patience, watching)
	defer observer.Close()
	root := harness.Create(t, client, "/work/round-", "first", zk.FlagSequence)

	changed := harness.Watch(t, observer, root, true)
	harness.Set(t, client, root, "second")
	harness.WaitEvent(t, changed, zk.EventNodeDataChanged)
	harness.Create(t, client, root+"/größe", "not ASCII", 0)
	harness.Check(t, client.Delete(harness.Create(t, client, root+"/deleted", "", 0), 0))
	_, err := client.Multi(
		&zk.CheckVersionRequest{Path: root, Version: 1},
		&zk.CreateRequest{Path: root + "/multi", Acl: open},
		&zk.CreateRequest{Path: root + "/brief", Acl: open},
		&zk.SetDataRequest{Path: root + "/multi", Data: []byte("set"), Version: 0},
		&zk.DeleteRequest{Path: root + "/brief", Version: 0})
	harness.Check(t, err)
	maps.Copy(x.want, map[string]string{root: "second", root + "/größe": "not ASCII", root + "/multi": "set"})

	ephemeral := harness.Create(t, client, root+"/ephemeral", "", zk.FlagEphemeral)
	harness.Create(t, client, root+"/lock-", "", zk.FlagEphemeral|zk.FlagSequence)
	refused := func(err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("through %v: got %v, want %v", m, err, want)
		}
	}
	_, err = client.Create(root, nil, 0, open)
	refused(err, zk.ErrNodeExists)
	_, err = client.Create(ephemeral+"/child", nil, 0, open)
	refused(err, zk.ErrNoChildrenForEphemerals)
	_, err = client.Set(root, nil, 0)
	refused(err, zk.ErrBadVersion)
	refused(client.Delete(root, -1), zk.ErrNotEmpty)
	refused(client.Delete(root+"/absent", -1), zk.ErrNoNode)
	_, err = client.Multi(
		&zk.CreateRequest{Path: root + "/undone", Acl: open},
		&zk.CheckVersionRequest{Path: root, Version: 7},
		&zk.DeleteRequest{Path: root + "/multi", Version: -1})
	refused(err, zk.ErrBadVersion)

	gone := harness.Watch(t, observer, ephemeral, true)
	client.Close()
	harness.WaitEvent(t, gone, zk.EventNodeDeleted)
}
