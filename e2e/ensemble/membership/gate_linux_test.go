package membership

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/ensemble/membership/scenario"
	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/secure"
)

// diallingHost is where Linux has a member call from, whichever address of 127.0.0.0/8 it listens on.
const diallingHost = "127.0.0.1"

// checkRefusalLogged looks for one line that names the host and the key.
func checkRefusalLogged(m *harness.Member, host string) error {
	for line := range strings.Lines(m.Process.Log()) {
		if strings.Contains(line, host+" has not proved") && strings.Contains(line, "quorum.allowedPeers") {
			return nil
		}
	}
	return fmt.Errorf("%v has logged no refusal of %s", m, host)
}

// apart returns a cluster whose members call each other from an address that none of their lines has.
func apart(t *testing.T, count int, config ...string) *scenario.Cluster {
	c := scenario.New(t, harness.Options{Config: config}, troupes(count)...)
	for _, m := range c.Members {
		c.Edit(m.ID, func(s *scenario.Seat) { s.Host = fmt.Sprint("127.0.0.", 10+m.ID) })
	}
	return c
}

func TestEachMemberPortRefusesAStrangerUnlessItIsAllowed(t *testing.T) {
	t.Parallel()
	masterPort := harness.ClaimPort(t)
	c := apart(t, 3, fmt.Sprint("observerMasterPort=", masterPort))
	c.Configure()
	c.StartAll()
	c.WaitGuarded()
	// Each has another owner, so that each must log a refusal of its own.
	ports := func() []scenario.MemberPort {
		leader, followers := c.Leader(), c.Followers()
		return []scenario.MemberPort{
			c.LearnerPort(leader, c.Seats[leader.ID].QuorumPort), c.LearnerPort(followers[0], masterPort), c.ElectionPort(followers[1]),
		}
	}

	t.Log("a member that restarts asks for the secret before it has a leader")
	c.KillAll()
	alone := c.Member(1)
	alone.Start()
	alone.Process.WaitLog("looking for a leader")
	harness.Check(t, c.ElectionPort(alone).Refuses())
	harness.Eventually(t, func() error { return checkRefusalLogged(alone, scenario.StrangerHost) })
	alone.Kill()

	t.Log("the members get in by the secret alone, and the stranger does not")
	c.StartAll()
	for _, p := range ports() {
		harness.Eventually(t, p.Refuses) // The observer master port opens a little after its member serves.
		harness.Eventually(t, func() error { return checkRefusalLogged(p.Owner, scenario.StrangerHost) })
	}
	harness.Check(t, c.TreePort().Refuses())

	t.Log("quorum.allowedPeers lets it in")
	c.KillAll()
	for _, m := range c.Members {
		secure.Configure(t, m, "quorum.allowedPeers=192.0.2.0/24,"+scenario.StrangerHost)
	}
	c.StartAll()
	for _, p := range ports() {
		harness.Eventually(t, func() error { return p.Sends("") })
	}
	// This comes last, because it makes the ensemble a mixed one, which refuses nobody.
	harness.Check(t, c.TreePort().Sends(scenario.GuardedData))
}

func TestAMemberWithANewDiskJoinsFromItsListedAddress(t *testing.T) {
	t.Parallel()
	c := scenario.New(t, harness.Options{}, troupes(3)...)
	c.Configure()
	c.StartAll()
	c.WaitGuarded()
	c.Swap(c.Followers()[0].ID, harness.Troupe)
	harness.EqualTrees(t, c.Members...)
	c.WaitGuarded()
	harness.Check(t, c.TreePort().Refuses())
}

func TestANewServerIsRefusedUntilAReconfigListsIt(t *testing.T) {
	t.Parallel()
	c := apart(t, 4, "reconfigEnabled=true")
	seat := c.Seats[4]
	delete(c.Seats, 4)
	c.Configure()
	c.Start(1, 2, 3)
	c.WaitGuarded()
	leader := c.Leader()
	seat.Host, seat.Observer = diallingHost, true
	c.Seats[4] = seat
	c.Configure()
	c.Member(4).Start()
	harness.Eventually(t, func() error { return checkRefusalLogged(leader, diallingHost) })
	secure.RequireOutside(t, c.Member(4))

	client := harness.Connect(t, harness.Patience, leader)
	harness.Check(t, client.AddAuth("digest", []byte("super:secret")))
	_, err := client.IncrementalReconfig([]string{c.Line(4)}, nil, -1)
	harness.Check(t, err)
	c.Member(4).WaitServing()
	harness.EqualTrees(t, c.Members...)
}

func TestAMemberWithAnotherSecretLearnsOfTheConflict(t *testing.T) {
	t.Parallel()
	var clusters [2]*scenario.Cluster
	for i := range clusters {
		clusters[i] = scenario.New(t, harness.Options{}, troupes(3)...)
		clusters[i].Configure()
		clusters[i].StartAll()
		clusters[i].WaitGuarded()
	}
	clusters[1].KillAll()
	m := clusters[0].Member(3)
	m.Kill()
	secure.Configure(t, m, "dataDir="+clusters[1].Member(3).DataDir)
	m.Start()
	m.Process.WaitLog("this member holds the history of ensemble")
}

func TestAMemberThatIsSlowToStartRefusesNoOtherMember(t *testing.T) {
	t.Parallel()
	c := apart(t, 3)
	c.WatchDisks()
	c.Configure()
	c.StartAll()
	c.WaitGuarded()
	c.KillAll()

	// A start binds the election port, and then syncs its files before it accepts a connection.
	slow := c.Member(2)
	slow.Disk.Hang()
	slow.Start()
	c.Member(3).Start()
	c.Member(3).Process.WaitLog("looking for a leader")
	time.Sleep(2 * time.Second)
	slow.Disk.Recover()
	c.Leader()
	if checkRefusalLogged(slow, diallingHost) == nil {
		t.Errorf("%v has refused a member that holds the secret", slow)
	}
}
