package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/e2e/harness"
)

func startThree(t *testing.T, options harness.Options) *harness.Ensemble {
	t.Helper()
	return harness.Start(t, options, harness.Troupe, harness.Troupe, harness.Troupe)
}

func TestNothingIsLostThroughKills(t *testing.T) {
	t.Parallel()
	e := startThree(t, harness.Options{Config: []string{"snapCount=100"}})
	work := newLoad(t)
	owners := map[string]int64{}
	connect := func(first int) *harness.Client {
		client := harness.Connect(t, longSession, slices.Concat(e.Members[first:], e.Members[:first])...)
		owners[harness.Create(t, client, "/alive-", "", zk.FlagEphemeral|zk.FlagSequence)] = client.SessionID()
		return client
	}
	for i := range e.Members {
		work.addWatcher(connect((i+1)%len(e.Members)), work.addWriter(connect(i), 3*time.Millisecond))
	}
	const writes = 60
	work.advance(writes)

	// through runs a failure while one session has just lost its client and another is about to close.
	through := func(name string, failure func()) {
		t.Log(name)
		observer := harness.Connect(t, longSession, e.Members...)
		closing, silent := harness.Connect(t, longSession, e.Members...), harness.Connect(t, shortSession, e.Members...)
		closed := harness.Watch(t, observer, harness.Create(t, closing, "/closing", "", zk.FlagEphemeral), true)
		expired := harness.Watch(t, observer, harness.Create(t, silent, "/silent", "", zk.FlagEphemeral), true)
		silent.MoveTo()
		failure()
		work.advance(writes)
		harness.WaitEvent(t, expired, zk.EventNodeDeleted)
		harness.Watch(t, closing, "/closing", true)
		closing.Close()
		harness.WaitEvent(t, closed, zk.EventNodeDeleted)
	}
	through("kill the leader", func() {
		leader := e.Leader()
		leader.Kill()
		work.advance(writes)
		leader.Restart()
	})
	through("kill a follower, which returns by DIFF", func() {
		follower := e.Followers()[0]
		follower.Kill()
		work.advance(writes)
		e.Rejoin(follower, harness.Diff)
	})
	through("kill a follower, which returns by SNAP", func() {
		follower := e.Followers()[1]
		follower.Kill()
		harness.Outrun(t, harness.Connect(t, longSession, e.Leader()))
		e.Rejoin(follower, harness.Snap)
	})
	through("kill all three, which recover from snapshots", func() {
		for _, m := range e.Members {
			waitForPurge(t, m)
		}
		e.KillAll()
		e.StartAll()
	})

	work.stop()
	tree := harness.EqualTrees(t, e.Members...)
	work.verify(tree)
	ephemerals := map[string]int64{}
	for path, node := range tree {
		if node.Stat.EphemeralOwner != 0 {
			ephemerals[path] = node.Stat.EphemeralOwner
		}
	}
	if !maps.Equal(ephemerals, owners) {
		t.Errorf("the ephemerals and their owners are %v, want %v", ephemerals, owners)
	}
	for _, m := range e.Members {
		m.RequireNoDigestMismatch()
	}
}

func TestWipedMemberCatchesUp(t *testing.T) {
	t.Parallel()
	e := startThree(t, harness.Options{})
	client := harness.Connect(t, longSession, e.Leader())
	harness.Create(t, client, "/kept", "data", zk.FlagEphemeral)
	harness.Outrun(t, client)
	wiped := e.Followers()[0]
	wiped.Kill()
	wiped.Wipe()
	e.Rejoin(wiped, harness.Snap)

	// The SNAP has to be on disk, sessions included.
	wiped.Kill()
	e.Rejoin(wiped, harness.Diff)
	if node := harness.EqualTrees(t, e.Members...)["/kept"]; node.Data != "data" || node.Stat.EphemeralOwner != client.SessionID() {
		t.Errorf("/kept is %+v", node)
	}
	gone := harness.Watch(t, harness.Connect(t, longSession, wiped), "/kept", true)
	client.Close()
	harness.WaitEvent(t, gone, zk.EventNodeDeleted)
}

func TestServerIDZero(t *testing.T) {
	t.Parallel()
	e := startThree(t, harness.Options{IDs: []int{0, 1, 2}})
	zero, others := e.Members[0], e.Members[1:]
	client := harness.Connect(t, longSession, zero)
	if creator := client.SessionID() >> 56; creator != 0 {
		t.Errorf("session %#x names server %d", client.SessionID(), creator)
	}
	// The lowest id wins an election only with the longest history.
	others[1].Kill()
	e.Leader()
	harness.Create(t, harness.Connect(t, longSession, zero), "/before", "as a follower", 0)
	e.KillAll()
	zero.Start()
	others[1].Start()
	if leader := e.Leader(); leader != zero {
		t.Fatalf("%v leads, though it lacks a write", leader)
	}
	e.StartAll()
	harness.Create(t, harness.Connect(t, longSession, others[0]), "/after", "as the leader", 0)
	tree := harness.EqualTrees(t, e.Members...)
	if tree["/before"].Data != "as a follower" || tree["/after"].Data != "as the leader" {
		t.Errorf("the tree is %+v", tree)
	}
}

// waitForPurge waits until the start of a member's log is gone, so that it cannot recover without a snapshot.
func waitForPurge(t *testing.T, m *harness.Member) {
	t.Helper()
	harness.Eventually(t, func() error {
		files, err := os.ReadDir(filepath.Join(m.DataDir, "troupe"))
		harness.Check(t, err)
		var segments []string
		for _, file := range files {
			if number, isSegment := strings.CutPrefix(file.Name(), "log."); isSegment {
				segments = append(segments, strings.TrimLeft(number, "0"))
			}
		}
		if len(segments) == 0 || slices.Contains(segments, "1") {
			return fmt.Errorf("%v has not purged its first segment: %v", m, files)
		}
		return nil
	})
}
