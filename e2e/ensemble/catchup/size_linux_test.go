package catchup

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

var full = flag.Bool("full", false, "take snapshots of 5 million nodes and of 2 GB, and report what they cost")

func TestASnapshotOfLargeValuesTakesThePlaceOfTheOldTree(t *testing.T) {
	treeBytes := 128 * mib
	if *full {
		treeBytes = 2_000_000_000
	}
	c := startTrio(t, troupe, troupe, false)
	c.fill(treeBytes)
	c.measureSnapshot(treeBytes)
}

func TestASnapshotOfManyNodesTakesThePlaceOfTheOldTree(t *testing.T) {
	if !*full {
		t.Skip("it needs -full")
	}
	const folders, nodes, dataBytes, wireBytesEach = 1000, 5_000_000, 100, 200
	c := startTrio(t, troupe, troupe, false)
	c.client.CallEach(folders, func(i int) raw.Request { return raw.Create(fmt.Sprintf("/f%03d", i), "", raw.Plain) })
	data := strings.Repeat("d", dataBytes)
	c.client.CallEach(nodes, func(i int) raw.Request {
		return raw.Create(fmt.Sprintf("/f%03d/n%07d", i/(nodes/folders), i), data, raw.Plain)
	})
	c.measureSnapshot(nodes * wireBytesEach)
}

// measureSnapshot has a member that holds the tree take a snapshot of it, under 500 small writes a second. Its peak is
// compared with the least that it needs to serve that tree, which is its size after a restart.
func (c *trio) measureSnapshot(treeBytes int) {
	const dataBytes, gap = 1000, 2 * time.Millisecond
	c.late.Terminate()
	c.rejoin(harness.Diff)
	serving := c.late.Process.Usage().ResidentBytes
	c.late.Terminate()
	c.outrun(treeBytes)
	var before []time.Duration
	if *full {
		time.Sleep(20 * time.Second) // The others finish their own snapshots.
		stop := c.keepWriting(dataBytes, gap)
		time.Sleep(10 * time.Second)
		before = stop()
	}

	leaderBefore := c.leader.Process.Usage().ResidentBytes
	sent := c.catchUpsSince()
	c.late.Start()
	c.late.Process.WaitLog("joining the leader")
	began, stop := time.Now(), c.keepWriting(dataBytes, gap)
	c.late.WaitServing()
	took, during := time.Since(began), stop()
	usage := c.late.Process.Usage()
	if got := sent(); len(got) != 1 || got[0] != string(harness.Snap) {
		c.t.Fatalf("the leader has sent %v", got)
	}
	if limit := serving * 3 / 2; usage.PeakBytes > limit {
		c.t.Errorf("the member has peaked at %d MiB, and serves this tree in %d MiB", usage.PeakBytes/mib, serving/mib)
	}
	c.t.Logf("back in %v; serves in %d MiB, peaked at %d MiB, and has %d MiB now; the leader went from %d to %d MiB",
		took.Round(time.Millisecond), serving/mib, usage.PeakBytes/mib, usage.ResidentBytes/mib, leaderBefore/mib, c.leader.Process.Usage().ResidentBytes/mib)
	if *full {
		load, err := os.ReadFile("/proc/loadavg")
		harness.Check(c.t, err)
		c.t.Logf("writes before: %s; meanwhile: %s; load average: %s", describe(before), describe(during), load)
	}
}

func describe(sorted []time.Duration) string {
	return fmt.Sprintf("%d with p50 %v and p99 %v", len(sorted), sorted[len(sorted)/2], sorted[len(sorted)*99/100])
}
