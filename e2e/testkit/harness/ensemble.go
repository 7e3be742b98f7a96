package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Tick is the tickTime of members, unless Options.Config sets another.
const Tick = 200 * time.Millisecond

// toAdminPort leads from a member's client port to its admin port.
const toAdminPort = 9

// Options apply to every member.
type Options struct {
	// IDs are the members' server ids, by default from 1.
	IDs []int
	// Config holds lines of zoo.cfg, which win over the harness's own.
	Config []string
	// JVMFlags go to java, or to troupe in JVMFLAGS.
	JVMFlags []string
}

// Ensemble is a set of members, or one standalone server.
type Ensemble struct {
	Members []*Member
	t       testing.TB
}

// Start starts a member of each of the kinds and waits until all serve. One kind gives a standalone server.
func Start(t testing.TB, options Options, kinds ...Kind) *Ensemble {
	t.Helper()
	e := New(t, options, kinds...)
	e.StartAll()
	return e
}

// StartThree is Start for three troupe members.
func StartThree(t testing.TB, options Options) *Ensemble {
	t.Helper()
	return Start(t, options, Troupe, Troupe, Troupe)
}

// New writes the members' files and starts nothing.
func New(t testing.TB, options Options, kinds ...Kind) *Ensemble {
	t.Helper()
	e := &Ensemble{t: t}
	// The limits leave room for a busy machine. A killed member is noticed by its closed sockets.
	shared := []string{
		fmt.Sprint("tickTime=", Tick.Milliseconds()), "initLimit=100", "syncLimit=50", "maxSessionTimeout=120000",
		"maxClientCnxns=0", "4lw.commands.whitelist=*", "clientPortAddress=" + host, "admin.serverAddress=" + host,
	}
	var own [][]string
	for i, kind := range kinds {
		dir, port := t.TempDir(), ClaimPort(t, 1, 2, toAdminPort)
		m := &Member{
			ID: i + 1, Kind: kind, JVMFlags: slices.Clone(options.JVMFlags), Port: port, Address: Address(port),
			ConfigPath: filepath.Join(dir, "zoo.cfg"), DataDir: filepath.Join(dir, "data"), t: t,
		}
		m.AdminAddress = Address(port + toAdminPort)
		m.StockJava = len(kinds) == 1 // A standalone server has no role to end.
		if options.IDs != nil {
			m.ID = options.IDs[i]
		}
		m.Wipe()
		e.Members = append(e.Members, m)
		own = append(own, []string{"dataDir=" + m.DataDir, fmt.Sprint("clientPort=", port), fmt.Sprint("admin.serverPort=", port+toAdminPort)})
		if len(kinds) > 1 {
			shared = append(shared, fmt.Sprintf("server.%d=%s:%d:%d", m.ID, host, port+1, port+2))
		}
	}
	for i, m := range e.Members {
		lines := slices.Concat(own[i], shared, options.Config)
		Check(t, os.WriteFile(m.ConfigPath, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	}
	return e
}

// WatchDisks gives each member a Disk that can hang. Call it before they start.
func (e *Ensemble) WatchDisks() {
	for _, m := range e.Members {
		m.Disk = &Disk{}
		e.t.Cleanup(m.Disk.Recover)
	}
}

// StartAll starts the members that are down, and waits until all serve.
func (e *Ensemble) StartAll() {
	e.t.Helper()
	for _, m := range e.Members {
		if !m.running {
			m.Start()
		}
	}
	e.Leader()
}

// KillAll kills the running members at one moment.
func (e *Ensemble) KillAll() {
	e.t.Helper()
	running := e.Running()
	for _, m := range running {
		m.expectEnd()
		m.Process.Signal(syscall.SIGKILL)
	}
	for _, m := range running {
		m.Process.Wait()
	}
}

// Running returns the members that have been started and not ended.
func (e *Ensemble) Running() []*Member {
	return slices.DeleteFunc(slices.Clone(e.Members), func(m *Member) bool { return !m.running })
}

// Leader waits until one running member leads or is standalone and all others follow, and returns it.
func (e *Ensemble) Leader() *Member {
	e.t.Helper()
	var leaders []*Member
	Eventually(e.t, func() error {
		leaders = nil
		for _, m := range e.Running() {
			mode, err := m.mode()
			if err != nil {
				return err
			}
			if mode == Leader || mode == Standalone {
				leaders = append(leaders, m)
			}
		}
		if len(leaders) != 1 {
			return fmt.Errorf("the leaders are %v", leaders)
		}
		return nil
	})
	return leaders[0]
}

// Followers waits like Leader, and returns the other running members.
func (e *Ensemble) Followers() []*Member {
	e.t.Helper()
	leader := e.Leader()
	return slices.DeleteFunc(e.Running(), func(m *Member) bool { return m == leader })
}

// ConnectString lists the client addresses of all members.
func (e *Ensemble) ConnectString() string { return strings.Join(addresses(e.Members), ",") }

func addresses(members []*Member) []string {
	var list []string
	for _, m := range members {
		list = append(list, m.Address)
	}
	return list
}
