// Package msg has the messages that pass between the elector, the roles, the journal and the event
// loops, and the directory in which they find each other. A message is data, and belongs to its
// receiver once it is sent. The package is not offered to other programs.
package msg

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/wire"
)

// Directory has the addresses of a member's lasting actors. It is complete before any of them runs.
type Directory struct {
	Elector, Journal env.Ref
	Loops            []env.Address
	Commits          CommitQueue
	Log              LogSource
	Rules            RuleEnforcer
}

// CommitQueue takes what the role has to say to all event loops, in one order. Only the role may use it.
type CommitQueue interface {
	Publish(commits []zab.Commit, role env.Ref)
	// Announce adds any of the messages in loop.go that a role sends.
	Announce(message any)
}

// LogSource lets a role read the log without the journal. No method waits for the disk.
type LogSource interface {
	OpenLog(after wire.Zxid) *store.LogReader
	Integrity() store.Integrity
}

// Start is the first message to the elector, the journal, a role or a loop.
type Start struct{}

// Tick comes every TickPeriod, to the elector, the role and each loop.
type Tick struct{}

// Done answers a request that has no other result.
type Done struct{ Err error }
