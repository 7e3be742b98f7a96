package env

import (
	"crypto/rand"
	"time"

	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// Settings is a member's configuration, and what follows from it.
type Settings struct {
	// Config is that of the start. Member.InEffect has what a reload can change.
	Config configs.Config
	Zab    zab.Settings
	// TickPeriod is how often actors look at their deadlines. It is much shorter than tickTime.
	TickPeriod time.Duration
	Limits     Limits
}

// Limits bounds the work that a member takes on. Mailboxes have no bound of their own.
type Limits struct {
	// MemoryBytes is the budget for all that clients make the member hold: requests, replies, events and old views.
	MemoryBytes int
	// LightBytes is what each connection may hold on top of that. One that holds no more is never closed for it.
	LightBytes int

	// A connection with this much unanswered is not read from.
	SessionRequests, SessionBytes int
	// MemberBytes bounds what all connections have unanswered. It is shared out among the loops.
	MemberBytes int
	// ModestBytes is how much a connection may have unanswered and still use a reserve of another MemberBytes.
	// A longer request must reserve its memory before it is read.
	ModestBytes int
	// SmallRequestBytes is what an idle connection may always send, so that pings and reads go on.
	SmallRequestBytes int
	// WindowBytes is how much of the unanswered writes the role passes on at once. The rest wait in fair shares.
	WindowBytes int

	// Output bounds a connection's output while memory is plentiful, and ShortOutput while it is short.
	Output, ShortOutput OutputLimits
	// SliceBytes is how much output a loop encodes before it serves its sockets again. QuantumBytes is how much of
	// that one connection gets at a time.
	SliceBytes, QuantumBytes int
	// SliceWatches is how many changes or watches a registry goes through in one slice.
	SliceWatches int

	// A watcher with BehindBytes of unread events is behind. If most watchers of a path are, and they are at
	// least a loop's share of CrowdSize, the writes to that path are slowed to SlowedWritesPerSecond.
	BehindBytes, CrowdSize, SlowedWritesPerSecond int

	// LinkQueueBytes may wait for one other member before we give up on it.
	LinkQueueBytes int64
	// LinkBufferBytes is the most that is written to a link at once.
	LinkBufferBytes int
	// LinkWindow is how many reads from one link may wait for the role.
	LinkWindow int
	// LogPieceBytes is how much of the log is read at a time for a member that catches up.
	LogPieceBytes int
}

// OutputLimits bounds the output that a client has not read.
type OutputLimits struct {
	// UnsentBytes is the amount at which no more is added.
	UnsentBytes int
	// ReplyBytes is the longest reply that is encoded in one piece.
	ReplyBytes int
}

// NewSettings takes a valid config.
func NewSettings(config configs.Config) Settings {
	return Settings{Config: config, Zab: zabSettingsFor(config), TickPeriod: tickPeriodFor(config), Limits: limitsFor(config)}
}

func limitsFor(config configs.Config) Limits {
	return Limits{
		MemoryBytes: config.ClientBudgetBytes(),
		// One read from the socket, and the output that a connection gets while memory is short.
		LightBytes: 128 << 10,
		// Enough for one client to fill the leader's batches by itself.
		SessionRequests:   2048,
		SessionBytes:      4 << 20,
		MemberBytes:       min(16<<20, config.ClientBudgetBytes()/8),
		ModestBytes:       64 << 10,
		SmallRequestBytes: 1 << 10,
		// One full batch on the disks and two behind it, with room for small writes beside them. A lone write waits for no more.
		WindowBytes: 3<<20 + 256<<10,
		// Enough to fill a socket in one write, and for a node of the usual greatest size.
		Output:      OutputLimits{UnsentBytes: 256 << 10, ReplyBytes: 1 << 20},
		ShortOutput: OutputLimits{UnsentBytes: 16 << 10, ReplyBytes: 16 << 10},
		// Each slice takes a few milliseconds.
		SliceBytes:   1 << 20,
		QuantumBytes: 32 << 10,
		SliceWatches: 8192,
		// Some 2,000 events, besides those that the kernel holds.
		BehindBytes:           256 << 10,
		CrowdSize:             16,
		SlowedWritesPerSecond: 100,
		// The writes of several seconds at full load. A member that is further behind rejoins, and is fed from the log.
		// It must also hold several of the longest transactions, or one of them would end every link.
		LinkQueueBytes:  max(256<<20, 8*int64(config.MaxFieldBytes())),
		LinkBufferBytes: 256 << 10,
		// A read has up to about 256 KB, or one large packet.
		LinkWindow:    16,
		LogPieceBytes: 1 << 20,
	}
}

// MaxIdentityBytes bounds the identities of one connection, since they go along with each of its
// writes. It is room for a thousand digest users.
const MaxIdentityBytes = 64 << 10

// RecentBytes is how much committed history a member keeps in memory. A follower that is further
// behind is fed from the log on disk. 4 MiB covers the batches that are open at a change of leader.
func RecentBytes(config configs.Config) int {
	if len(config.Members) == 0 {
		return 0
	}
	return 4 << 20
}

// tickPeriodFor is fine enough for the shortest deadline that a member keeps.
func tickPeriodFor(config configs.Config) time.Duration {
	leastSession, _ := config.SessionTimeouts()
	period := min(100*time.Millisecond, config.TickTime/8, leastSession/16)
	if config.LeaderTimeout > 0 {
		period = min(period, config.LeaderTimeout/8)
	}
	return max(period, time.Millisecond/8)
}

// overlapAfter is longer than a batch takes to commit in a busy data centre. There, a second batch beside it
// would hold only a few requests, and cost every member an fsync. Between regions it saves up to a round trip.
const overlapAfter = 20 * time.Millisecond

// catchUpBytes is some 100,000 small writes. A member that has missed no more keeps its clients.
const catchUpBytes = 16 << 20

func zabSettingsFor(config configs.Config) zab.Settings {
	// INFORMANDACTIVATE has a member's id in the same field as its transaction.
	const serverIDBytes = 8
	_, longestSession := config.SessionTimeouts()
	s := zab.Settings{
		Self: config.ID, Members: config.Membership(), Standalone: len(config.Members) == 0,
		ReconfigEnabled: config.ReconfigEnabled, LeastVoters: 1, ObserverMasters: config.ObserverMasterPort != 0, MultiAddress: config.MultiAddress,
		Tick:      config.TickTime,
		InitLimit: time.Duration(config.InitLimit) * config.TickTime, SyncLimit: time.Duration(config.SyncLimit) * config.TickTime,
		LeaderTimeout: config.LeaderTimeout, MaxSessionTimeout: wire.Millis(longestSession.Milliseconds()),
		JavaDialect: config.JavaDialect(), Java34TxnBytes: config.Java34FieldBytes(),
		Rules: tree.Rules{
			SkipACL: config.SkipACL, ExtendedTypes: config.ExtendedTypes, EnforceQuota: config.EnforceQuota,
			Providers:   config.Providers(),
			MaxTxnBytes: config.MaxFieldBytes() - serverIDBytes,
		},
		LocalSessions: config.LocalSessions, UpgradeLocalSessions: config.LocalSessionsUpgrading,
		AwaitsHistory: config.AwaitsHistory, Random: rand.Reader,
		RecentBytes: RecentBytes(config), CatchUpBytes: catchUpBytes, OverlapAfter: overlapAfter,
		Reaping: zab.Reaping{
			Interval: config.ContainerCheckInterval, MaxNeverUsed: config.ContainerMaxNeverUsed, MaxPerMinute: config.ContainerMaxPerMinute,
		},
	}
	if config.StandaloneEnabled {
		s.LeastVoters = 2 // With one, the member would come back from a restart as a standalone server.
	}
	if s.Standalone {
		s.Self = 1 // The session ids of a standalone Java server start with 1.
		s.Members = membership.Known{Active: membership.Config{Members: membership.Ensemble{{ID: 1}}}}
	}
	return s
}
