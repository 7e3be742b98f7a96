package role

import (
	"maps"
	"slices"

	"github.com/troupe/troupe/internal/replication/zab"
)

// written says that a peer has come to a zab.Marker.
type written struct{ link zab.LinkID }

// Write counts what the socket takes.
func (l *peerLink) Write(b []byte) (int, error) {
	n, err := l.link.Write(b)
	l.sentBytes.Add(int64(n))
	return n, err
}

// reportFlows tells the core which links have moved since the last tick.
func (r *role) reportFlows(now zab.Now) {
	for _, id := range slices.Sorted(maps.Keys(r.peers)) {
		peer := r.peers[id]
		flow := zab.Flow{SentBytes: peer.sentBytes.Swap(0), PartialBytes: peer.partialBytes.Swap(0)}
		if flow != (zab.Flow{}) {
			r.replicator.Flowed(now, id, flow)
		}
	}
}
