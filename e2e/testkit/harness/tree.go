package harness

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"
)

// Node is all that a client can see of a node.
type Node struct {
	Data string
	Stat zk.Stat
	ACL  string
}

// Tree holds nodes by their paths.
type Tree map[string]Node

// Dump reads the whole tree through a client, after a sync. Nothing may be writing meanwhile.
func Dump(t testing.TB, client *Client) Tree {
	t.Helper()
	_, err := client.Sync("/")
	Check(t, err)
	tree := Tree{}
	const requestsInFlight = 64
	for queue := []string{"/"}; len(queue) > 0; {
		paths := queue[:min(len(queue), requestsInFlight)]
		queue = queue[len(paths):]
		nodes, children, errs := make([]Node, len(paths)), make([][]string, len(paths)), make([]error, len(paths))
		var readers sync.WaitGroup
		for i, nodePath := range paths {
			readers.Go(func() { nodes[i], children[i], errs[i] = readNode(client, nodePath) })
		}
		readers.Wait()
		Check(t, errors.Join(errs...))
		for i, nodePath := range paths {
			tree[nodePath] = nodes[i]
			for _, name := range children[i] {
				queue = append(queue, path.Join(nodePath, name))
			}
		}
	}
	return tree
}

func readNode(client *Client, nodePath string) (Node, []string, error) {
	data, stat, dataErr := client.Get(nodePath)
	acl, _, aclErr := client.GetACL(nodePath)
	children, _, childrenErr := client.Children(nodePath)
	if err := errors.Join(dataErr, aclErr, childrenErr); err != nil {
		return Node{}, nil, fmt.Errorf("%s: %w", nodePath, err)
	}
	if nodePath == "/zookeeper/config" {
		stat.Mtime = 0 // Each member writes this node itself when it starts, by its own clock.
		// Java members list the servers in the order of a hash table, each of its own size.
		data = []byte(strings.Join(slices.Sorted(strings.SplitSeq(string(data), "\n")), "\n"))
	}
	return Node{string(data), *stat, fmt.Sprint(acl)}, children, nil
}

// Diff describes the first nodes in which two trees differ. It is empty if they are equal.
func (tree Tree) Diff(other Tree) string {
	const shownNodes = 10
	both := maps.Clone(tree)
	maps.Copy(both, other)
	var lines []string
	for _, nodePath := range slices.Sorted(maps.Keys(both)) {
		if left, right := tree.describe(nodePath), other.describe(nodePath); left != right {
			lines = append(lines, fmt.Sprintf("%s:\n  %s\n  %s", nodePath, left, right))
		}
	}
	return strings.Join(lines[:min(len(lines), shownNodes)], "\n")
}

func (tree Tree) describe(nodePath string) string {
	node, found := tree[nodePath]
	if !found {
		return "absent"
	}
	return fmt.Sprintf("%q %+v %s", node.Data, node.Stat, node.ACL)
}

// DumpMember dumps a member's tree in a session of its own.
func DumpMember(t testing.TB, m *Member) Tree {
	t.Helper()
	// A lost connection can leave this session behind, and a Java member is not let in until it has expired.
	const sessionTimeout = Patience / 3
	client := Connect(t, sessionTimeout, m)
	defer client.Close()
	return Dump(t, client)
}

// EqualTrees dumps the tree of each member, requires that all are equal and returns the first.
func EqualTrees(t testing.TB, members ...*Member) Tree {
	t.Helper()
	var first Tree
	for _, m := range members {
		tree := DumpMember(t, m)
		if first == nil {
			first = tree
		} else if diff := first.Diff(tree); diff != "" {
			t.Fatalf("the trees of %v and %v differ:\n%s", members[0], m, diff)
		}
	}
	return first
}
