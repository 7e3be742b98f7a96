package harness

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// Mode is the part that a serving member plays, as srvr names it.
type Mode string

// The modes of srvr.
const (
	Standalone Mode = "standalone"
	Leader     Mode = "leader"
	Follower   Mode = "follower"
)

// Member is one server, over all its starts. Kind and JVMFlags may change between them.
type Member struct {
	ID       int
	Kind     Kind
	JVMFlags []string
	// Port is the client port, with the quorum and election ports next above it. Address includes the host.
	Port                int
	Address             string
	ConfigPath, DataDir string
	// AdminAddress is the admin port. A Java member's is off.
	AdminAddress string
	// Process is the latest start.
	Process *Process
	// Disk is nil unless Ensemble.WatchDisks has been called.
	Disk *Disk
	// Wrapper is a command, such as unshare, that ends by executing a troupe member's. It may be empty.
	Wrapper []string
	// Binary, if set, is run in place of troupe.
	Binary string
	// ExtraJars go on a Java member's class path.
	ExtraJars []string
	// StockJava starts a Java member by ZooKeeper's own main class, without the wait of testdata/OrderlyMember.java.
	StockJava bool

	t    testing.TB
	runs []memberRun
	// running is what the test expects: the member was started, and the test has not ended it.
	running bool
}

// memberRun is one start of a member.
type memberRun struct {
	*Process
	kind Kind
}

func (m *Member) String() string { return fmt.Sprintf("member %d (%s)", m.ID, m.Kind) }

// Start starts the member and does not wait for it. If it then ends by itself, the test fails.
func (m *Member) Start() {
	m.t.Helper()
	if m.running {
		m.t.Fatalf("%v is already running", m)
	}
	process := spawnOn(m.t, fmt.Sprintf("%v, start %d", m, len(m.runs)+1), m.Command(), m.Disk)
	m.Process, m.running = process, true
	m.runs = append(m.runs, memberRun{process, m.Kind})
	m.t.Cleanup(func() {
		if m.Process == process && m.running {
			m.Kill()
		}
	})
}

// Command prepares the member's command line. Spawn it to test a start that is meant to fail.
func (m *Member) Command() *exec.Cmd {
	m.t.Helper()
	if !m.Kind.isJava() {
		command := Command
		if m.Kind == Release {
			command = releaseCommand
		}
		cmd := command(m.t, "server", m.ConfigPath)
		if m.Binary != "" {
			cmd = commandOf(m.Binary, cmd.Args[1:]...)
		}
		cmd.Env = append(cmd.Env, "JVMFLAGS="+strings.Join(m.JVMFlags, " "))
		return m.Wrap(cmd)
	}
	classPath := slices.Concat(ClassPath(m.t, m.Kind), m.ExtraJars)
	mainClass := ServerClass
	if !m.StockJava && m.Kind != Java34 { // ZooKeeper 3.4 reloads its tree when a role ends, and so has no such race.
		classPath = append(classPath, Cached(m.t, "orderly-member"))
		mainClass = "org.apache.zookeeper.server.quorum.OrderlyMember"
	}
	// Java fills 64 MB for each log file, unless told a size in KB.
	flags := []string{"-Dzookeeper.preAllocSize=1024"}
	return Java(classPath, slices.Concat(flags, m.JVMFlags, []string{mainClass, m.ConfigPath})...)
}

// Wrap puts the member's Wrapper before a command.
func (m *Member) Wrap(cmd *exec.Cmd) *exec.Cmd {
	if len(m.Wrapper) == 0 {
		return cmd
	}
	wrapped := exec.Command(m.Wrapper[0], slices.Concat(m.Wrapper[1:], cmd.Args)...)
	wrapped.Env = cmd.Env
	return wrapped
}

// Kill is kill -9. It returns once the process is gone.
func (m *Member) Kill() {
	m.t.Helper()
	m.expectEnd()
	m.Process.Kill()
}

// Terminate sends SIGTERM and returns the exit code.
func (m *Member) Terminate() int {
	m.t.Helper()
	m.expectEnd()
	return m.Process.Terminate()
}

// RequireFailure waits until the member ends by itself, and requires the exit code and a log that mentions each text.
func (m *Member) RequireFailure(wantCode int, mentions ...string) {
	m.t.Helper()
	m.running = false
	m.Process.RequireFailure(wantCode, mentions...)
}

func (m *Member) expectEnd() {
	m.t.Helper()
	if m.running && m.Process.Exited() {
		m.t.Errorf("%v ended by itself, with code %d", m, m.Process.Wait())
	}
	m.running = false
}

// Restart kills the member if it runs, starts it and waits until it serves.
func (m *Member) Restart() {
	m.t.Helper()
	if m.running {
		m.Kill()
	}
	m.Start()
	m.WaitServing()
}

// Wipe leaves nothing but myid in the data directory of a member that is down.
func (m *Member) Wipe() {
	m.t.Helper()
	if m.running {
		m.t.Fatalf("%v is running", m)
	}
	Check(m.t, os.RemoveAll(m.DataDir))
	Check(m.t, os.Mkdir(m.DataDir, 0o700))
	Check(m.t, os.WriteFile(filepath.Join(m.DataDir, "myid"), fmt.Appendln(nil, m.ID), 0o600))
}

// Log returns the logs of all its starts.
func (m *Member) Log() string {
	m.t.Helper()
	var log strings.Builder
	for _, run := range m.runs {
		log.WriteString(run.Log())
	}
	return log.String()
}

// WaitForPurge waits until the start of the member's log is gone, so that it cannot recover without a snapshot.
func (m *Member) WaitForPurge() {
	m.t.Helper()
	Eventually(m.t, func() error {
		files, err := os.ReadDir(filepath.Join(m.DataDir, "troupe"))
		Check(m.t, err)
		var segments []string
		for _, file := range files {
			if number, isSegment := strings.CutPrefix(file.Name(), "log."); isSegment {
				segments = append(segments, strings.TrimLeft(number, "0"))
			}
		}
		if len(segments) == 0 || slices.Contains(segments, "1") {
			return fmt.Errorf("%v has not purged its first segment: %v", m, files)
		}
		return nil
	})
}

// WaitServing waits until the member serves clients.
func (m *Member) WaitServing() (mode Mode) {
	m.t.Helper()
	Eventually(m.t, func() (err error) {
		mode, err = m.mode()
		return err
	})
	return mode
}

func (m *Member) mode() (Mode, error) {
	m.t.Helper()
	if !m.running || m.Process.Exited() {
		m.t.Fatalf("%v is not running", m)
	}
	answer, err := Word(m.Address, "srvr")
	if err != nil {
		return "", fmt.Errorf("%v: %w", m, err)
	}
	mode, found := field(answer, "Mode: ")
	if !found {
		return "", fmt.Errorf("%v answers srvr with %q", m, answer)
	}
	return Mode(mode), nil
}

// Word returns the member's answer to a four-letter word.
func (m *Member) Word(word string) string {
	m.t.Helper()
	answer, err := Word(m.Address, word)
	Check(m.t, err)
	return answer
}

// Field returns the rest of the line that opens with name in the answer to a word, such as "Zxid:" of srvr.
func (m *Member) Field(word, name string) string {
	m.t.Helper()
	answer := m.Word(word)
	value, found := field(answer, name)
	if !found {
		m.t.Fatalf("%v has no %q in its %s:\n%s", m, name, word, answer)
	}
	return value
}

func field(answer, name string) (string, bool) {
	for line := range strings.Lines(answer) {
		if value, found := strings.CutPrefix(line, name); found {
			return strings.TrimSpace(value), true
		}
	}
	return "", false
}

// Word sends a four-letter word to an address and returns the answer.
func Word(address, word string) (string, error) {
	// Shorter than Patience, so that a poll outlasts a starting JVM that leaves one connection unanswered.
	const limit = 10 * time.Second
	conn, err := net.DialTimeout("tcp", address, limit)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(limit)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}
