// Package zab replicates the tree by Zab's three phases: discovery, synchronisation (here: catch-up) and broadcast. It
// speaks ZooKeeper's quorum protocol, so Java members can take part.
//
// Leader and Follower are cores: they do no I/O, start no goroutine and read no clock. They are told of packets,
// requests, finished writes and the time, and hand the work that follows to a Host. One role at a time works on the
// member's Replica.
//
// A transaction is appended once it is in the history, synced once the journal has made it durable, committed once a
// quorum has synced it, and applied once it is in the view.
//
// A write goes from Follower.Submit (forwarding.go) to Leader.propose (propose.go), which adds it to a batch.
// Leader.Flush (broadcast.go) sends and logs the batch, and Leader.commit commits it once a quorum has sent its ACKs.
// Each member then gives it to Host.Publish as a Commit (commit_builder.go), with the result for the client that asked
// (inflight.go).
//
// The package is not offered to other programs.
package zab

import (
	"errors"
	"io"
	"time"

	"github.com/troupe/troupe/internal/replication/clientrules"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// Settings is the part of the configuration that the cores need.
type Settings struct {
	Self wire.ServerID
	// Members is the membership at start.
	Members         membership.Known
	ReconfigEnabled bool
	// ObserverMasters says that followers may feed observers.
	ObserverMasters bool
	// MultiAddress lets a reconfig give a member several addresses.
	MultiAddress bool
	// LeastVoters is the fewest voters that a reconfig may leave.
	LeastVoters int
	// Standalone keeps the epoch across restarts and /zookeeper/config empty, as Java does.
	Standalone                 bool
	Tick, InitLimit, SyncLimit time.Duration
	MaxSessionTimeout          wire.Millis
	// LeaderTimeout is the silence after which a follower suspects its leader. With 0 it never does.
	LeaderTimeout                       time.Duration
	Rules                               tree.Rules
	LocalSessions, UpgradeLocalSessions bool
	// JavaDialect is what a learner that runs ZooKeeper 3.5 or later is sent.
	JavaDialect wire.Dialect
	// Java34TxnBytes is the longest transaction that ZooKeeper 3.4 can read.
	Java34TxnBytes int
	// OverlapAfter is how slow batches to a near quorum must be before a second one is proposed while the first is open.
	OverlapAfter time.Duration
	// RecentBytes is how much committed history is kept in memory. Longer DIFFs come from the log on disk.
	RecentBytes int
	// CatchUpBytes is how much of a catch-up a learner holds in memory: unapplied, unsynced, or as an old tree beside a
	// snapshot.
	CatchUpBytes int
	Reaping      Reaping
	// AwaitsHistory keeps a member with no data from helping to start a new ensemble, unless the operator has declared
	// it new (db.autocreate=false).
	AwaitsHistory bool
	// Random is where the ensemble's id and secret come from.
	Random io.Reader
	// LastCounter lets a test run out of zxids. 0 means wire.LastCounter.
	LastCounter uint32
}

// Reaping says how containers and TTL nodes are cleared away.
type Reaping struct {
	Interval, MaxNeverUsed time.Duration
	MaxPerMinute           int
}

// Now is a reading of both clocks.
type Now struct {
	// Elapsed is monotonic, and decides timeouts.
	Elapsed time.Duration
	// Wall goes into transactions.
	Wall wire.Millis
}

// LinkID names one connection to another member.
type LinkID int

// LeaderLink is the connection that a follower has dialled. The host numbers accepted ones above it.
const LeaderLink LinkID = 1

// noLink stands for this member itself where a link is expected.
const noLink LinkID = 0

// Host carries out a core's work, in the order given. No method may call back into the core.
type Host interface {
	Send(LinkID, Message)
	// Drop closes a link. The core ignores whatever still arrives on it.
	Drop(LinkID, error)
	// Write hands w to the journal. The host calls Durable once it is on disk.
	Write(w Write)
	// OpenLog keeps the log above a zxid for a link, until CloseLog, another OpenLog or the end of the link. ReadLog asks
	// for its next piece up to a synced zxid, and the host answers with LogRead.
	OpenLog(link LinkID, after wire.Zxid)
	ReadLog(link LinkID, through wire.Zxid)
	CloseLog(LinkID)
	// CatchingUp says at each Tick of a catch-up how far that is.
	CatchingUp(CatchUp)
	// HasDamagedFiles reports whether a repair is due, so that memory may have the only whole copy of the tree.
	HasDamagedFiles() bool
	// TreeReleased says that the replica has let go of its view. If it has no other when the role ends, the host must
	// load that one again: see Replica.Released.
	TreeReleased()
	// Serve starts serving clients, including the connections kept from the last role.
	Serve(Service)
	// Identify gives the ensemble's identity, which decides the session passwords and what the member ports require. It
	// is called before Serve, and after each change.
	Identify(identity.Ensemble)
	// Publish makes commits visible to clients. It may be called before Serve, with the commits that the kept
	// connections have missed.
	Publish([]Commit)
	// CloseClients closes every client's connection.
	CloseClients()
	// Confirm says that a renewal has reached a leader, and that a quorum still followed that leader afterwards.
	Confirm(lease.RenewalAck)
	// Suspect is called with true at each Tick while the leader is silent, and once with false when it is heard again.
	Suspect(bool)
	// Decline says why a leadership transfer that this member asked for does not take place.
	Decline(error)
	// Slow passes on another member's SlowOthers.
	Slow(now Now, paths []SlowedPath)
	// Asked has a question for this member, in order with Publish. The host answers with Replicator.Reply.
	Asked(Question)
	// Answered has one member's answer to Replicator.Ask.
	Answered(Answer)
	// RulesChanged says that another member has changed Replica.ClientRules.
	RulesChanged(now Now, change clientrules.Change)
	// Reconfigure says that the membership has changed.
	Reconfigure(membership.Known)
	// Note and Warn write to the operator's log.
	Note(string)
	Warn(error)
	// End says that the role is over. The host makes no more calls, and starts the next role only
	// when every write is durable. Until that one serves, it keeps its clients but takes no requests.
	End(error)
}

// Replicator is a Role that has links and a journal: a Leader or a Follower.
type Replicator interface {
	Role
	// Accept takes a connection from a learner.
	Accept(now Now, link LinkID)
	// Receive takes over whole packets from a link. It may keep their bytes, and change them.
	// They must be as wire.PacketReader.Burst returns them.
	Receive(now Now, from LinkID, packets []byte)
	LinkLost(now Now, link LinkID, cause error)
	// Durable says how many of the replica's writes are on disk.
	Durable(now Now, writes WriteSeq)
	// Storing says how much of an Install has been written.
	Storing(now Now, writtenBytes int64)
	// LogRead answers Host.ReadLog.
	LogRead(now Now, link LinkID, piece LogPiece, err error)
	// Written says that a link's socket has taken all that was sent before a Marker.
	Written(now Now, link LinkID)
	// Flowed comes before Tick, for each link that has moved.
	Flowed(now Now, link LinkID, flow Flow)
	// HandOver asks for a leadership transfer to a member, or to Anyone. The role then ends with a LeadershipTransfer,
	// or calls Decline.
	HandOver(now Now, to wire.ServerID)
	// SlowOthers asks all other troupe members to slow the writes to these paths for a moment.
	SlowOthers(paths []SlowedPath)
	// SpreadRules tells the other members of a change that the host has made to Replica.ClientRules.
	SpreadRules(entries []clientrules.Entry)
	// Ask puts a question to the members that can be reached, this one included. The role must be serving.
	Ask(now Now, q Question)
	// Reply sends this member's answer to Host.Asked.
	Reply(now Now, a Answer)
}

// Role is what all cores have in common.
type Role interface {
	Submit(now Now, requests []Request)
	// Touch renews sessions whose clients have been heard from.
	Touch(now Now, renewal lease.Renewal)
	// Tick must be called several times in each tickTime.
	Tick(now Now)
	// Flush must be called when the host has no more input waiting. It sends what has built up.
	Flush(now Now)
}

// ErrNeedSnapshot ends a follower that should dial the same leader again at once, with no election.
var ErrNeedSnapshot = errors.New("asking the leader for a snapshot")

// ConnID names a client connection of this member.
type ConnID uint64

// NoConn marks a request whose result no client waits for.
const NoConn ConnID = 0

// OpResume is the request that a connection makes to take over an existing session.
// Its body is the timeout, like that of a createSession.
const OpResume wire.Op = -100

// Request is something that a local client needs the leader for. Its bytes must not change, and a body of
// wire.LargeBytes must have an array to itself.
type Request struct {
	Conn    ConnID
	Session wire.SessionID
	Op      wire.Op
	// CutBefore asks that a Commit end just before this write, because earlier reads of the session are still waiting
	// and must not see it.
	CutBefore bool
	Body      []byte
	Caller    wire.RawIdentities
	// NodesToRemove is the sum of the limits of its recursive deletes, by which the host weighs it.
	NodesToRemove int64
	// closesLocal is the timeout of the local session whose close this sync replaces, or 0.
	closesLocal wire.Millis
	// refusal is the error of the request that this dummy write replaces, or OK.
	refusal wire.Code
}

// Lost is the code of a request whose fate is unknown. The connection must be closed.
const Lost wire.Code = -4

// Result answers a Request. The results of one connection come in the order of its requests.
type Result struct {
	Conn ConnID
	Zxid wire.Zxid
	Code wire.Code
	Body []byte
	// Waits is for the host to fill in.
	Waits *Waits
}

// Commit is one committed view, with all that happened since the one before.
type Commit struct {
	View    *tree.View
	Changes []tree.Change
	Results []Result
	// Closed are the sessions that have ended. Moved are those whose clients have left this leader for a learner.
	Closed, Moved []wire.SessionID
	// Elsewhere are sessions whose clients have been seen on another connection. If such a session still has a
	// connection here after Results, that must be closed when the role ends: the next leader would not know to refuse
	// its writes.
	Elsewhere []wire.SessionID
}
