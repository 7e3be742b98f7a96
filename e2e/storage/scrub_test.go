package storage

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

func verifyOften() harness.Options { return harness.Options{Config: []string{"verifyInterval=100"}} }

func metricOf(t *testing.T, m *harness.Member, name string) float64 {
	t.Helper()
	for line := range strings.Lines(m.Get("/metrics").Body) {
		if text, found := strings.CutPrefix(line, name+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			harness.Check(t, err)
			return value
		}
	}
	t.Fatalf("%v has no metric %s", m, name)
	return 0
}

// flipText damages the first copy of text in a file of a running member, in place.
func flipText(t *testing.T, m *harness.Member, name, text string) {
	t.Helper()
	path := filepath.Join(m.DataDir, "troupe", name)
	at := bytes.Index([]byte(harness.FileText(t, path)), []byte(text))
	if at < 0 {
		t.Fatalf("%s lacks %q", path, text)
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	harness.Check(t, err)
	defer file.Close()
	_, err = file.WriteAt([]byte{text[0] ^ 1}, int64(at))
	harness.Check(t, err)
}

func newestName(t *testing.T, m *harness.Member, pattern string) string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.DataDir, "troupe", pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%v has no %s: %v", m, pattern, err)
	}
	return filepath.Base(paths[len(paths)-1])
}

func awaitRepairs(t *testing.T, m *harness.Member, want float64) {
	t.Helper()
	harness.Eventually(t, func() error {
		repaired, left := metricOf(t, m, "troupe_repaired_files_total"), metricOf(t, m, "troupe_unrepaired_files")
		if repaired < want || left > 0 {
			return fmt.Errorf("%v has repaired %v files of %v, and knows of %v more", m, repaired, want, left)
		}
		return nil
	})
	if found := metricOf(t, m, "troupe_damaged_files_total"); found != want {
		t.Fatalf("%v has found %v damaged files, want %v", m, found, want)
	}
}

func TestDamageUnderAllMembersIsRepairedBeforeARestart(t *testing.T) {
	t.Parallel()
	for name, kinds := range map[string][]harness.Kind{"standalone": {harness.Troupe}, "three": {harness.Troupe, harness.Troupe, harness.Troupe}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := harness.Start(t, verifyOften(), kinds...)
			client := harness.Connect(t, harness.LongSession, e.Members...)
			harness.Create(t, client, "/early", "acknowledged", 0)
			harness.Create(t, client, "/late", "acknowledged", 0)
			before := harness.EqualTrees(t, e.Members...)
			segments := map[*harness.Member]string{}
			for _, m := range e.Members {
				segments[m] = newestName(t, m, "log.0*")
				flipText(t, m, newestName(t, m, "snapshot.*.*"), "zookeeper")
				awaitRepairs(t, m, 1)
			}
			for _, m := range e.Members {
				flipText(t, m, segments[m], "/early")
				flipText(t, m, "identity", "bound")
			}
			for _, m := range e.Members {
				awaitRepairs(t, m, 3)
				m.Process.WaitLog(segments[m] + " offset ")
				newestName(t, m, "aside.damaged."+segments[m])
				if metricOf(t, m, "troupe_last_verification_timestamp_seconds") == 0 {
					t.Errorf("%v reports no whole pass", m)
				}
			}
			e.KillAll()
			e.StartAll()
			if diff := before.Diff(harness.EqualTrees(t, e.Members...)); diff != "" {
				t.Error(diff)
			}
			for _, m := range e.Members {
				if log := m.Process.Log(); strings.Contains(log, "damaged") || strings.Contains(log, "get it back") {
					t.Errorf("%v has found damage at its start:\n%s", m, log)
				}
			}
		})
	}
}

func TestTheSnapshotCommandReplacesADeletedSnapshot(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Config: []string{"verifyInterval=0", "admin.rateLimiterIntervalInMS=0"}}, harness.Troupe).Members[0]
	harness.Create(t, harness.Connect(t, harness.LongSession, server), "/kept", "", 0)
	save := func() {
		if answer := server.Get("/commands/snapshot?streaming=false", "Authorization", "ip"); answer.Status != http.StatusOK {
			t.Fatalf("%+v", answer)
		}
	}
	save()
	path := filepath.Join(server.DataDir, "troupe", newestName(t, server, "snapshot.*.*"))
	harness.Check(t, os.Remove(path))
	save()
	harness.Run(t, "inspect", harness.Command(t, "inspect", "--summary", path))
}
