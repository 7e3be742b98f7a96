package reload

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/archive"
	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
	"github.com/troupe/troupe/e2e/testkit/secure"
)

func TestAMemberWhoseJournalHangs(t *testing.T) {
	t.Parallel()
	e := harness.New(t, harness.Options{Config: []string{"logLevel=error"}}, harness.Troupe)
	e.WatchDisks()
	e.StartAll()
	m := e.Members[0]
	waitForSocket(t, m.ConfigPath)
	c := raw.Open(t, m.Address, raw.Lasting())
	m.Disk.Hang()
	c.Send(raw.Create("/a", "", raw.Plain))

	secure.Configure(t, m, "maxClientCnxns=55")
	contains(t, run(t, 0, "reload", m.ConfigPath), "Applied:")
	var files map[string]string
	harness.Eventually(t, func() error {
		files = archive.Take(t, m, "--profile=0")
		return errors.Join(hasText(files["goroutines.txt"], "Fdatasync"), hasText(files["README.txt"], "Nothing is missing"))
	})
	contains(t, files["settings.txt"], "maxClientCnxns=55")
	contains(t, files["metrics.txt"], "troupe_info")
}

// The role writes to the log itself, so a log that nobody reads blocks it.
func TestAMemberWhoseRoleIsBlocked(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Options{Config: []string{"slowRequestThreshold=0"}}, harness.Troupe).Members[0]
	path := filepath.Join(t.TempDir(), "pipe")
	harness.Check(t, syscall.Mkfifo(path, 0o600))
	log, err := os.OpenFile(path, os.O_RDWR, 0)
	harness.Check(t, err)
	defer log.Close()
	cmd := m.Command()
	cmd.Stderr = log
	harness.Spawn(t, "troupe", cmd)
	waitForSocket(t, m.ConfigPath)
	raw.Open(t, m.Address, raw.Lasting()).Must(raw.Ping()) // The start has been logged.
	fillPipe(t, path)
	raw.Open(t, m.Address, raw.Hello{TimeoutMillis: 1}).Close() // The role logs that this session expires.

	// The role may block while an archive is being gathered, after its goroutines have been dumped.
	var files map[string]string
	harness.Eventually(t, func() error {
		files = archive.Take(t, m, "--profile=10ms")
		return hasText(files["goroutines.txt"], "role.(*role).Note")
	})
	contains(t, files["README.txt"], "the metrics of replication, the disks and the tree are missing")
	contains(t, files["metrics.txt"], "go_goroutines")
	contains(t, files["settings.txt"], "tickTime=200")
	contains(t, files["cpu.pprof"], "nanoseconds")
}

func fillPipe(t *testing.T, path string) {
	pipe, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	harness.Check(t, err)
	defer syscall.Close(pipe)
	for _, size := range []int{4096, 1} {
		for err = nil; err == nil; {
			_, err = syscall.Write(pipe, make([]byte, size))
		}
	}
}

func TestAMemberWithoutAQuorumAndThenFrozen(t *testing.T) {
	t.Parallel()
	m := harness.New(t, harness.Options{}, harness.Troupe, harness.Troupe, harness.Troupe).Members[0]
	m.Start()
	waitForSocket(t, m.ConfigPath)
	var files map[string]string
	harness.Eventually(t, func() error {
		files = archive.Take(t, m, "--profile=0")
		return hasText(files["README.txt"], "Nothing is missing")
	})
	contains(t, files["member.txt"], "mode: not serving", "server.3=")

	m.Process.Freeze()
	files = archive.Take(t, m, "--profile=0")
	contains(t, files["README.txt"], "there are no goroutines and heap profile", "nothing came within")
	contains(t, files["settings-in-file.txt"], "# myid: 1")
	contains(t, files["files.txt"], m.DataDir+"/troupe/")
}
