package journal

import (
	"errors"
	"slices"

	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/wire"
)

var errNoSnapshot = errors.New("no snapshot has been written; the log says why")

// snapshotRequests are the operator's requests for a snapshot that have no answer yet. The store writes
// one snapshot at a time, so a request may have to wait for another's end before its own begins.
type snapshotRequests struct{ queue []snapshotRequest }

type snapshotRequest struct {
	msg.SaveSnapshot
	// earlier is the newest snapshot when the request came. Its file may have been deleted or damaged.
	earlier wire.Zxid
	// begun says that a snapshot has been started for the request, and confirming that a check of the earlier one has.
	begun, confirming bool
}

func (r *snapshotRequests) add(request msg.SaveSnapshot, storage Storage) {
	earlier, _ := storage.NewestSnapshot()
	r.queue = append(r.queue, snapshotRequest{SaveSnapshot: request, earlier: earlier})
}

func (r *snapshotRequests) waiting() bool { return len(r.queue) > 0 }

// serve answers what it can, and begins the next snapshot. The log must be synced.
func (r *snapshotRequests) serve(storage Storage) {
	for r.waiting() {
		first := &r.queue[0]
		newest, writing := storage.NewestSnapshot()
		isCovered := newest >= first.View.Zxid()
		switch {
		case isCovered && newest != first.earlier, first.confirming && storage.SnapshotConfirmed():
			r.answerFirst(nil)
		case writing:
			return
		case first.begun, first.confirming:
			r.answerFirst(errNoSnapshot)
		case isCovered:
			first.confirming = true
			storage.ConfirmSnapshot(first.View)
		default:
			first.begun = true
			storage.Snapshot(first.View)
		}
	}
}

func (r *snapshotRequests) fail(cause error) {
	for r.waiting() {
		r.answerFirst(cause)
	}
}

func (r *snapshotRequests) answerFirst(err error) {
	r.queue[0].ReplyTo.Send(msg.Done{Err: err})
	r.queue = slices.Delete(r.queue, 0, 1)
}
