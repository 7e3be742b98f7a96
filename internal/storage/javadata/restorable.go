package javadata

import (
	"fmt"
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// maxRestoredEpoch is the highest epoch that a backup may have. It leaves room for a billion more elections.
const maxRestoredEpoch = 1 << 30

// MakeRestorable turns the snapshot into the state that a restore leads to, and returns its last zxid.
//
// It closes all sessions: a client that kept one would not be told that its locks and watches had gone back in
// time.
func (s Snapshot) MakeRestorable(maxFieldBytes int) (wire.Zxid, error) {
	last := s.Ended
	if err := CheckReadable(&s.Tree.View, maxFieldBytes); err != nil {
		return 0, fmt.Errorf("%w; raise that on all members first", err)
	}
	for n := range s.Tree.Nodes() {
		last = max(last, n.Czxid, n.Mzxid, n.Pzxid)
	}
	if last.Epoch() > maxRestoredEpoch {
		return 0, fmt.Errorf("it has the zxid %v, above which too few are left", last)
	}
	s.Tree.SetZxid(last)
	s.Tree.EndAllSessions()
	// Ephemeral nodes are gone by now, so their ACLs do not matter.
	if paths := s.NodesWithoutACL(); len(paths) > 0 {
		return 0, fmt.Errorf("the file lacks the ACL of %s, as happens if one is set while ZooKeeper writes a snapshot; "+
			"take another snapshot, or import this one with its log", NameSome(paths))
	}
	s.Tree.RecountQuotas()
	return last, nil
}

// NameSome lists the first few paths for a message, and counts the others.
func NameSome(paths []string) string {
	const mostNamed = 10
	var named []string
	for _, path := range paths[:min(len(paths), mostNamed)] {
		named = append(named, fmt.Sprintf("%.200q", path))
	}
	text := strings.Join(named, ", ")
	if others := len(paths) - len(named); others > 0 {
		text += fmt.Sprintf(" and %d more", others)
	}
	return text
}
