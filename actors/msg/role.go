package msg

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// Assignment is the role that the elector has chosen.
type Assignment struct {
	Mode env.Mode
	// Replica belongs to the role until its RoleEnded reaches the elector.
	Replica *zab.Replica
	// Leader and Source are for a follower or an observer. Source is the address of the leader's quorum
	// port, or of an observer master's.
	Leader wire.ServerID
	Source string
}

// What a role is sent by the elector.
type (
	// Abandon ends the role. The journal sends it too.
	Abandon struct{ Cause error }
	// Stop is the last message to a role that has ended.
	Stop struct{}
	// GetStatus goes by way of the elector, which knows whether there is a role. It is answered with Status.
	GetStatus struct {
		With    report.Detail
		ReplyTo env.Address
	}
	// Status is empty unless the role serves.
	Status struct {
		Mode        env.Mode
		Replication zab.Status
		Links       map[zab.LinkID]report.Link
	}
)

// Requests are all that one turn of a loop has for the role. Loops also send it a lease.Renewal.
type Requests []zab.Request

// WatchersBehind has the paths whose watchers cannot keep up with the writes. A loop repeats it at each tick.
type WatchersBehind struct{ Paths []zab.SlowedPath }

// What a role is sent by the network.
type (
	// Dialed has a link, or the reason why there is none.
	Dialed struct {
		Link env.Link
		Err  error
	}
	// Packets is the whole packets of one read from a link.
	Packets struct {
		Link  zab.LinkID
		Bytes []byte
	}
	// SnapshotRead is the tree that follows the leader's SNAP packet.
	SnapshotRead struct{ Tree *tree.Draft }
	// LinkLost may come more than once for a link.
	LinkLost struct {
		Link  zab.LinkID
		Cause error
	}
)
