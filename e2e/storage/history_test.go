package storage

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

type historyLine struct {
	Record, Time, Zxid, Op, Path, Session, Address, Data, Base64 string
	Identities, ACL                                              []string
	Multi, UpToDate                                              bool
}

func runHistory(t *testing.T, m *harness.Member, args ...string) (out, notes string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd := harness.Command(t, append([]string{"history", m.ConfigPath}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("troupe history %v on %v: %v\n%s", args, m, err, &stderr)
	}
	return stdout.String(), stderr.String()
}

// historyOf returns the line of the reach, and the others.
func historyOf(t *testing.T, m *harness.Member, args ...string) (reach historyLine, lines []historyLine) {
	t.Helper()
	out, _ := runHistory(t, m, append(args, "--json")...)
	for text := range strings.Lines(out) {
		var line historyLine
		harness.Check(t, json.Unmarshal([]byte(text), &line))
		lines = append(lines, line)
	}
	return lines[0], lines[1:]
}

func requireChanges(t *testing.T, lines []historyLine, want ...string) {
	t.Helper()
	var got []string
	for _, line := range lines {
		got = append(got, strings.Join(strings.Fields(line.Record+" "+line.Op+" "+line.Path+" "+line.Data+line.Base64), " "))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the history is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestEveryMemberTellsWhoChangedWhat(t *testing.T) {
	t.Parallel()
	e := harness.StartThree(t, harness.Options{Config: []string{"snapCount=4"}})
	client, visitor := harness.Connect(t, harness.Patience, e.Followers()[0]), harness.Connect(t, harness.Patience, e.Leader())
	harness.Check(t, client.AddAuth("digest", []byte("ann:secret")))
	harness.Create(t, client, "/app", "one", 0)
	harness.Create(t, client, "/apple", "", 0)
	harness.Create(t, visitor, "/app/lock", "mine", zk.FlagEphemeral)
	visitor.Close()
	harness.Set(t, client, "/app", "\x1b[2J\xff")
	if _, err := client.Multi(&zk.SetDataRequest{Path: "/app", Data: []byte("failed"), Version: -1}, &zk.DeleteRequest{Path: "/missing"}); err == nil {
		t.Fatal("the multi has succeeded")
	}
	_, err := client.SetACL("/app", zk.WorldACL(zk.PermRead|zk.PermWrite), -1)
	harness.Check(t, err)
	_, err = client.Multi(&zk.SetDataRequest{Path: "/app", Data: []byte("last"), Version: -1}, &zk.DeleteRequest{Path: "/app", Version: -1})
	harness.Check(t, err)

	all := []string{
		"change create /app one", "change create /app/lock mine", "change closeSession /app/lock mine",
		"change setData /app G1sySv8=", "change setACL /app G1sySv8=", "change setData /app last", "change delete /app last",
	}
	var lines []historyLine
	for _, m := range e.Members {
		var reach historyLine
		reach, lines = historyOf(t, m, "/app", "--recursive")
		requireChanges(t, lines, all...)
		got := fmt.Sprint(reach.UpToDate, lines[6])
		want := fmt.Sprint(true, historyLine{
			Record: "change", Time: lines[6].Time, Zxid: lines[5].Zxid, Op: "delete", Path: "/app", Data: "last", Multi: true, ACL: []string{"world:anyone:rw"},
			Session: fmt.Sprintf("%#x", client.SessionID()), Address: "127.0.0.1", Identities: []string{"digest:ann"},
		})
		if got != want {
			t.Errorf("%v shows\n%s\nwant\n%s", m, got, want)
		}
	}
	m := e.Members[0]
	_, some := historyOf(t, m, "/app/", "--since", lines[1].Zxid, "--until", lines[4].Zxid)
	requireChanges(t, some, all[3:5]...)
	_, some = historyOf(t, m, "/app", "--since", "1h", "--until", lines[6].Time)
	requireChanges(t, some, slices.Concat(all[:1], all[3:])...)
	text, _ := runHistory(t, m, "/app")
	pattern := `^# This member's history reaches from the very beginning to .*\n.*\n` +
		`\d{4}-\S+ 0x\w+ setData /app session=0x\w+ address=127.0.0.1 identity=digest:ann version=1 data="\\x1b\[2J\\xff"\n`
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Errorf("as text:\n%s", text)
	}
	if reach := m.Metric("troupe_history_reach_seconds"); reach < 0 || reach > 600 {
		t.Errorf("the metric is %v", reach)
	}
	segments, _ := filepath.Glob(filepath.Join(m.DataDir, "troupe", "log.0*"))
	for _, path := range segments {
		content, err := os.ReadFile(path)
		harness.Check(t, err)
		if bytes.Contains(content, []byte(zk.DigestACL(zk.PermAll, "ann", "secret")[0].ID[4:])) {
			t.Errorf("%s has the hash of the password", path)
		}
	}

	// No later write has recorded that the multi is committed, so only a leader can tell.
	e.KillAll()
	_, lines = historyOf(t, m, "/app", "--recursive")
	requireChanges(t, lines, all[:5]...)
	if _, notes := runHistory(t, m, "/app"); !strings.Contains(notes, "not known to be committed: 1 more") {
		t.Errorf("on a stopped member: %s", notes)
	}
}

func TestHistoryOutlastsAKillAndASnap(t *testing.T) {
	t.Parallel()
	e := harness.StartThree(t, harness.Options{Config: []string{"snapCount=200"}})
	m, client := e.Followers()[0], harness.Connect(t, harness.Patience, e.Leader())
	harness.Create(t, client, "/a", "before", 0)
	// The command returns once the member has applied and logged a write. It records the commit with the write after that.
	runHistory(t, m, "/a")
	harness.Create(t, client, "/b", "", 0)
	runHistory(t, m, "/b")
	m.Kill()
	harness.Set(t, client, "/a", "missed")
	harness.Outrun(t, client)
	e.Rejoin(m, harness.Snap)
	harness.Set(t, client, "/a", "after")
	m.Restart()
	m.WaitServing()

	_, lines := historyOf(t, m, "/a")
	requireChanges(t, lines, "change create /a before", "gap", "change setData /a after")
	_, lines = historyOf(t, e.Leader(), "/a")
	requireChanges(t, lines, "change create /a before", "change setData /a missed", "change setData /a after")
}

func TestAStoppedStandaloneServerShowsItsLastWrite(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{}, harness.Troupe).Members[0]
	harness.Create(t, harness.Connect(t, harness.Patience, server), "/a", "last", 0)
	server.Kill()
	_, lines := historyOf(t, server, "/a")
	requireChanges(t, lines, "change create /a last")

	for want, args := range map[string][]string{
		"no path of a node": {"a"}, "--since: \"10\" is ambiguous": {"/a", "--since", "10"}, "is before --since": {"/a", "--since", "1m", "--until", "1h"},
	} {
		harness.Spawn(t, "history", harness.Command(t, append([]string{"history", server.ConfigPath}, args...)...)).RequireFailure(1, want)
	}
}
