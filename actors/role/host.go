package role

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
)

// This file implements zab.Host: what a core asks for becomes a message.

func (r *role) Send(link zab.LinkID, message zab.Message) {
	// With more work waiting, the peer's goroutine does better: it runs beside us, and joins messages into one write.
	peer, isIdle := r.peers[link], r.self.Queued() == 0
	if isIdle && r.held.tryHold(peer, message) {
		return
	}
	peer.send(message, isIdle)
}

func (r *role) Drop(link zab.LinkID, cause error) {
	peer := r.peers[link]
	level := zerolog.InfoLevel
	if errors.Is(cause, zab.ErrNotALearner) {
		level = zerolog.DebugLevel
	}
	r.member.Log.WithLevel(level).Err(cause).Str("from", peer.link.RemoteAddress()).Msg("link to a learner closed")
	peer.close()
	delete(r.peers, link)
}

func (r *role) Write(write zab.Write) {
	r.member.Observer.Writing(r.mode, write)
	r.directory.Journal.Send(msg.Write{Write: write, From: r.self})
}

func (r *role) Serve(service zab.Service) {
	r.serving = true
	r.directory.Commits.Announce(msg.Serve{Service: service, Role: r.self, Mode: r.mode, Members: r.members})
	r.member.Observer.Serving(r.mode, service) // Only now, since WaitReady returns at this.
	if r.mode != env.ModeReadOnly {
		_, last := r.replica.Position()
		r.directory.Elector.Send(msg.CaughtUp{Epoch: service.Epoch, LastZxid: last, Standing: r.replica.Standing()})
	}
	news := "serving clients"
	if r.member.TurnsClientsAway(r.mode, r.members) {
		news = "leading, and leaving clients to the other members"
	}
	r.member.Log.Info().Str("mode", string(r.mode)).Int64("epoch", int64(service.Epoch)).Stringer("zxid", service.View.Zxid()).
		Str("address", r.member.Network.ClientAddress()).Msg(news)
}

func (r *role) Identify(ensemble identity.Ensemble) {
	r.member.Observer.Identified(ensemble)
	r.member.Network.Guard(ensemble)
	r.directory.Commits.Announce(msg.Identify{Ensemble: ensemble})
}

func (r *role) Publish(commits []zab.Commit) {
	r.writes.window.addWaitsTo(commits)
	r.member.Observer.Published(commits)
	r.directory.Commits.Publish(commits, r.self)
	r.writes.answered(commits)
	if r.writes.mayRelease() {
		r.scheduleFlush()
	}
}

func (r *role) Slow(now zab.Now, paths []zab.SlowedPath) { r.writes.slow(now.Elapsed, paths) }

func (r *role) CloseClients() {
	r.member.Observer.ClientsClosed()
	r.directory.Commits.Announce(msg.CloseClients{})
}

func (r *role) Confirm(ack lease.RenewalAck) { r.directory.Commits.Announce(ack) }

func (r *role) Suspect(silent bool) { r.directory.Elector.Send(msg.Suspicion{Silent: silent}) }

func (r *role) Decline(reason error) { r.directory.Elector.Send(msg.TransferDeclined{Reason: reason}) }

func (r *role) Reconfigure(known membership.Known) {
	r.members = known.Active
	r.directory.Elector.Send(msg.Reconfigured{Known: known})
	r.directory.Commits.Announce(msg.Reconfigured{Known: known})
}

func (r *role) Note(text string) { r.member.Log.Info().Msg(text) }

func (r *role) Warn(err error) { r.member.Log.Warn().Msg(err.Error()) }

func (r *role) End(cause error) {
	r.ended = true
	r.member.Observer.RoleEnded(r.mode, cause)
	r.closeQuestions(r.member.Elapsed())
	for _, id := range slices.Sorted(maps.Keys(r.peers)) {
		r.peers[id].close()
	}
	for _, cancel := range r.cancels {
		cancel()
	}
	// A follower can get the tree and the secret without coming to serve, and then be elected.
	r.member.Network.Guard(r.replica.Ensemble())
	// Without room on the disk there is no next role to wait for, and the other members may be well.
	if r.mode == env.ModeReadOnly || errors.Is(cause, msg.ErrDiskFull) {
		r.CloseClients()
	} else {
		r.directory.Commits.Announce(msg.Pause{DiskHangs: r.mode != env.ModeStandalone && r.replica.DiskHangs()})
	}
	r.directory.Elector.Send(msg.RoleEnding{})
	r.endCause = fmt.Errorf("%s mode ends: %w", r.mode, cause)
}

// handBackIfEnded comes last in the handling of a message. The core may still touch the replica after it has called End, and
// the next role runs on another goroutine.
func (r *role) handBackIfEnded() {
	if r.endCause == nil {
		return
	}
	ended := msg.RoleEnded{Cause: r.endCause}
	r.endCause = nil
	if z, isReleased := r.replica.Released(); isReleased {
		ended.Reload = &z
	}
	r.directory.Journal.Send(ended)
}
