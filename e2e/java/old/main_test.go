//go:build compat

// Package old tests ensembles of troupe and the oldest releases of Apache ZooKeeper that it supports.
package old

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const troupe, java34, java36 = harness.Troupe, harness.Java34, harness.Java36

// startUnderLast starts three members, of which the last leads. Between two empty members, the higher id wins.
func startUnderLast(t *testing.T, options harness.Options, kinds ...harness.Kind) *harness.Ensemble {
	t.Helper()
	e := harness.New(t, options, kinds...)
	e.Members[1].Start()
	e.Members[2].Start()
	requireLeader(t, e, 3)
	e.StartAll()
	return e
}

func requireLeader(t *testing.T, e *harness.Ensemble, id int) {
	t.Helper()
	if leader := e.Leader(); leader.ID != id {
		t.Fatalf("%v leads, want member %d", leader, id)
	}
}

// equalTrees leaves out /zookeeper, which has no child config in ZooKeeper 3.4.
func equalTrees(t *testing.T, members ...*harness.Member) (first harness.Tree) {
	t.Helper()
	for _, m := range members {
		tree := harness.DumpMember(t, m)
		maps.DeleteFunc(tree, func(path string, _ harness.Node) bool { return strings.HasPrefix(path, "/zookeeper") })
		if first == nil {
			first = tree
		} else if diff := first.Diff(tree); diff != "" {
			t.Fatalf("the trees of %v and %v differ:\n%s", members[0], m, diff)
		}
	}
	return first
}

// export hands a stopped member to a Java kind, and does not start it.
func export(t *testing.T, m *harness.Member, kind harness.Kind) {
	t.Helper()
	args := []string{"export", m.ConfigPath}
	if kind == java34 {
		args = append(args, "--to", "3.4")
	}
	m.Kind = kind
	harness.Run(t, "export", harness.Command(t, args...))
}

func removeAll(t *testing.T, pattern string) {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	harness.Check(t, err)
	for _, path := range paths {
		harness.Check(t, os.Remove(path))
	}
}
