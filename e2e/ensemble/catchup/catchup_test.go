package catchup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/network"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

func TestASnapshotMayTakeLongerThanInitLimit(t *testing.T) {
	t.Parallel()
	c := startTrio(t, troupe, troupe, true)
	c.slowSnapshot()
	c.late.Process.WaitLog("catching up: receiving a snapshot")
}

func TestAnEmptyMemberShowsItsProgressAndSaysThatItHasHealed(t *testing.T) {
	t.Parallel()
	c := startTrio(t, troupe, troupe, true)
	c.late.Kill()
	c.late.Wipe()
	c.fill(8 * mib)
	c.network.Slow(c.late, network.Slowness{BytesPerSecond: mib})
	c.late.Start()
	c.awaitReadiness(`not ready: catching up: receiving transactions, [\d.]+ MiB up to 0x\w+, and [\d.]+ MiB to go`)
	c.network.Heal()
	c.late.Process.WaitLog("this member has healed, and votes again")
	c.awaitReadiness("ready: follower")
}

func TestADiffComesFromDiskUnlessThatIsDamaged(t *testing.T) {
	t.Parallel()
	c := startTrio(t, troupe, troupe, true)
	c.fill(6 * mib)
	c.late.Restart() // It serves again only with all of that on disk.
	c.late.Kill()
	c.overwrite(18 * mib) // More than a member holds before it applies.
	c.rejoin(harness.Diff)
	c.requireEqualTrees()

	const marked = "the value that rots"
	c.late.Kill()
	c.overwrite(2 * mib) // The damage lies behind the first piece, so the DIFF has begun when it shows.
	c.client.Call(raw.Create("/rots", marked, raw.Plain))
	c.overwrite(6 * mib)
	spoil(t, c.leader, marked)
	sent := c.catchUpsSince()
	c.late.Start()
	c.late.WaitServing()
	c.leader.Process.WaitLog("cannot read the log for member 1")
	if got := sent(); got[len(got)-1] != string(harness.Snap) {
		t.Errorf("the leader has sent %v", got)
	}
	c.requireEqualTrees()
}

// spoil changes a byte of a text in the log of a running member.
func spoil(t *testing.T, m *harness.Member, text string) {
	paths, err := filepath.Glob(filepath.Join(m.DataDir, "troupe", "log.0*"))
	harness.Check(t, err)
	for _, path := range paths {
		if offset := strings.Index(harness.FileText(t, path), text); offset >= 0 {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			harness.Check(t, err)
			defer file.Close()
			_, err = file.WriteAt([]byte("T"), int64(offset))
			harness.Check(t, err)
			return
		}
	}
	t.Fatalf("%v has not logged %q", m, text)
}

func TestAMemberHasItsOwnTreeAgainAfterASnapshotIsBrokenOff(t *testing.T) {
	t.Parallel()
	const treeBytes = 18 * mib // So much is not kept beside a snapshot.
	c := startTrio(t, troupe, troupe, true)
	c.fill(treeBytes)
	other := network.Others(c.Members, c.leader, c.late)[0]
	other.Kill()
	c.overwrite(valueBytes) // This needs the late member's disk, which then has the tree and its commit point.
	want := c.treeOf(c.late)
	other.Restart()
	c.late.Kill()
	c.outrun(treeBytes)
	c.network.Slow(c.late, network.Slowness{BytesPerSecond: mib})
	c.late.Start()
	c.awaitReadiness(`not ready: catching up: receiving a snapshot, [\d.]+ MiB of 18.5 MiB`)

	// With the others' disks gone, its tree is all that is left.
	for _, m := range []*harness.Member{c.leader, other} {
		m.Process.Freeze()
	}
	for _, m := range []*harness.Member{c.leader, other} {
		m.Kill()
		m.Wipe()
	}
	c.network.Heal()
	c.late.Process.WaitLog("loads its own tree again")
	c.StartAll()
	if diff := want.Diff(c.treeOf(other)); diff != "" {
		t.Errorf("%.2000s", diff)
	}
}

func TestAPacketMayTakeLongerThanSyncLimit(t *testing.T) {
	t.Parallel()
	const dataBytes = 1_000_000
	c := startTrio(t, troupe, troupe, true)
	roles := func() (counts []int) {
		for _, m := range c.Members {
			counts = append(counts, strings.Count(m.Log(), "mode ends"))
		}
		return counts
	}
	before := roles()
	c.network.Slow(c.leader, network.Slowness{BytesPerSecond: int(dataBytes / (1.5 * shortLimit.Seconds()))})
	c.client.Call(raw.SetData("/busy", strings.Repeat("x", dataBytes), raw.AnyVersion))
	c.requireEqualTrees()
	if after := roles(); !slices.Equal(after, before) {
		t.Errorf("the members had ended %v roles, and now %v", before, after)
	}
}
