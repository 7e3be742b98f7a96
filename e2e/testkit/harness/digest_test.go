package harness

import (
	"strings"
	"testing"
)

func TestOnlyMismatchesOfJavasOwnSnapshotsAreExcused(t *testing.T) {
	const (
		lost      = "QuorumPeer[myid=3] WARN Exception when following the leader\njava.net.SocketException: Connection reset"
		election  = "QuorumPeer[myid=3] WARN PeerState set to LOOKING"
		mismatch  = "CommitProcessor:3 WARN Message:Digests are not matching. Value is Zxid. Value:4294967325"
		loading   = "[main] WARN org.apache.zookeeper.server.DataTree - Message:Digests are not matching. Value is Zxid. Value:4294968485"
		loading39 = "2027-01-01T10:54:59.888Z main WARN Message:Digests are not matching. Value is Zxid. Value:4294968485"
		details   = "2027-01-01T10:54:59.889Z main ERROR First digest mismatch on txn: 117879811154444289,7,4294968485,1798703179741,14"
		threeMore = "2027-01-01T10:54:59.890Z main WARN [3 times] Message: Digests are not matching. Value is Zxid. Last value:4294968488"
		ours      = `{"level":"error","error":"tree digest differs from the leader's: 1, not 2, after transaction 0x100000005"}`
	)
	for _, test := range []struct {
		name        string
		log         []string
		followsJava bool
		excused     int
		fails       bool
	}{
		{name: "no mismatch", log: []string{lost, election}},
		{name: "while following", log: []string{mismatch, lost, election}, followsJava: true, fails: true},
		{name: "after the loss of the leader", log: []string{lost, mismatch, election}, followsJava: true, fails: true},
		{name: "loading its own snapshot", log: []string{loading}, followsJava: true, excused: 1},
		{name: "loading its own snapshot on 3.9", log: []string{loading39, lost, election}, followsJava: true, excused: 1},
		{name: "loading with repeats", log: []string{loading39, details, threeMore}, followsJava: true, excused: 4},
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
