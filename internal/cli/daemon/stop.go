package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// pollInterval paces the waits for a process that is not our child.
const pollInterval = 10 * time.Millisecond

// isRunning is false if the pid file cannot be used, which stop then reports.
func isRunning(pidPath string) bool {
	file, err := os.OpenFile(pidPath, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	pid, err := pidFile{file}.runningPID()
	return err == nil && pid != 0
}

// stop ends the server of a pid file, waits until it is gone, and removes the file. It reports whether
// there was such a server. Without the file, the error is fs.ErrNotExist.
func stop(ctx context.Context, pidPath string) (wasRunning bool, err error) {
	file, err := os.OpenFile(pidPath, os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	defer file.Close()
	pidfile := pidFile{file}
	pid, err := pidfile.runningPID()
	wasRunning = pid != 0
	if wasRunning && pidfile.isLockedByAnother(pid) {
		return true, fmt.Errorf("nothing was stopped: the server is not process %d here, as %s says; "+
			"if it runs in a container, stop it there", pid, pidPath)
	}
	if wasRunning {
		if err := unix.Kill(pid, unix.SIGTERM); err != nil && !errors.Is(err, unix.ESRCH) {
			return true, fmt.Errorf("cannot signal process %d: %w", pid, err)
		}
	}
	for running := pid; running != 0 && err == nil; running, err = pidfile.runningPID() {
		select {
		case <-ctx.Done():
			return true, fmt.Errorf("process %d is still running (%w); kill -9 loses no acknowledged write", pid, context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
	if err != nil {
		return wasRunning, err
	}
	return wasRunning, pidfile.remove()
}
