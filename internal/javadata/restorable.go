package javadata

import (
	"cmp"
	"fmt"

	"github.com/troupe/troupe/internal/wire"
)

// maxRestoredEpoch leaves an ensemble a billion elections above a backup's zxids.
const maxRestoredEpoch = 1 << 30

// MakeRestorable turns the snapshot into the state that a restore leads to, and returns its last zxid.
//
// Its sessions end. A client that kept one would find its locks and watches as they were long ago,
// and would not be told.
func (s Snapshot) MakeRestorable(maxFieldBytes int) (wire.Zxid, error) {
	last := s.Ended
	for n := range s.Tree.Nodes() {
		// Members refuse such a node in a SNAP, so the ensemble could never form again.
		if size := max(len(n.Path), len(n.Data), len(s.Tree.ACL(n.ACL).Raw())); size > maxFieldBytes {
			return 0, fmt.Errorf("node %.200q has %d bytes, and jute.maxbuffer allows %d; raise that on all members first",
				cmp.Or(string(n.Path), "/"), size, maxFieldBytes)
		}
		last = max(last, n.Czxid, n.Mzxid, n.Pzxid)
	}
	if last.Epoch() > maxRestoredEpoch {
		return 0, fmt.Errorf("it has the zxid %v, above which too few are left", last)
	}
	s.Tree.SetZxid(last)
	s.Tree.EndAllSessions()
	s.Tree.RecountQuotas()
	return last, nil
}
