package tree

import (
	"maps"
	"slices"

	"github.com/troupe/troupe/internal/wire"
)

// stretch is the positions in the table of owned nodes from one up to another.
type stretch struct{ from, to int }

// ownedBy returns the nodes whose owners are from first through last, as unsigned numbers. last must not be the highest.
func (v *View) ownedBy(first, last Owner) stretch {
	return stretch{v.owned.rank(ownedKey(first, nil)), v.owned.rank(ownedKey(last+1, nil))}
}

// ephemeralStretches returns where the nodes are that end with a session. Each scrape of the metrics needs that, so it visits none
// of the containers and TTL nodes between them, of which there may be millions.
func (v *View) ephemeralStretches() []stretch {
	containers, ttls := v.ownedBy(containerOwner, containerOwner), v.ownedBy(ttlOwner, ttlOwner|maxTTL)
	stretches := []stretch{{0, containers.from}, {containers.to, ttls.from}, {ttls.to, v.owned.entries.Len()}}
	// The ids of some sessions look like TTLs: see sessionOf.
	v.sessions.entries.Ascend(wire.SessionID(ttlOwner), func(id wire.SessionID, _ wire.Millis) bool {
		looksLikeTTL := Owner(id) <= ttlOwner|maxTTL
		if looksLikeTTL {
			stretches = append(stretches, v.ownedBy(Owner(id), Owner(id)))
		}
		return looksLikeTTL
	})
	return stretches
}

// EphemeralCount returns the number of nodes that end with a session.
func (v *View) EphemeralCount() (count int) {
	for _, s := range v.ephemeralStretches() {
		count += s.to - s.from
	}
	return count
}

// EphemeralCounts returns how many nodes each session owns.
func (v *View) EphemeralCounts() map[wire.SessionID]int {
	counts := map[wire.SessionID]int{}
	for _, s := range v.ephemeralStretches() {
		left := s.to - s.from
		if left == 0 {
			continue
		}
		v.owned.entries.Ascend(v.owned.keyAt(s.from), func(key string, _ struct{}) bool {
			counts[wire.SessionID(ownerIn(key))]++
			left--
			return left > 0
		})
	}
	return counts
}

// EndAllSessions closes every session as of the draft's zxid, also one of which a fuzzy snapshot has only nodes.
func (d *Draft) EndAllSessions() {
	sessions := d.EphemeralCounts()
	for id := range d.Sessions() {
		sessions[id] = 0
	}
	for _, id := range slices.Sorted(maps.Keys(sessions)) {
		d.closeSession(wire.TxnHeader{Session: id, Zxid: d.zxid}, nil, nil)
	}
}
