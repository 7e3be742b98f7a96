package harness

import (
	"strings"
	"testing"
)

func TestOnlyMismatchesOfJavasOwnRacesAreExcused(t *testing.T) {
	const (
		lost         = "QuorumPeer[myid=3] WARN Exception when following the leader\njava.net.SocketException: Connection reset"
		observerLost = "QuorumPeer[myid=4] WARN Exception when observing the leader"
		election     = "QuorumPeer[myid=3] WARN PeerState set to LOOKING"
		mismatch     = "CommitProcessor:3 WARN Message:Digests are not matching. Value is Zxid. Value:4294967325"
		details      = "CommitProcessor:3 ERROR First digest mismatch on txn: 117879811154444289,7,4294967325,1798703179741,14"
		oneMore      = "QuorumPeer[myid=3] WARN Message: Digests are not matching. Value is Zxid. Last value:4294967326"
		threeMore    = "QuorumPeer[myid=3] WARN [3 times] Message: Digests are not matching. Value is Zxid. Last value:4294967328"
		loading      = "[main] WARN org.apache.zookeeper.server.DataTree - Message:Digests are not matching. Value is Zxid. Value:4294968485"
		loading39    = "2027-01-01T10:54:59.888Z main WARN Message:Digests are not matching. Value is Zxid. Value:4294968485"
		ours         = `{"level":"error","error":"tree digest differs from the leader's: 1, not 2, after transaction 0x100000005"}`
	)
	for _, test := range []struct {
		name        string
		log         []string
		followsJava bool
		excused     int
		fails       bool
	}{
		{name: "no mismatch", log: []string{lost, election}},
		{name: "the race", log: []string{lost, mismatch, details, election}, excused: 1},
		{name: "the race on an observer", log: []string{observerLost, mismatch, election}, excused: 1},
		{name: "the race in two elections", log: []string{lost, mismatch, election, lost, mismatch, oneMore, election}, excused: 3},
		{name: "the race with repeats", log: []string{lost, mismatch, details, threeMore, election}, excused: 4},
		{name: "while following", log: []string{mismatch, lost, election}, fails: true},
		{name: "after the election", log: []string{lost, election, mismatch}, fails: true},
		{name: "between two elections", log: []string{lost, election, mismatch, lost, election}, fails: true},
		{name: "repeats that outlast the election", log: []string{lost, mismatch, election, threeMore}, fails: true},
		{name: "no election follows", log: []string{lost, mismatch}, fails: true},
		{name: "after a reconfig, which logs no election", log: []string{lost, mismatch, lost, election}, fails: true},
		{name: "loading its own snapshot", log: []string{loading}, followsJava: true, excused: 1},
		{name: "loading its own snapshot on 3.9", log: []string{loading39, lost, election}, followsJava: true, excused: 1},
		{name: "loading an export", log: []string{loading}, fails: true},
		{name: "after loading its own snapshot", log: []string{loading, mismatch}, followsJava: true, fails: true},
		{name: "on a troupe member", log: []string{ours}, fails: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			excused, err := checkDigests(strings.Join(test.log, "\n"), test.followsJava)
			if excused != test.excused || (err != nil) != test.fails {
				t.Errorf("got %d excused and error %v; want %d excused, and failure: %v", excused, err, test.excused, test.fails)
			}
		})
	}
}
