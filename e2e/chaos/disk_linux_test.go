package chaos

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/network"
	"github.com/troupe/troupe/e2e/testkit/rawclient"
)

func startWithDisks(t *testing.T) *harness.Ensemble {
	t.Helper()
	e := newEnsemble(t, 3, 0, endlessSyncLimit, "initLimit=600")
	e.WatchDisks()
	e.StartAll()
	return e
}

// writeBeyondTheDisk writes more than a member may have waiting for its disk, and returns the longest wait.
func writeBeyondTheDisk(c *rawclient.Conn) (longest time.Duration) {
	data := strings.Repeat("x", 1_000_000)
	for range 80 {
		began := time.Now()
		c.Must(rawclient.SetData("/", data, rawclient.AnyVersion))
		longest = max(longest, time.Since(began))
	}
	return longest
}

func TestALeaderWhoseDiskHangsHandsOver(t *testing.T) {
	t.Parallel()
	e := startWithDisks(t)
	leader := e.Leader()
	stranded, writer := open(t, leader), open(t, e.Followers()[0])
	before := epoch(t, leader)
	leader.Disk.Hang()
	t.Logf("the longest write took %v", writeBeyondTheDisk(writer))
	leader.Process.WaitLog("handing over the lead, because this member's disk hangs")
	stranded.ExpectClose() // So that it moves to a member that serves.
	if now := epoch(t, network.Others(e.Members, leader)[0]); now == before {
		t.Error("the leader has stayed")
	}
	leader.Disk.Recover()
	e.Leader()
	if version := open(t, leader).Must(rawclient.SetData("/", "", rawclient.AnyVersion)).Stat.Version; version != 83 {
		t.Errorf("the old leader is back with version %d", version)
	}
}

func TestAFollowerWhoseDiskHangsSaysSoAndSendsItsClientsAway(t *testing.T) {
	t.Parallel()
	e := startWithDisks(t)
	follower := e.Followers()[0]
	stranded, writer := open(t, follower), open(t, e.Leader())
	follower.Disk.Hang()
	writeBeyondTheDisk(writer)
	stranded.ExpectClose()
	follower.Process.WaitLog("this member's disk hangs")
	follower.Disk.Recover()
	follower.WaitServing()
}

func TestAMemberWhoseDiskHangsAsItIsElectedMakesWay(t *testing.T) {
	t.Parallel()
	e := startWithDisks(t)
	leader, successor := e.Leader(), e.Followers()[0]
	waitUntilIdle(t, successor)
	successor.Disk.Hang()
	leader.TryHandOver("--to", strconv.Itoa(successor.ID))
	successor.Process.WaitLog("giving up the lead, because this member's disk hangs")
	epoch(t, leader)
}

// waitUntilIdle returns when a new ensemble's follower has nothing more to write until it leads.
func waitUntilIdle(t *testing.T, m *harness.Member) {
	t.Helper()
	m.Process.WaitLog("extensions: every member serves them") // The last change of the ensemble's identity.
	open(t, m)
	// This waits until the session is on the member's disk, and so all before it.
	harness.Check(t, harness.Command(t, "history", m.ConfigPath, "/").Run())
}

func TestAMemberThatLosesItsLeaderWhileItsDiskHangsSaysWhyItStaysOut(t *testing.T) {
	t.Parallel()
	e := startWithDisks(t)
	leader, hung := e.Leader(), e.Followers()[0]
	writer := open(t, hung)
	hung.Disk.Hang()
	writer.Must(rawclient.SetData("/", "", rawclient.AnyVersion))
	leader.Kill()
	hung.Process.WaitLog("for its disk to finish the last writes")
	hung.Disk.Recover()
	hung.WaitServing()
}
