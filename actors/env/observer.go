package env

import (
	"time"

	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/zab"
)

// Mode is a role's name, as srvr shows it.
type Mode string

// The modes. NoRole is the time between two roles.
const (
	NoRole         Mode = ""
	ModeStandalone Mode = "standalone"
	ModeLeader     Mode = "leader"
	ModeFollower   Mode = "follower"
	ModeObserver   Mode = "observer"
	ModeReadOnly   Mode = "read-only"
)

// Leads reports whether a member in this mode proposes writes.
func (m Mode) Leads() bool { return m == ModeLeader || m == ModeStandalone }

// Observer is told what has happened: the metrics in production, the checker in the simulator. It has
// nothing to do with ZooKeeper's observers. Actors call it from their own goroutines, and never ask it anything.
type Observer interface {
	// Looking says that an election begins, with this history on offer.
	Looking(offer election.Candidacy)
	Elected()
	// HistoryRefused says that another member's history is not of our ensemble.
	HistoryRefused(conflict *identity.Conflict)

	// CatchingUp says how far a catch-up is. It holds until Serving or RoleEnded.
	CatchingUp(progress zab.CatchUp)
	Identified(ensemble identity.Ensemble)
	Serving(mode Mode, service zab.Service)
	Published(commits []zab.Commit)
	// ClientsClosed says that the role closes all client connections, so the next need not continue their view.
	ClientsClosed()
	RoleEnded(mode Mode, cause error)

	// Writing comes as a write is handed to the journal.
	Writing(by Mode, write zab.Write)
	Synced(sync Sync)
	DiskFull(full bool)

	// ConnectionKept says that a client's connection has outlasted a change of role.
	ConnectionKept(resentRequests int)
	// Slowed says that the role has begun to hold back a session's writes.
	Slowed(reason report.Slowdown)
}

// Sync is one fsync of the log.
type Sync struct {
	// Writes is how many are durable now, since the start.
	Writes zab.WriteSeq
	// Transactions is how many this fsync covered.
	Transactions int64
	Took         time.Duration
}
