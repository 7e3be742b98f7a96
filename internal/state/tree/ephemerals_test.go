package tree

import (
	"maps"
	"testing"

	"github.com/troupe/troupe/internal/wire"
)

func TestCountingEphemeralsVisitsNoTTLNode(t *testing.T) {
	d := Blank()
	owned := d.owned.edit(d.gen)
	want := map[wire.SessionID]int{}
	for _, owner := range []Owner{1, 127 << 56, containerOwner + 1, ttlOwner - 1, ttlOwner | 7, ttlOwner + maxTTL + 1, -1} {
		d.OpenSession(wire.SessionID(owner), 1000)
		owned.Set(ownedKey(owner, []byte("/a")), struct{}{})
		owned.Set(ownedKey(owner, []byte("/b")), struct{}{})
		want[wire.SessionID(owner)] = 2
	}
	for _, mark := range []Owner{containerOwner, ttlOwner | 1, ttlOwner | 8, ttlOwner | maxTTL} {
		owned.Set(ownedKey(mark, []byte("/c")), struct{}{})
	}
	// This key is among the TTL nodes, and too short for an owner. A visit panics.
	owned.Set(ownedKey(ttlOwner|1<<32, nil)[:4], struct{}{})
	if count, counts := d.EphemeralCount(), d.EphemeralCounts(); count != 2*len(want) || !maps.Equal(counts, want) {
		t.Errorf("%d ephemerals, by session %v, want %v", count, counts, want)
	}
}
