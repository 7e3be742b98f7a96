package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/harness"
)

// spoilLog changes text in the first log segment of a member that is down, and returns its path.
func spoilLog(t *testing.T, m *harness.Member, text string) string {
	t.Helper()
	path := filepath.Join(m.DataDir, "troupe", "log.0000000001")
	content := []byte(fileText(t, path))
	at := bytes.Index(content, []byte(text))
	if at < 0 {
		t.Fatalf("%s lacks %q", path, text)
	}
	content[at] ^= 1
	harness.Check(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestStandaloneDropsATornTailAndRefusesOtherDamage(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{}, harness.Troupe).Members[0]
	client := harness.Connect(t, longSession, server)
	harness.Create(t, client, "/first", "", 0)
	harness.Create(t, client, "/last", "", 0)
	server.Kill()
	spoilLog(t, server, "/last")
	server.Restart()
	server.Process.WaitLog("dropped a torn write")
	harness.Watch(t, harness.Connect(t, longSession, server), "/first", true)

	server.Kill()
	path := spoilLog(t, server, "/first")
	requireFailure(t, harness.Spawn(t, "damaged server", server.Command()), 3, path+" offset ", "backup")
}

func TestADamagedMemberHealsAndDoesNotVoteMeanwhile(t *testing.T) {
	t.Parallel()
	e := startThree(t, harness.Options{})
	followers := e.Followers()
	holder, damaged, behind := e.Leader(), followers[0], followers[1]
	behind.Kill()
	client := harness.Connect(t, longSession, holder)
	harness.Create(t, client, "/acknowledged", "by two", 0)
	harness.Create(t, client, "/later", "", 0)
	e.KillAll()
	path := spoilLog(t, damaged, "/acknowledged")
	spoilt := fileText(t, path)

	// These two are a majority that lacks the write.
	damaged.Start()
	behind.Start()
	damaged.Process.WaitLog(path + " offset ")
	damaged.Process.WaitLog("set the damaged files aside")
	behind.Process.WaitLog("looking for a leader")
	time.Sleep(2 * time.Second) // Several elections long. On a slow machine this only shows less.
	if strings.Contains(behind.Process.Log()+damaged.Process.Log(), "serving clients") {
		t.Fatal("a member that has forgotten a write has helped to elect a leader")
	}
	damaged.Kill()
	mark := filepath.Join(damaged.DataDir, "troupe", "healing")
	requireFailure(t, harness.Spawn(t, "export", harness.Command(t, "export", damaged.ConfigPath)), 3, mark)

	e.StartAll()
	harness.Eventually(t, func() error {
		if _, err := os.Stat(mark); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s is still there (%w)", mark, err)
		}
		return nil
	})
	if fileText(t, filepath.Join(damaged.DataDir, "troupe", "aside.1."+filepath.Base(path))) != spoilt {
		t.Error("the damaged file has not been kept as it was")
	}
	// Now its vote counts again.
	holder.Kill()
	damaged.Restart()
	e.Leader()
	if tree := harness.EqualTrees(t, damaged, behind); tree["/acknowledged"].Data != "by two" {
		t.Errorf("the write is lost: %+v", tree)
	}
}
