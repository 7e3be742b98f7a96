package wire

import "fmt"

// PacketType is the first field of a packet on the quorum port.
type PacketType int32

// The packets between a leader and its learners.
const (
	PacketRequest           PacketType = 1
	PacketProposal          PacketType = 2
	PacketAck               PacketType = 3
	PacketCommit            PacketType = 4
	PacketPing              PacketType = 5
	PacketRevalidate        PacketType = 6
	PacketSync              PacketType = 7
	PacketInform            PacketType = 8
	PacketCommitAndActivate PacketType = 9
	PacketNewLeader         PacketType = 10
	PacketFollowerInfo      PacketType = 11
	PacketUpToDate          PacketType = 12
	PacketDiff              PacketType = 13
	PacketTrunc             PacketType = 14
	PacketSnap              PacketType = 15
	PacketObserverInfo      PacketType = 16
	PacketLeaderInfo        PacketType = 17
	PacketAckEpoch          PacketType = 18
	PacketInformAndActivate PacketType = 19
)

// The packets that only troupe members send each other, far from the numbers that Java may yet use.
const (
	// PacketHandOver has a member's id. From a follower it asks for a hand-over, and from the leader it announces one.
	PacketHandOver PacketType = 0x7401
	// PacketDecline has the reason why a hand-over does not take place.
	PacketDecline PacketType = 0x7402
	// PacketKeepAlive says that the leader is alive, but busy with one long request.
	PacketKeepAlive PacketType = 0x7403
	// PacketEnsemble has the ensemble's identity. It comes ahead of a catch-up, and after each change.
	PacketEnsemble PacketType = 0x7404
	// PacketObservers tells the leader which observers an observer master serves.
	PacketObservers PacketType = 0x7405
	// PacketSlow has the watches whose watchers are behind on some member: for each a path, and whether it is recursive.
	PacketSlow PacketType = 0x7406
	// PacketReason says why a reconfig is refused, ahead of its transaction: a session, a cxid and a text.
	PacketReason PacketType = 0x7407
	// PacketProgress says that the sender is at work, though it cannot answer yet. From a learner it has the last zxid
	// that has arrived. From a leader it may have the length of the log that is left to send.
	PacketProgress PacketType = 0x7410
	// PacketClientRules has some of the operator's limits and bans, as package clientrules encodes them.
	PacketClientRules PacketType = 0x7430
	// PacketQuestion asks about a member's clients, and PacketAnswer goes back by the same links. Release 28b0bd9 knows neither.
	PacketQuestion PacketType = 0x7420
	PacketAnswer   PacketType = 0x7421
)

func (t PacketType) String() string {
	names := map[PacketType]string{
		PacketRequest: "REQUEST", PacketProposal: "PROPOSAL", PacketAck: "ACK", PacketCommit: "COMMIT", PacketPing: "PING",
		PacketRevalidate: "REVALIDATE", PacketSync: "SYNC", PacketNewLeader: "NEWLEADER", PacketFollowerInfo: "FOLLOWERINFO",
		PacketUpToDate: "UPTODATE", PacketDiff: "DIFF", PacketTrunc: "TRUNC", PacketSnap: "SNAP",
		PacketLeaderInfo: "LEADERINFO", PacketAckEpoch: "ACKEPOCH", PacketInform: "INFORM", PacketObserverInfo: "OBSERVERINFO",
		PacketCommitAndActivate: "COMMITANDACTIVATE", PacketInformAndActivate: "INFORMANDACTIVATE",
		PacketHandOver: "HANDOVER", PacketDecline: "DECLINE", PacketKeepAlive: "ATWORK", PacketEnsemble: "ENSEMBLE", PacketObservers: "OBSERVERS",
		PacketSlow: "SLOW", PacketReason: "REASON", PacketProgress: "PROGRESS", PacketClientRules: "CLIENTRULES", PacketQuestion: "QUESTION", PacketAnswer: "ANSWER",
	}
	if names[t] == "" {
		return fmt.Sprintf("packet type %d", int32(t))
	}
	return names[t]
}

// Packet is one message on the quorum port. Nil fields are null.
type Packet struct {
	Type   PacketType
	Zxid   Zxid
	Data   []byte
	Caller RawIdentities
}

// PacketLengthAt is where a packet has the length of its data, behind its type and its zxid.
const PacketLengthAt = 12

// Append appends p.
func (p Packet) Append(b []byte) []byte {
	return AppendPacketTail(AppendBuffer(AppendLong(AppendInt(b, p.Type), p.Zxid), p.Data), p.Caller)
}

// AppendPacketHead appends what comes ahead of a packet's data, for a caller that has the data in pieces or would not copy it.
func AppendPacketHead(b []byte, kind PacketType, z Zxid, dataBytes int) []byte {
	return AppendInt(AppendLong(AppendInt(b, kind), z), dataBytes)
}

// AppendPacketTail appends what follows a packet's data.
func AppendPacketTail(b []byte, caller RawIdentities) []byte {
	if caller == nil {
		return AppendInt(b, -1)
	}
	return append(b, caller...)
}

// Packet reads one packet into p.
func (d *Decoder) Packet(p *Packet) {
	p.Type = PacketType(d.Int())
	p.Zxid = Zxid(d.Long())
	p.Data = d.Buffer()
	p.Caller = nil
	start := d.at
	if count := d.Count(8); count >= 0 {
		for range 2 * count {
			d.Buffer()
		}
		p.Caller = RawIdentities(d.record[start:d.at])
	}
}
