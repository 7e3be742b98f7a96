package role

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

// follower is the role of every member that has a leader other than itself, observers included.
type follower struct {
	*role
	leader   wire.ServerID
	source   string
	follower *zab.Follower
	// unconsumed counts the reads from the leader's link that we have not made room for. Keeping that
	// room back slows the leader down while our disk is behind.
	unconsumed int
	isMaster   bool
}

func (f *follower) Handle(message any) {
	switch news := message.(type) {
	case msg.Start:
		f.followReloads()
		f.cancels = append(f.cancels, f.member.Network.Dial(f.source, f.self))
	case msg.Tick:
		f.followReloads()
	case msg.Dialed:
		f.onDialed(news)
	case msg.SnapshotRead:
		if !f.ended {
			f.follower.ReceiveSnapshot(f.member.Now(), news.Tree)
		}
	case msg.Packets:
		if news.Link == zab.LeaderLink {
			f.unconsumed++
		}
	}
	f.handle(message)
	for !f.ended && f.unconsumed > 0 && f.follower.WantsInput() {
		f.unconsumed--
		f.peers[zab.LeaderLink].link.Consumed()
	}
	if f.ended {
		// The core may hold a whole snapshot, whose memory the journal needs to load our own tree again.
		f.follower, f.core, f.replicator = nil, nil, nil
	}
	f.handBackIfEnded()
}

// followReloads keeps a grace period from renewing a session with less than the timeout that it was granted.
func (f *follower) followReloads() {
	if !f.ended {
		f.replica.RaiseMaxSessionTimeout(wire.Millis(f.member.LongestSession().Milliseconds()))
	}
}

func (f *follower) onDialed(dialed msg.Dialed) {
	switch {
	case f.ended: // Cancelling the dial has closed the link.
	case dialed.Err != nil:
		f.End(dialed.Err)
	default:
		f.addPeer(zab.LeaderLink, dialed.Link)
		f.follower = zab.NewFollower(f.replica, f, f.leader, f.member.Now())
		f.core, f.replicator = f.follower, f.follower
	}
}

func (f *follower) Serve(service zab.Service) {
	f.role.Serve(service)
	f.becomeMaster()
}

func (f *follower) Reconfigure(known membership.Known) {
	f.role.Reconfigure(known)
	f.becomeMaster()
}

// becomeMaster opens the observer master port, which like Java's is open only while we follow as a member.
func (f *follower) becomeMaster() {
	port := f.member.Config.ObserverMasterPort
	self, listed := f.members.Members.Find(f.member.Zab.Self)
	if port == 0 || f.mode != env.ModeFollower || !listed || !f.serving || f.isMaster {
		return
	}
	f.isMaster = true
	f.cancels = append(f.cancels, f.member.Network.ListenForObservers(self.WithQuorumPort(port), f.self))
}
