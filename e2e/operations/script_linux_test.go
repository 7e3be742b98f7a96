package operations

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

// The pid file of a server in a container is locked, and its number is that of some other process outside.
func TestStopSignalsOnlyTheProcessThatHasLockedThePidFile(t *testing.T) {
	s, _ := standalone(t)
	sleep := exec.Command("sleep", "600")
	bystander := harness.Spawn(t, "bystander", sleep)
	Equal(t, s.Run("troupe start"), started)
	pid := s.Run("cat " + pidFile)

	const noProcess = 1 << 30
	for _, foreign := range []int{sleep.Process.Pid, noProcess} {
		s.Run(fmt.Sprintf("printf %d > %s", foreign, pidFile))
		for _, verb := range []string{"stop", "restart"} {
			Contains(t, s.Exits(1, "troupe "+verb).Err, "if it runs in a container, stop it there")
		}
	}
	if bystander.Exited() {
		t.Error("stop ended a process that is no server")
	}
	Contains(t, s.Run("troupe status"), "Mode: standalone")

	s.Run("printf " + pid + " > " + pidFile)
	Equal(t, s.Run("troupe stop"), stopped)
}
