//go:build compat

// Package durability tests what needs help from the system: fdatasync under strace, and a full disk.
// It is not offered to other programs.
package durability

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/rawclient"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestNoReplyBeforeItsFdatasync(t *testing.T) {
	// strace draws each member's fdatasync out, so that a reply which did not wait for it would come first.
	// The highest id tends to lead: with the fastest disk it must not trust itself alone, and with the
	// slowest it must not count itself early.
	const fast, middling, slow = time.Millisecond, 15 * time.Millisecond, 30 * time.Millisecond
	for name, delays := range map[string][]time.Duration{
		"standalone":  {middling},
		"fast leader": {slow, middling, fast},
		"slow leader": {fast, middling, slow},
	} {
		t.Run(name, func(t *testing.T) {
			e := harness.New(t, harness.Options{}, slices.Repeat([]harness.Kind{harness.Troupe}, len(delays))...)
			var dirs []string
			for i, m := range e.Members {
				dirs = append(dirs, startTraced(t, m, delays[i]))
			}
			writes := write(t, e.Members)
			// A reply reaches the client before strace has written its line.
			harness.Eventually(t, func() error {
				var members []trace
				for _, dir := range dirs {
					members = append(members, readTrace(t, dir))
				}
				replies, err := judge(members)
				harness.Check(t, err)
				if replies != writes {
					return fmt.Errorf("the traces show %d of %d replies", replies, writes)
				}
				return nil
			})
		})
	}
}

// startTraced returns the folder in which strace keeps a file for each of the member's threads.
func startTraced(t *testing.T, m *harness.Member, syncDelay time.Duration) string {
	t.Helper()
	dir, server := t.TempDir(), m.Command()
	// With -D the server is our own child, so it ends with the test, and strace with it.
	cmd := exec.Command("strace", slices.Concat([]string{
		"-D", "-ff", "--seccomp-bpf", "-ttt", "-T", "-y", "-s", "65536", "-o", filepath.Join(dir, "thread"),
		"-e", "trace=pwrite64,pwritev,fdatasync,write", "-e", fmt.Sprint("inject=fdatasync:delay_enter=", syncDelay.Microseconds()),
	}, server.Args)...)
	cmd.Env = server.Env
	harness.Spawn(t, m.String(), cmd)
	return dir
}

func readTrace(t *testing.T, dir string) trace {
	t.Helper()
	files, err := os.ReadDir(dir)
	harness.Check(t, err)
	var all strings.Builder
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(dir, file.Name()))
		harness.Check(t, err)
		all.WriteString(string(text) + "\n")
	}
	return parseTrace(all.String())
}

// write creates nodes through every member, one at a time and in overlapping pipelines, and returns their number.
func write(t *testing.T, members []*harness.Member) (writes int) {
	t.Helper()
	var conns []*rawclient.Conn
	for _, m := range members {
		harness.Eventually(t, func() error {
			if answer, err := harness.Word(m.Address, "srvr"); !strings.Contains(answer, "Mode: ") {
				return fmt.Errorf("%v answers %q: %w", m, answer, err)
			}
			return nil
		})
		conns = append(conns, rawclient.Open(t, m.Address, rawclient.Lasting()))
	}
	for depth := 1; depth <= 20; depth++ {
		for range depth {
			for _, conn := range conns {
				conn.Send(rawclient.Create(fmt.Sprintf("/traced-%04d", writes), dataMark, rawclient.Plain))
				writes++
			}
			time.Sleep(time.Millisecond) // Later writes arrive while earlier ones are being synced.
		}
		for _, conn := range conns {
			if replies, open := conn.Burst(); !open || slices.ContainsFunc(replies, func(f rawclient.Frame) bool { return f.Code != rawclient.OK }) {
				t.Fatalf("the replies are %+v, and the connection is open: %v", replies, open)
			}
		}
	}
	return writes
}
