package harness

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"
)

// CatchUp is a way in which a leader brings a follower up to date.
type CatchUp string

// The ways that a test can bring about at will.
const (
	Diff CatchUp = "DIFF"
	Snap CatchUp = "SNAP"
)

// Rejoin starts a member that is down, and requires that the leader catches it up in the given way.
func (e *Ensemble) Rejoin(m *Member, way CatchUp) {
	e.t.Helper()
	leader := e.Leader()
	before := leader.catchUpsSent(way)
	m.Start()
	if now := e.Leader(); now != leader {
		e.t.Fatalf("the return of %v moved the lead from %v to %v", m, leader, now)
	}
	// Java counts a SNAP only after it has sent all of it.
	Eventually(e.t, func() error {
		if leader.catchUpsSent(way) == before {
			return fmt.Errorf("%v has sent no %s to %v", leader, way, m)
		}
		return nil
	})
}

func (m *Member) catchUpsSent(way CatchUp) int {
	m.t.Helper()
	if !m.Kind.isJava() {
		return len(regexp.MustCompile(`member \d+ is at \w+: sending `+string(way)).FindAllString(m.Log(), -1))
	}
	count, err := strconv.Atoi(m.Field("mntr", map[CatchUp]string{Diff: "zk_diff_count\t", Snap: "zk_snap_count\t"}[way]))
	Check(m.t, err)
	return count
}

// NoDiffFromLogFiles is the JVM flag that limits a Java leader's DIFFs to what it has in memory.
const NoDiffFromLogFiles = "-Dzookeeper.snapshotSizeFactor=-1"

// Outrun writes so much that a member that is down gets a SNAP of a small tree. That takes 16 MiB more than the tree under
// troupe, 32 MiB under the release, and 500 transactions under Java. It leaves no node behind.
func Outrun(t testing.TB, client *Client) {
	t.Helper()
	const writers, writesEach, writeBytes = 10, 60, 60 << 10
	path, err := client.Create("/ballast-", nil, zk.FlagSequence, zk.WorldACL(zk.PermAll))
	Check(t, err)
	errs, data := make([]error, writers), make([]byte, writeBytes)
	var group sync.WaitGroup
	for i := range writers {
		group.Go(func() {
			for n := 0; n < writesEach && errs[i] == nil; n++ {
				_, errs[i] = client.Set(path, data, -1)
			}
		})
	}
	group.Wait()
	Check(t, errors.Join(errs...))
	Check(t, client.Delete(path, -1))
}
