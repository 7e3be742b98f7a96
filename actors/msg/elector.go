package msg

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// What the elector is sent by the network.
type (
	// Vote is a notification from another member's election port.
	Vote struct {
		From         wire.ServerID
		Notification election.Notification
	}
	// LearnerArrived is a new connection to the quorum port or the observer master port. The elector
	// passes it on to the role. Whoever has it last must close the link.
	LearnerArrived struct{ Link env.Link }
)

// What the elector is sent by the role.
type (
	// CaughtUp says that the role has its leader's history, and serves.
	CaughtUp struct {
		Epoch    wire.Epoch
		LastZxid wire.Zxid
		Standing identity.Standing
	}
	// Suspicion says whether the leader is silent.
	Suspicion struct{ Silent bool }
	// Reconfigured is a change of the membership. The loops get it too.
	Reconfigured struct{ Known membership.Known }
	// RoleEnding says that the role is over, and that its writes may not be durable yet.
	RoleEnding struct{}
	// RoleEnded goes by way of the journal, which fills in Durable. So it arrives when all the role's
	// writes are on disk, and the member's vote can be trusted.
	RoleEnded struct {
		Cause   error
		Durable zab.WriteSeq
		// Reload is set if the role has released the tree at this zxid, and got no other. The journal then fills in Tree,
		// unless the files are damaged.
		Reload *wire.Zxid
		Tree   *tree.View
	}
)

// DiskFull is the journal's word that it waits for room, or no longer does.
type DiskFull struct{ Full bool }

// What the operator asks of the elector.
type (
	// TransferLeadership is troupe handover. It is answered with Transferred once the next leader serves.
	// The elector passes it on to the role, which may answer the elector with TransferDeclined.
	TransferLeadership struct {
		// To is a member, or zab.Anyone.
		To      wire.ServerID
		ReplyTo env.Address
	}
	// TransferDeclined says why the lead stays where it is.
	TransferDeclined struct{ Reason error }
	// Transferred names the leader.
	Transferred struct {
		Leader wire.ServerID
		Err    error
	}
	// Retire prepares a stop: it passes on the lead if this member has it, and then drains the loops.
	// It is answered with Done, whose error says why the lead was not passed on.
	Retire struct{ ReplyTo env.Address }
	// GetCapabilities is answered with Capabilities.
	GetCapabilities struct{ ReplyTo env.Address }
	// Capabilities says of each member that we have heard from whether it is troupe.
	Capabilities struct{ IsTroupe map[wire.ServerID]bool }
)
