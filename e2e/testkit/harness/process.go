package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

const shownLogLines = 80

// Process is a child process that ends with its test.
type Process struct {
	t       testing.TB
	name    string
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Spawn starts cmd. The output streams that cmd leaves unset go to the process's log.
func Spawn(t testing.TB, name string, cmd *exec.Cmd) *Process {
	t.Helper()
	return spawnOn(t, name, cmd, nil)
}

// spawnOn takes a nil disk for one that never hangs.
func spawnOn(t testing.TB, name string, cmd *exec.Cmd, disk *Disk) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	Check(t, err)
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	cmd.SysProcAttr = childAttributes()
	p := &Process{t: t, name: name, cmd: cmd, logPath: log.Name(), exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent whose death Linux reports is a thread, so this one has to outlive the child.
		runtime.LockOSThread()
		if disk == nil {
			defer runtime.UnlockOSThread()
		} else { // The thread keeps the disk's filter, so it must end with this goroutine.
			detach, err := disk.attach()
			if err != nil {
				started <- err
				return
			}
			defer detach()
		}
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The outcome is in cmd.ProcessState.
			close(p.exited)
		}
	}()
	if err := <-started; err != nil {
		t.Fatalf("cannot start %s: %v", name, err)
	}
	t.Cleanup(func() {
		p.Kill()
		p.requireNoRace()
		if t.Failed() {
			lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
			t.Logf("log of %s:\n%s", name, strings.Join(lines[max(0, len(lines)-shownLogLines):], "\n"))
		}
	})
	return p
}

// requireNoRace fails the test if a binary built with -race has reported one. The exit code would not
// tell, since most processes are killed.
func (p *Process) requireNoRace() {
	p.t.Helper()
	const opening, closing = "WARNING: DATA RACE", "=================="
	_, rest, found := strings.Cut(p.Log(), opening)
	if found {
		report, _, _ := strings.Cut(rest, closing)
		p.t.Errorf("%s has a data race:%s", p.name, report)
	}
}

// Run runs cmd to its end, requires exit code 0 and returns its log.
func Run(t testing.TB, name string, cmd *exec.Cmd) string {
	t.Helper()
	p := Spawn(t, name, cmd)
	if code := p.Wait(); code != 0 {
		t.Fatalf("%s ended with code %d", name, code)
	}
	return p.Log()
}

// Log returns what the process has written so far.
func (p *Process) Log() string {
	p.t.Helper()
	text, err := os.ReadFile(p.logPath)
	Check(p.t, err)
	return string(text)
}

// WaitLog waits until the log holds text.
func (p *Process) WaitLog(text string) {
	p.t.Helper()
	Eventually(p.t, func() error {
		exited := p.Exited()
		if strings.Contains(p.Log(), text) {
			return nil
		}
		if exited {
			p.t.Fatalf("%s ended (%v) without writing %q", p.name, p.cmd.ProcessState, text)
		}
		return fmt.Errorf("%s has not written %q", p.name, text)
	})
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait waits for the end and returns the exit code, which is -1 after death by a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	return p.WaitUpTo(Patience)
}

// WaitUpTo is Wait for a process that may need longer than Patience.
func (p *Process) WaitUpTo(limit time.Duration) int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(limit):
		p.t.Fatalf("%s still runs after %v", p.name, limit)
	}
	return p.cmd.ProcessState.ExitCode()
}

// RequireFailure waits for the end, and requires the exit code and a log that mentions each text.
func (p *Process) RequireFailure(wantCode int, mentions ...string) {
	p.t.Helper()
	if code := p.Wait(); code != wantCode {
		p.t.Errorf("exit code %d, want %d", code, wantCode)
	}
	for _, text := range mentions {
		if !strings.Contains(p.Log(), text) {
			p.t.Errorf("the message does not mention %q", text)
		}
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		Check(p.t, err)
	}
}

// Kill is kill -9. It returns once the process is gone.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Terminate sends SIGTERM and returns the exit code.
func (p *Process) Terminate() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}
