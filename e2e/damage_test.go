package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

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
