package daemon

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// pidFile is an open pid file. A troupe server holds a lock on it for as long as it lives. The lock tells a
// running server from a zombie, and from an unrelated process that has reused the pid.
type pidFile struct{ *os.File }

// pidFileDescriptor is where a server in the background has its pid file open.
const pidFileDescriptor = readyDescriptor + 1

// tryLock locks the file until it is closed, and reports false if a server holds the lock.
func (f pidFile) tryLock() (bool, error) {
	switch err := unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case err == nil:
		return true, nil
	case errors.Is(err, unix.EWOULDBLOCK):
		return false, nil
	default:
		return false, fmt.Errorf("cannot lock %s: %w", f.Name(), err)
	}
}

// pid returns the pid in the file, or 0 unless that is a positive number: kill takes others as process groups.
func (f pidFile) pid() (int, error) {
	const longestBytes = 64
	text, err := io.ReadAll(io.NewSectionReader(f, 0, longestBytes))
	if err != nil {
		return 0, err
	}
	if pid, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32); err == nil && pid > 0 {
		return int(pid), nil
	}
	return 0, nil
}

// runningPID returns the pid of the file's server if it is running. Otherwise it returns 0, and we hold the lock.
func (f pidFile) runningPID() (int, error) {
	free, err := f.tryLock()
	if err != nil {
		return 0, err
	}
	pid, err := f.pid()
	switch {
	case err != nil:
		return 0, err
	case !free && pid == 0:
		return 0, fmt.Errorf("another start or stop is using %s; try again", f.Name())
	case !free:
		return pid, nil
	case pid == 0 || errors.Is(unix.Kill(pid, 0), unix.ESRCH):
		return 0, nil
	}
	// The process may be a Java server: zkServer.sh writes the same file, and takes no lock.
	command, err := exec.Command("ps", "-ww", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
	if _, listedNothing := errors.AsType[*exec.ExitError](err); err != nil && !listedNothing {
		return 0, fmt.Errorf("cannot tell whether process %d is a Java server: %w; if it is not, remove %s", pid, err, f.Name())
	}
	if bytes.Contains(command, []byte("org.apache.zookeeper.server.")) {
		return pid, nil
	}
	return 0, nil
}

// isLockedByAnother reports whether the file's server is known not to be that process. A server in another pid
// namespace, such as a container, writes a number that means something else here.
func (f pidFile) isLockedByAnother(pid int) bool {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return false // There is no /proc to ask, as on macOS, or it shows another namespace.
	}
	held, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, pidFileDescriptor))
	if errors.Is(err, fs.ErrPermission) {
		return false
	}
	if ours, _ := f.Stat(); err == nil && os.SameFile(ours, held) {
		return false
	}
	free, err := f.tryLock() // Last, since the server may have just ended. A Java server takes no lock.
	return err == nil && !free
}

// remove deletes the file, unless a newer server has since created another with the same name.
func (f pidFile) remove() error {
	ours, err := f.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(f.Name()); err == nil && os.SameFile(ours, named) {
		return os.Remove(f.Name())
	}
	return nil
}
