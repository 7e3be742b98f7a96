package zab

import (
	"bufio"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/storage/javadata"
	"github.com/troupe/troupe/internal/wire"
)

// Message is one or more packets for a link. It is immutable, so that the link's own goroutine can encode it. One
// message may stand for many packets, since Java wants a PROPOSAL, an ACK and a COMMIT for each zxid.
type Message interface {
	// Encode may leave an error in w, which keeps it for Flush.
	Encode(w *bufio.Writer) error
	// Size is the memory that the message holds on to while it waits.
	Size() int
}

const messageOverheadBytes = 64

// IsBrief reports whether a message is quick to encode, and takes at most a few kilobytes.
func IsBrief(message Message) bool {
	const mostBytes, mostZxids = 8 << 10, 400
	switch m := message.(type) {
	case zxidRange:
		return m.last-m.after <= mostZxids
	case packets, proposals, informs:
		return m.Size() <= mostBytes
	}
	return false
}

// packets is a message that is encoded already.
type packets []byte

func packet(kind wire.PacketType, z wire.Zxid, data []byte) packets {
	return wire.Packet{Type: kind, Zxid: z, Data: data}.Append(nil)
}

func (m packets) Size() int { return messageOverheadBytes + len(m) }

func (m packets) Encode(w *bufio.Writer) error {
	_, err := w.Write(m)
	return err
}

// put writes a packet. One that w's own buffer has no room for is written in parts, and not first copied to a new one.
func put(w *bufio.Writer, kind wire.PacketType, z wire.Zxid, data []byte) {
	if len(data) <= w.Available() {
		_, _ = w.Write(wire.Packet{Type: kind, Zxid: z, Data: data}.Append(w.AvailableBuffer()))
		return
	}
	_, _ = w.Write(wire.AppendPacketHead(w.AvailableBuffer(), kind, z, len(data)))
	_, _ = w.Write(data)
	_, _ = w.Write(wire.AppendPacketTail(w.AvailableBuffer(), nil))
}

// KeepAlive tells a troupe learner that its leader is busy, not silent. The core sends it once, to enable it on a link.
// The host then repeats it while a single call into the core takes long, for up to syncLimit.
type KeepAlive struct{}

// Size implements Message.
func (KeepAlive) Size() int { return 0 }

// Encode implements Message.
func (KeepAlive) Encode(w *bufio.Writer) error {
	put(w, wire.PacketKeepAlive, wire.NoZxid, nil)
	return nil
}

// zxidRange is an ACK or a COMMIT for each zxid above after, through last. All are in last's epoch.
type zxidRange struct {
	kind        wire.PacketType
	after, last wire.Zxid
}

// rangeFor returns the ACKs or COMMITs of these zxids for a member. To one of our release the last stands for all.
func rangeFor(to introFlags, kind wire.PacketType, after, last wire.Zxid) zxidRange {
	if to.isCurrentRelease() {
		after = last - 1
	}
	return zxidRange{kind, after, last}
}

func (m zxidRange) Size() int { return messageOverheadBytes }

func (m zxidRange) Encode(w *bufio.Writer) error {
	for z := max(m.after, m.last.Epoch().Start()) + 1; z <= m.last; z++ {
		put(w, m.kind, z, nil)
	}
	return nil
}

// proposals is a PROPOSAL for each transaction, followed by its COMMIT if this is a catch-up.
type proposals struct {
	batch     wire.Batch
	committed bool
	dialect   wire.Dialect
}

func (m proposals) Size() int { return messageOverheadBytes + len(m.batch.Bytes) }

func (m proposals) Encode(w *bufio.Writer) error {
	for txn := range m.batch.All() {
		put(w, wire.PacketProposal, txn.Zxid(), m.dialect.Translate(txn))
		if m.committed {
			put(w, wire.PacketCommit, txn.Zxid(), nil)
		}
	}
	return nil
}

// informs is an INFORM for each transaction. With a designated leader it holds one reconfig.
type informs struct {
	batch      wire.Batch
	designated *wire.ServerID
	dialect    wire.Dialect
}

func (m informs) Size() int { return messageOverheadBytes + len(m.batch.Bytes) }

func (m informs) Encode(w *bufio.Writer) error {
	for txn := range m.batch.All() {
		if m.designated == nil {
			put(w, wire.PacketInform, txn.Zxid(), m.dialect.Translate(txn))
		} else {
			put(w, wire.PacketInformAndActivate, txn.Zxid(), append(wire.AppendLong(nil, *m.designated), txn...))
		}
	}
	return nil
}

// missed is committed transactions as the broadcast has sent them, under the same leader throughout.
type missed struct {
	batch      wire.Batch
	toObserver bool
	leader     wire.ServerID
	dialect    wire.Dialect
}

func (m missed) Size() int { return messageOverheadBytes + len(m.batch.Bytes) }

func (m missed) Encode(w *bufio.Writer) error {
	for txn := range m.batch.All() {
		txn = m.dialect.Translate(txn)
		switch isReconfig := txn.Op() == wire.OpReconfig; {
		case m.toObserver && isReconfig:
			put(w, wire.PacketInformAndActivate, txn.Zxid(), append(wire.AppendLong(nil, m.leader), txn...))
		case m.toObserver:
			put(w, wire.PacketInform, txn.Zxid(), txn)
		case isReconfig:
			put(w, wire.PacketProposal, txn.Zxid(), txn)
			put(w, wire.PacketCommitAndActivate, txn.Zxid(), wire.AppendLong(nil, m.leader))
		default:
			put(w, wire.PacketProposal, txn.Zxid(), txn)
			put(w, wire.PacketCommit, txn.Zxid(), nil)
		}
	}
	return nil
}

// Marker sends nothing. The host calls Replicator.Written when the link has come to it.
type Marker struct{}

// Size implements Message.
func (Marker) Size() int { return 0 }

// Encode implements Message.
func (Marker) Encode(*bufio.Writer) error { return nil }

type snap struct {
	view     *tree.View
	position wire.Zxid
	// tellsSize puts the snapshot's size into the packet, for a learner that shows its progress.
	tellsSize bool
	dialect   wire.Dialect
}

func snapBytes(v *tree.View) int64 { return javadata.SnapBytes(v) }

func (m snap) Size() int { return messageOverheadBytes }

func (m snap) Encode(w *bufio.Writer) error {
	var size []byte
	if m.tellsSize {
		size = wire.AppendLong(nil, snapBytes(m.view))
	}
	put(w, wire.PacketSnap, m.position, size)
	return javadata.WriteSnap(w, m.view, m.dialect)
}

const protocolVersion = 0x10000

// introFlags are the flags in the identity.Suffix of FOLLOWERINFO, OBSERVERINFO and LEADERINFO.
type introFlags int32

const (
	// logsResumes says that the leader behind this link logs each move of a client.
	logsResumes introFlags = 1 << iota
	// feedsNobody says that a learner is no observer master, so all clients behind its link are its own.
	feedsNobody
	// knowsIdentity says that the sender keeps an identity.Record. Its label and its last zxid follow the flags.
	knowsIdentity
	// isHealing says that a learner may have forgotten what it acknowledged. isLastResort says that it takes part in
	// discovery all the same, because every voter is present.
	isHealing
	isLastResort
	// reportsProgress says that the sender knows the packet PROGRESS.
	reportsProgress
	// isEstablished says that the leader behind this link has a quorum, so that all its COMMITs are final.
	isEstablished
	// readsSecurePorts says that the sender can read a server line with a secure client port.
	readsSecurePorts
)

// isCurrentRelease is false for Java and for release 28b0bd9. They know no QUESTION, no client rules and none of Keeper's
// writes, and are sent an ACK or a COMMIT for each zxid.
func (flags introFlags) isCurrentRelease() bool { return flags&knowsIdentity != 0 }

// introduction is what a troupe member adds to its first packet on a link.
type introduction struct {
	flags introFlags
	claim historyClaim
}

func (i introduction) append(b []byte) []byte {
	position := wire.AppendLong(nil, i.claim.position)
	return identity.Suffix[introFlags]{Flags: i.flags | knowsIdentity | reportsProgress | readsSecurePorts, Label: i.claim.label, Extra: position}.Append(b)
}

// readIntroduction returns the zero value for a Java member.
func readIntroduction(b []byte) (i introduction, isTroupe bool) {
	suffix, isTroupe := identity.ParseSuffix[introFlags](b)
	extra := wire.NewDecoder(suffix.Extra)
	return introduction{suffix.Flags, historyClaim{suffix.Label, wire.Zxid(extra.Long())}}, isTroupe
}
