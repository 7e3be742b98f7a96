// Package election chooses an ensemble's leader by ZooKeeper's FastLeaderElection, in its wire format,
// so troupe and Java members can vote together. Core decides, without I/O or a clock; Port carries
// its notifications.
//
// An election is only a good guess at who has the longest history. Committed transactions stay safe
// because the leader checks that guess with a quorum before it serves. The package is not offered to
// other programs.
package election

import (
	"cmp"
	"fmt"
	"io"

	"github.com/troupe/troupe/internal/wire"
)

// State is what a member is doing about leadership.
type State int32

// The states, numbered as on the wire.
const (
	Looking State = iota
	Following
	Leading
	Observing
)

// Round numbers the attempts to elect. Only votes of one round are counted together.
type Round int64

// Candidacy is how much history a member has.
type Candidacy struct {
	// Epoch is its currentEpoch.
	Epoch wire.Epoch
	// Zxid is the last one that it has logged. With wire.NoZxid a member that has lost its history
	// abstains: it only joins a leader that the others have chosen.
	Zxid wire.Zxid
}

func (c Candidacy) compare(other Candidacy) int {
	return cmp.Or(cmp.Compare(c.Epoch, other.Epoch), cmp.Compare(c.Zxid, other.Zxid))
}

// Vote names a candidate and its history.
type Vote struct {
	Leader wire.ServerID
	Candidacy
}

func (v Vote) beats(other Vote) bool {
	return cmp.Or(v.compare(other.Candidacy), cmp.Compare(v.Leader, other.Leader)) > 0
}

// Notification is the only message of an election: the sender's state and its vote.
type Notification struct {
	State State
	Round Round
	Vote
}

const (
	notificationVersion = 2
	// A notification from before ZooKeeper 3.4 ends after the round.
	bytesWithoutEpoch = 28
	bytesWithEpoch    = 36
	// maxNotificationBytes is Java's limit.
	maxNotificationBytes = 512 << 10
)

// frame encodes n with its length. members is the sender's membership text.
func (n Notification) frame(members string) []byte {
	b, length := wire.Reserve(nil)
	b = wire.AppendInt(b, n.State)
	b = wire.AppendLong(b, n.Leader)
	b = wire.AppendLong(b, n.Zxid)
	b = wire.AppendLong(b, n.Round)
	b = wire.AppendLong(b, n.Epoch)
	b = wire.AppendInt(b, notificationVersion)
	return wire.SetLength(wire.AppendString(b, members), length)
}

// readNotification reads one frame. It skips the sender's membership, which changes nothing in an
// ensemble that is not reconfigured.
func readNotification(r io.Reader) (Notification, error) {
	head, err := readFields(r, 4)
	if err != nil {
		return Notification{}, err
	}
	length := int(head.Int())
	if length > maxNotificationBytes || length < bytesWithEpoch && length != bytesWithoutEpoch {
		return Notification{}, fmt.Errorf("%w: a notification of %d bytes", wire.ErrMalformed, length)
	}
	known := min(length, bytesWithEpoch)
	d, err := readFields(r, known)
	if err != nil {
		return Notification{}, err
	}
	var n Notification
	n.State = State(d.Int())
	n.Leader = wire.ServerID(d.Long())
	n.Zxid = wire.Zxid(d.Long())
	n.Round = Round(d.Long())
	n.Epoch = n.Zxid.Epoch()
	if known == bytesWithEpoch {
		n.Epoch = wire.Epoch(d.Long())
	}
	if n.State < Looking || n.State > Observing {
		return Notification{}, fmt.Errorf("%w: a notification in state %d", wire.ErrMalformed, n.State)
	}
	_, err = io.CopyN(io.Discard, r, int64(length-known))
	return n, err
}

func readFields(r io.Reader, bytes int) (wire.Decoder, error) {
	b := make([]byte, bytes)
	_, err := io.ReadFull(r, b)
	return wire.NewDecoder(b), err
}
