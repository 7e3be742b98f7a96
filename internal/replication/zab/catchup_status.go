package zab

import (
	"fmt"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

// CatchUpStep is what a member that catches up is doing.
type CatchUpStep int

// The steps. A DIFF has only the last.
const (
	NotCatchingUp CatchUpStep = iota
	ReceivingSnapshot
	StoringSnapshot
	ReceivingLog
)

// CatchUp is how far a member is with its catch-up.
type CatchUp struct {
	Step CatchUpStep
	// DoneBytes counts from the start of the step.
	DoneBytes int64
	// SnapshotBytes and LeftBytes, of the log, are the leader's estimates. They are 0 if it has given none.
	SnapshotBytes, LeftBytes int64
	// Zxid is the last that has arrived.
	Zxid wire.Zxid
}

func (c CatchUp) String() string {
	done := formatBytes(c.DoneBytes)
	switch {
	case c.Step == ReceivingSnapshot && c.SnapshotBytes > 0:
		return fmt.Sprintf("receiving a snapshot, %s of %s", done, formatBytes(max(c.SnapshotBytes, c.DoneBytes)))
	case c.Step == ReceivingSnapshot:
		return fmt.Sprintf("receiving a snapshot, %s so far", done)
	case c.Step == StoringSnapshot:
		return fmt.Sprintf("storing the snapshot, %s so far", done)
	case c.LeftBytes > 0:
		return fmt.Sprintf("receiving transactions, %s up to %v, and %s to go", done, c.Zxid, formatBytes(c.LeftBytes))
	}
	return fmt.Sprintf("receiving transactions, %s up to %v", done, c.Zxid)
}

func formatBytes(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

// catchUpMeter is a follower's CatchUp, with what it takes to keep and to log that.
type catchUpMeter struct {
	CatchUp
	// loggedBytes counts the transactions of this catch-up.
	loggedBytes int64
	nextNote    time.Duration
}

func (m *catchUpMeter) begin(step CatchUpStep) {
	m.Step = step
	m.DoneBytes = 0
}

// showCatchUp tells the host how far we are, and the log too after one tick and then after every fifth.
func (f *Follower) showCatchUp(now Now) {
	const ticksBetweenNotes = 5
	m := &f.catchUp
	if m.Step == NotCatchingUp {
		return
	}
	if m.nextNote == 0 {
		m.nextNote = now.Elapsed + f.settings.Tick
	}
	if m.Step == ReceivingLog {
		m.DoneBytes = m.loggedBytes
		m.Zxid = f.appended()
	}
	f.host.CatchingUp(m.CatchUp)
	if now.Elapsed >= m.nextNote {
		m.nextNote = now.Elapsed + ticksBetweenNotes*f.settings.Tick
		f.host.Note("catching up: " + m.String())
	}
}
