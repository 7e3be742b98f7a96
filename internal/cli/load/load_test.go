package load_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/cli/dump"
	"github.com/troupe/troupe/internal/cli/load"
	"github.com/troupe/troupe/internal/cli/remote"
	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/javadata"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/troupetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, configure func(*troupe.Config)) *remote.Session {
	target := client.Target{Servers: troupetest.New(t, configure).Addrs()}
	session, err := remote.Open(t.Context(), client.Config{Target: target, Timeout: 10 * time.Second}, nil)
	check(t, err)
	t.Cleanup(session.Close)
	return session
}

func apply(t *testing.T, session *remote.Session, nodes []dump.Node) load.Report {
	t.Helper()
	loader := load.New(session, nodes, load.Options{Progress: func(string, int, int) {}})
	plan, err := loader.Plan(t.Context())
	check(t, err)
	report, err := loader.Apply(t.Context(), plan)
	check(t, err)
	return report
}

func readAll(t *testing.T, session *remote.Session, top string) (nodes []dump.Node) {
	t.Helper()
	visit := func(n *remote.Node) error {
		nodes = append(nodes, n.Node)
		return nil
	}
	check(t, session.Walk(t.Context(), remote.Walk{Top: top, Visit: visit, Progress: func(int) {}}))
	return nodes
}

func TestALoadFitsTheServersMaxBuffer(t *testing.T) {
	const setDataBytes = 20
	for _, limit := range []int{8_000, 64 << 10, 2 << 20} {
		t.Run(fmt.Sprint(limit), func(t *testing.T) {
			session := serve(t, func(c *troupe.Config) { c.MaxFrameBytes = limit })
			largest := dump.Node{Path: "/app/largest", Data: make([]byte, limit-setDataBytes-len("/app/largest"))}
			nodes := []dump.Node{{Path: "/app"}, largest}
			for i := range 500 {
				// The numbers leave a gap, through which the counter has to be moved.
				nodes = append(nodes, dump.Node{Path: fmt.Sprintf("/app/n%010d", 1000+i), Data: make([]byte, 200), IsSequential: true})
			}
			loadAndCompare := func() {
				t.Helper()
				report := apply(t, session, nodes)
				isSame := func(a, b dump.Node) bool { return a.String() == b.String() }
				if !slices.EqualFunc(readAll(t, session, "/app"), nodes, isSame) || report.MaybeTwice != nil {
					t.Fatalf("the nodes differ after %+v", report)
				}
			}
			loadAndCompare()

			// This is what a load leaves that is interrupted between a node's two writes.
			check(t, session.Delete(largest.Path, wire.AnyVersion).Err(t.Context()))
			check(t, session.Create(client.NewNode{Path: largest.Path, ACLs: client.OpenACLs()}).Err(t.Context()))
			loadAndCompare()
		})
	}
}

func TestANameFromAnOldZooKeeperFailsAlone(t *testing.T) {
	draft := tree.New().Edit()
	for _, path := range []string{"/app", "/app/a", "/app/b\x7f", "/app/b\x7f/below", "/app/c"} {
		check(t, draft.LoadNode([]byte(path), nil, wire.RawACLs(wire.OpenACLs), tree.Meta{}))
	}
	old := draft.Freeze()
	session := serve(t, func(c *troupe.Config) {
		var snapshot bytes.Buffer
		check(t, javadata.WriteSnapshot(&snapshot, old))
		folder := filepath.Join(c.DataDir, "version-2")
		check(t, os.MkdirAll(folder, 0o700))
		check(t, os.WriteFile(filepath.Join(folder, "snapshot.1"), snapshot.Bytes(), 0o600))
	})
	if read := readAll(t, session, "/app"); len(read) != 4 || read[2].Unreadable == "" || read[3].Unreadable != "" {
		t.Errorf("the walk gave %+v", read)
	}
	nodes := dump.FromView(old, "/app")
	dump.Move(nodes, "/copy")
	if report := apply(t, session, nodes); report.Create != 3 || report.Fail != 1 || report.Blocked != 1 {
		t.Errorf("the load gave %+v", report)
	}
}
