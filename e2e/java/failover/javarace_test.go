//go:build compat

package failover

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/rawclient"
)

// These tests have no troupe member. They show the race that the harness's OrderlyMember settles, which is ZooKeeper's own.

func TestStockJavaExitsIfItsLeaderDiesDuringACommit(t *testing.T) {
	t.Parallel()
	e, follower, jdb := stallACommit(t, true)
	e.Leader().Kill()
	follower.Process.WaitLog("Committed proposal cached out of order")
	jdb.tell("exit") // It would hold the dying thread.
	follower.RequireFailure(0)
	follower.Start()
	e.Leader()
	harness.EqualTrees(t, e.Running()...)
}

func TestOrderlyJavaOutlivesALeaderThatDiesDuringACommit(t *testing.T) {
	t.Parallel()
	e, follower, jdb := stallACommit(t, false)
	e.Leader().Kill()
	harness.Eventually(t, func() error {
		follower.Process.Signal(syscall.SIGQUIT) // The JVM prints its stacks.
		if !strings.Contains(follower.Log(), "OrderlyMember.awaitCommitThread") {
			return errors.New("the follower does not wait for its commit thread")
		}
		return nil
	})
	jdb.tell("exit") // The commit thread goes on.
	e.Leader()
	harness.EqualTrees(t, e.Running()...)
	follower.RequireNoDigestMismatch()
}

// stallACommit halts a follower's commit thread as a busy machine might: between applying a transaction and noting that
// it has. The follower has logged a later one.
func stallACommit(t *testing.T, stock bool) (e *harness.Ensemble, follower *harness.Member, jdb *debugger) {
	t.Helper()
	e = harness.New(t, harness.Options{}, java, java, java)
	follower = e.Members[0] // It loses the election, by its id.
	follower.StockJava = stock
	address := harness.Address(harness.ClaimPort(t))
	follower.JVMFlags = []string{"-agentlib:jdwp=transport=dt_socket,server=y,suspend=n,address=" + address}
	e.StartAll()
	writer := rawclient.Open(t, e.Leader().Address, rawclient.Lasting())
	rawclient.Open(t, follower.Address, rawclient.Lasting()) // The follower has noted a commit.

	const method = "org.apache.zookeeper.server.ZKDatabase.addCommittedProposal(org.apache.zookeeper.server.Request)"
	jdb = attach(t, address)
	jdb.tell("stop thread in " + method)
	jdb.WaitLog("Set breakpoint")
	writer.Must(rawclient.Create("/stalled", "", rawclient.Plain))
	jdb.WaitLog("Breakpoint hit")
	jdb.tell("clear " + method)
	jdb.WaitLog("Removed")

	// With the third member down, a write needs the follower's log.
	third := e.Followers()[1]
	third.Kill()
	writer.Must(rawclient.Create("/logged", "", rawclient.Plain))
	third.Restart()
	return e, follower, jdb
}

// debugger is the JDK's jdb.
type debugger struct {
	*harness.Process
	tell func(command string)
}

func attach(t *testing.T, address string) *debugger {
	t.Helper()
	cmd := exec.Command("jdb", "-attach", address)
	input, err := cmd.StdinPipe()
	harness.Check(t, err)
	tell := func(command string) {
		_, err := fmt.Fprintln(input, command)
		harness.Check(t, err)
	}
	return &debugger{Process: harness.Spawn(t, "jdb", cmd), tell: tell}
}
