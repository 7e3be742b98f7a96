//go:build compat

package catchup

import (
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

func TestOtherServersAreFedFromTheLog(t *testing.T) {
	for _, kind := range []harness.Kind{harness.Java39, harness.Java38, harness.Release} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			if kind == harness.Release {
				harness.NeedRelease(t)
			}
			c := startTrio(t, kind, troupe, true)
			c.slowSnapshot()
			c.late.Kill()
			c.overwrite(8 * mib)
			c.rejoin(harness.Diff)
			c.requireEqualTrees()
		})
	}
}

// The release keeps 32 MiB for DIFFs, which is more than a follower holds before it applies.
func TestALongDiffFromTheRelease(t *testing.T) {
	harness.NeedRelease(t)
	c := startTrio(t, troupe, harness.Release, true)
	c.late.Kill()
	c.overwrite(20 * mib)
	c.rejoin(harness.Diff)
	c.requireEqualTrees()
}
