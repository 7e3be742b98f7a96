package zab

import (
	"github.com/troupe/troupe/internal/invariant"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// This file bounds a follower's memory in a catch-up. It holds one tree at a time, and a few times CatchUpBytes of log.

// WantsInput reports whether the host should read on from the leader's link.
func (f *Follower) WantsInput() bool {
	if f.phase < following {
		return f.unsyncedBytes <= f.settings.CatchUpBytes
	}
	return !f.Congested()
}

// applyBacklog applies a long catch-up as it arrives, so that the history can forget it. Connections that were kept
// from the last role are closed, since their events would have to wait for UPTODATE.
func (f *Follower) applyBacklog() error {
	if f.phase < receivingHistory || f.phase >= following || f.snapSync != nil {
		return nil
	}
	if !f.appliesEarly {
		if f.catchUp.loggedBytes <= int64(f.settings.CatchUpBytes) {
			return nil
		}
		f.appliesEarly = true
		f.closeClients(f.host)
	}
	if !f.isLeaderEstablished() {
		record := f.record
		record.Tentative = true
		f.setRecord(f.host, record)
	}
	f.builder = newCommitBuilder(f.view)
	if err := f.apply(nil); err != nil {
		return err
	}
	f.publish(f.host, f.builder)
	return nil
}

// isLeaderEstablished reports whether the COMMITs so far are final. A Java leader's DIFF is not trusted so far.
func (f *Follower) isLeaderEstablished() bool {
	return f.flags&isEstablished != 0 || f.isTroupe && f.committed > f.epoch.Start()
}

// commitPoint returns the view that may be recorded as committed, or nil. A long catch-up records one too, or a restart
// would have to hold all of it in memory.
func (f *Follower) commitPoint() *tree.View {
	if f.phase == following || f.appliesEarly && f.isLeaderEstablished() {
		return f.view
	}
	return nil
}

// releaseTree makes room for the snapshot that is arriving. The files still have the old tree, in case that fails.
func (f *Follower) releaseTree() {
	if snapBytes(f.view) <= int64(f.settings.CatchUpBytes) || f.host.HasDamagedFiles() {
		return
	}
	f.releasedAt = f.view.Zxid()
	f.view = nil
	f.host.TreeReleased()
}

// applied returns the zxid of the view, even if that has been released.
func (r *Replica) applied() wire.Zxid {
	if r.view == nil {
		return r.releasedAt
	}
	return r.view.Zxid()
}

// Released returns the zxid of the tree that must be read from disk before the next role, if any must.
func (r *Replica) Released() (z wire.Zxid, isReleased bool) { return r.releasedAt, r.view == nil }

// Reloaded takes that tree.
func (r *Replica) Reloaded(v *tree.View, now Now) {
	if r.view != nil || v.Zxid() != r.releasedAt {
		invariant.Violated("zab: reloading a tree at %v, in place of one at %v", v.Zxid(), r.applied())
	}
	r.view = r.loaded(v.Edit(), now)
}

// ReloadFailed makes the member heal, because its files no longer give that tree. Call it between roles, and give the
// journal the writes that it returns.
func (r *Replica) ReloadFailed(now Now) []Write {
	empty := tree.New().Edit()
	empty.SetZxid(r.releasedAt)
	r.view = r.loaded(empty, now)
	var writes writeList
	r.distrustTree(&writes)
	return writes
}

// writeList stands in for the Host between roles.
type writeList []Write

func (l *writeList) Write(w Write) { *l = append(*l, w) }
