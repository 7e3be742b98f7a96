package msg

import (
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/monitor/sampler"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/state/watch"
	"github.com/troupe/troupe/internal/wire"
)

// What a role announces to the loops, besides Reconfigured and lease.RenewalAck.
type (
	// Serve admits clients, and goes on with those that the last role has left.
	Serve struct {
		zab.Service
		Role    env.Ref
		Mode    env.Mode
		Members membership.Config
	}
	// Identify says which session passwords hold.
	Identify struct{ Ensemble identity.Ensemble }
	// Pause keeps the clients until the next role serves, but takes no requests.
	Pause struct {
		// DiskHangs says that there is no next role until the disk is back, so the clients are kept only briefly.
		DiskHangs bool
	}
	// CloseClients closes every connection that has a session.
	CloseClients struct{}
)

// What a loop is sent directly.
type (
	// Failed says that the member stops, and must serve no more.
	Failed struct{ Cause error }
	// Drain has a loop take no more requests. When it has answered those that it has, it passes Drain on
	// to the next loop, and the last sends Result.
	Drain struct {
		// SendBy is when the loops stop waiting for clients to read. The first loop sets it.
		SendBy  time.Duration
		Result  Done
		ReplyTo env.Address
	}
	// GetSyncedView is answered with SyncedView.
	GetSyncedView struct{ ReplyTo env.Address }
	// SyncedView has every write that was acknowledged before it was asked for. View is nil if the role
	// has ended first.
	SyncedView struct{ View *tree.View }
)

// What monitoring asks of one loop after another. The loop adds to the value that it is lent, and answers with Done.
type (
	// AddToReport is for the loop's traffic, connections and watches.
	AddToReport struct {
		Report *report.Report
		With   report.Detail
		// Watches gets the chunks of Report.Watches, which the asker joins. A watch may stand twice.
		Watches *[][]report.Watch
		ReplyTo env.Address
	}
	// AddSamples is for its sample of recent requests.
	AddSamples struct {
		Seconds *[]sampler.Second
		ReplyTo env.Address
	}
	// AddWatchesOf is for up to Limit watches of one session.
	AddWatchesOf struct {
		Session wire.SessionID
		Limit   int
		Watches map[string]watch.Kinds
		ReplyTo env.Address
	}
)
