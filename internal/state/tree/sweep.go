package tree

import (
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// Sweep is one pass over the containers and TTL nodes, in search of those that are due to be deleted. It goes in steps, each
// on the newest view, so that millions of them hold up no write. The zero value has ended.
type Sweep struct {
	// next is the ownedKey at which the pass goes on.
	next    string
	beganAt wire.Zxid
}

// SweepStep says what a step looks for, and when it pauses.
type SweepStep struct {
	// A container that never had a child stays unless MaxNeverUsed is above 0.
	Now, MaxNeverUsed   wire.Millis
	MostVisits, MostDue int
}

// BeginSweep returns a pass over the nodes that exist now. It leaves out later ones, or a steady supply of them could keep it
// from ever reaching the rest.
func (v *View) BeginSweep() Sweep { return Sweep{next: ownedKey(containerOwner, nil), beganAt: v.zxid} }

// HasEnded reports whether the pass has visited all its nodes.
func (s *Sweep) HasEnded() bool { return s.next == "" }

// Advance takes a step, and returns the paths of the nodes that it has found due.
func (s *Sweep) Advance(v *View, step SweepStep) (due [][]byte) {
	if s.HasEnded() {
		return nil
	}
	const ttlMarkBytes = 3 // The TTL fills the rest of the owner.
	from, visits := s.next, 0
	s.next = ""
	for _, mark := range []string{ownedKey(containerOwner, nil), ownedKey(ttlOwner, nil)[:ttlMarkBytes]} {
		v.owned.entries.Ascend(max(from, mark), func(key string, _ struct{}) bool {
			if !strings.HasPrefix(key, mark) {
				return false
			}
			if visits == step.MostVisits || len(due) == step.MostDue {
				s.next = key
				return false
			}
			visits++
			if path := []byte(key[ownerBytes:]); s.findsDue(v, path, step) {
				due = append(due, path)
			}
			return true
		})
		if !s.HasEnded() {
			break
		}
	}
	return due
}

func (s *Sweep) findsDue(v *View, path []byte, step SweepStep) bool {
	var n Node
	v.Get(path, &n)
	// A node from one of Java's fuzzy snapshots may have a zxid beyond the view's.
	isNew := s.beganAt < n.Czxid && n.Czxid <= v.zxid
	switch age := step.Now - n.Mtime; {
	case isNew || n.session != 0 || n.Children > 0:
		return false
	case n.IsContainer():
		return n.Cversion > 0 || step.MaxNeverUsed > 0 && age > step.MaxNeverUsed
	default:
		return age > n.TTL()
	}
}
