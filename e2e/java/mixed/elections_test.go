//go:build compat

package mixed

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/e2e/ensemble/membership/scenario"
	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/network"
)

// Member 3 wins the first election, and the others know it by a quorum port on which nobody listens.
func TestAMemberThatNobodyCanDialAmongOtherKinds(t *testing.T) {
	for _, kinds := range [][]harness.Kind{
		{java39, java39, troupe},
		{troupe, troupe, java39},
		{harness.Release, harness.Release, troupe},
		{troupe, troupe, harness.Release},
	} {
		t.Run(fmt.Sprint(kinds), func(t *testing.T) {
			if kinds[0] == harness.Release || kinds[2] == harness.Release {
				harness.NeedRelease(t)
			}
			// A member that waited until initLimit would outlast the test's patience.
			e := harness.New(t, harness.Options{Config: []string{"initLimit=1000"}}, kinds...)
			blocked := e.Members[2]
			closedPort := harness.ClaimPort(t)
			for _, m := range e.Members[:2] {
				config := strings.Replace(harness.FileText(t, m.ConfigPath), fmt.Sprintf(":%d:", blocked.Port+1), fmt.Sprintf(":%d:", closedPort), 1)
				harness.Check(t, os.WriteFile(m.ConfigPath, []byte(config), 0o600))
			}
			blocked.Start()
			harness.Eventually(t, func() error {
				_, err := harness.Word(blocked.Address, "ruok")
				return err
			})
			e.Members[0].Start()
			e.Members[1].Start()
			for _, m := range e.Members[:2] {
				harness.Create(t, harness.Connect(t, harness.LongSession, m), fmt.Sprint("/through-", m.ID), "", 0)
			}
			// Java goes on trying to lead until initLimit.
			if blocked.Kind != java39 && blocked.WaitServing() != harness.Follower {
				t.Errorf("%v does not follow", blocked)
			}
		})
	}
}

// Java waits for an answer until initLimit, which here outlasts the longest patience of an election.
func TestJavaElectsWithoutAMemberWhosePortIsSilent(t *testing.T) {
	e := harness.New(t, harness.Options{Config: []string{"tickTime=1000", "initLimit=11"}}, java39, java39, troupe)
	blocked := e.Members[2]
	network.New(t, e).BlockPort(blocked, network.QuorumPort, network.Drop)
	blocked.Start()
	blocked.Process.WaitLog("looking for a leader")
	e.Members[0].Start()
	e.Members[1].Start()
	blocked.Process.WaitLog("this member was elected, but no quorum has joined it")
	if mode := blocked.WaitServing(); mode != harness.Follower {
		t.Errorf("%v is a %s", blocked, mode)
	}
	harness.Create(t, harness.Connect(t, harness.LongSession, blocked), "/after", "", 0)
}

var snapAtStartOfEpoch = regexp.MustCompile(`member 3 is at 0x200000001: sending SNAP at 0x\w+00000000`)

// The Java member's last write is the only one of its epoch, and lies above all that the leader has. Neither a TRUNC nor a
// SNAP at the leader's position would rid it of that write.
func TestJavaMakesTheQuorumThoughItEndsInAnEpochThatTheLeaderLacks(t *testing.T) {
	c := scenario.New(t, harness.Options{}, troupe, troupe, java39)
	java := c.Member(3)
	c.Start(2, 3)
	c.Start(1)
	client := harness.Connect(t, harness.LongSession, java)
	c.Level()
	c.KillAll()

	// A Java leader logs nothing for a session that is resumed.
	c.Start(2, 3)
	c.RequireLeader(3)
	harness.Eventually(t, func() error {
		_, _, err := client.Exists("/")
		return err
	})
	c.Freeze(2)
	answered := make(chan error)
	go func() {
		_, err := client.Create("/stranded", nil, 0, zk.WorldACL(zk.PermAll))
		answered <- err
	}()
	c.WaitLogged(java, "/stranded")
	client.MoveTo()
	c.KillAll()
	if err := <-answered; err == nil {
		t.Fatal("a write without a quorum was acknowledged")
	}

	// This epoch has no transaction, but outranks Java's.
	c.Start(1, 2)
	c.KillAll()
	c.Start(2, 3)
	c.RequireLeader(2)
	if !snapAtStartOfEpoch.MatchString(c.Member(2).Process.Log()) {
		t.Fatal("the Java member was not in the gap")
	}
	harness.Create(t, harness.Connect(t, harness.LongSession, java), "/later", "", 0)

	// The write must not come back from Java's log.
	c.KillAll()
	c.Start(1, 3)
	c.RequireLeader(3)
	tree := harness.EqualTrees(t, c.Running()...)
	_, hasStranded := tree["/stranded"]
	if _, hasLater := tree["/later"]; hasStranded || !hasLater {
		t.Errorf("the uncommitted write is there: %t; the committed one is there: %t", hasStranded, hasLater)
	}
}
