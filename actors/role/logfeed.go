package role

import (
	"context"
	"errors"

	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal"
)

// This file reads the log for a learner that catches up. The reads run beside the actors, so they hold up neither the
// role nor the journal's next fsync.

// logRead is the result of one read.
type logRead struct {
	link  zab.LinkID
	piece zab.LogPiece
	err   error
}

func (r *role) OpenLog(link zab.LinkID, after wire.Zxid) {
	r.CloseLog(link)
	r.peers[link].log = r.directory.Log.OpenLog(after)
}

func (r *role) ReadLog(link zab.LinkID, through wire.Zxid) {
	log, wantedBytes := r.peers[link].log, r.member.Limits.LogPieceBytes
	r.member.Offload(func(context.Context) any {
		piece, err := log.Read(through, wantedBytes)
		if errors.Is(err, wal.ErrNotInLog) {
			err = zab.ErrNotInLog
		}
		return logRead{link, zab.LogPiece(piece), err}
	}, r.self)
}

func (r *role) CloseLog(link zab.LinkID) { r.peers[link].closeLog() }

func (h *peerHandle) closeLog() {
	if h.log != nil {
		h.log.Close()
		h.log = nil
	}
}

func (r *role) CatchingUp(progress zab.CatchUp) { r.member.Observer.CatchingUp(progress) }

func (r *role) HasDamagedFiles() bool { return r.directory.Log.Integrity().Unrepaired > 0 }

func (r *role) TreeReleased() { r.directory.Journal.Send(msg.TreeReleased{}) }
