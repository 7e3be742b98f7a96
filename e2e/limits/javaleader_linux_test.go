//go:build compat

package limits_test

import (
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

// A Java leader does not slow its writers for a follower.
func TestUnderAJavaLeaderAFollowerShedsItsWatchers(t *testing.T) {
	tryHopelessCrowd(t, 100_000, javaLeads)
}

func javaLeads(r *trial, options harness.Options) (leader, follower *harness.Member) {
	e := harness.New(r, options, harness.Troupe, harness.Java39, harness.Java39)
	e.Members[1].Start()
	e.Members[2].Start()
	leader = e.Leader()
	e.StartAll()
	return leader, e.Members[0]
}
