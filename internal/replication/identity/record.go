package identity

import (
	"fmt"

	"github.com/troupe/troupe/internal/wire"
)

// Record is what one member stores about its history, beside the log. The zero value is what is known of a history
// from Java, or from a release that kept no record.
type Record struct {
	Ensemble `msgpack:",inline"`
	// Bound says that the member has served under the id. Until then a leader may give it another.
	Bound bool `msgpack:"bound"`
	// Alone says that this member has been the only voter since the history was last confirmed, so it has all of that
	// history.
	Alone bool `msgpack:"alone"`
	// LeftAlone says that a reconfig has made this member the only voter, so that its history is still the ensemble's.
	LeftAlone bool `msgpack:"leftAlone"`
	// Tentative says that the tree came, in a SNAP or a long DIFF, from a leader that may have failed before a quorum had it.
	Tentative bool `msgpack:"tentative"`
	// Committed says that the history up to the commit point is known to be committed. It is false after an import,
	// since Java's files do not record that.
	Committed bool `msgpack:"committed"`
	// WrongTree says that the tree differs from the leader's, until a snapshot replaces it.
	WrongTree bool `msgpack:"wrongTree"`
	// GraceUntil is the time until which a Java member may go on serving under the silent leader of GraceEpoch.
	GraceEpoch wire.Epoch  `msgpack:"graceEpoch"`
	GraceUntil wire.Millis `msgpack:"graceUntil"`
}

// Standing is what decides whether a member's vote counts in an election.
type Standing struct {
	// Label is zero unless the member is bound to it.
	Label Label
	// Unnamed says that it has transactions, and has never been given an id.
	Unnamed bool
	// Healing says that it may have forgotten what it acknowledged.
	Healing bool
	// Alone says that it has written its history by itself, and so may lead members that are healing.
	Alone bool
	// Blank says that it has no history, and that nobody has declared it new. It may have accepted an epoch.
	Blank    bool
	Accepted wire.Epoch
	// AwaitsHistory says that a blank member must not help to begin a history (db.autocreate=false).
	AwaitsHistory bool
}

// Conflict is the error of a member that refuses to give up its history for another's.
type Conflict struct {
	Ours, Theirs ID
	// Peer is the member that has the other history.
	Peer wire.ServerID
	// Superseded says that troupe recover has replaced our ensemble with theirs.
	Superseded bool
	// Evidence says what shows the difference, where the ids do not.
	Evidence string
}

func (c *Conflict) Error() string {
	text := fmt.Sprintf("this member holds the history of ensemble %v, and member %d that of ensemble %v", c.Ours, c.Peer, c.Theirs)
	switch {
	case c.Superseded:
		return text + ", which troupe recover has made to replace ours"
	case c.Evidence != "":
		return text + ": " + c.Evidence
	}
	return text
}

// Differs reports whether two ids are known, and are not the same.
func (id ID) Differs(other ID) bool { return id != 0 && other != 0 && id != other }

// ExcludesUnnamed reports whether everybody who has any of the ensemble's history also has its id.
func (l Label) ExcludesUnnamed() bool { return l.ID != 0 && !l.Mixed }

// IsYoungerThan reports whether the ensemble was founded after a history that ends at last, in the given epoch.
func (l Label) IsYoungerThan(current wire.Epoch, last wire.Zxid) bool {
	return last > 0 && max(current, last.Epoch()) < l.Founded
}
