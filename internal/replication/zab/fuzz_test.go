package zab_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/troupe/troupe/internal/fuzzing"
	"github.com/troupe/troupe/internal/replication/lease"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/storage/javadata"
	"github.com/troupe/troupe/internal/wire"
)

// FuzzQuorumPort plays a story among real members, with one of its messages replaced. The seeds are the
// story's own messages, so every packet is tried at a moment when it is expected. Whatever a member is
// told, it must not panic, and must be able to start again from what it has stored.
func FuzzQuorumPort(f *testing.F) {
	record := forgery{cluster: newCluster(f, 3, 0), replaced: -1}
	record.play()
	if len(record.messages) > 255 || record.members[2].view == nil || !record.members[2].replica.Members().Active.IsObserver(3) {
		f.Fatalf("the story has gone astray, after %d messages", len(record.messages))
	}
	for i, message := range record.messages {
		f.Add(uint8(i), message)
	}
	f.Fuzz(func(t *testing.T, turn uint8, message []byte) {
		story := forgery{cluster: newCluster(t, 3, 0), replaced: int(turn) % len(record.messages), forged: message}
		story.play()
		for _, m := range story.members {
			m.powerCut(len(m.unsynced))
		}
	})
}

type forgery struct {
	*cluster
	replaced int
	forged   []byte
	// messages are the true ones so far.
	messages [][]byte
}

func (s *forgery) play() {
	leader, follower, late := s.members[0], s.members[1], s.members[2]
	s.reconfigEnabled, leader.recentBytes, leader.hasPurged = true, 0, true // So the latecomer needs a SNAP.
	for _, m := range s.members {
		m.powerCut(0)
	}
	leader.lead()
	s.join(follower, leader)
	write := func(op wire.Op, body []byte) zab.Request { return zab.Request{Conn: 1, Session: 1, Op: op, Body: body} }
	set := wire.AppendInt(wire.AppendString(wire.AppendString(nil, "/a"), "data"), wire.AnyVersion)
	multi := slices.Concat(wire.AppendMultiPart(nil, wire.OpCreate), create(1, 1, "/a/b", wire.Sequential).Body,
		wire.AppendMultiPart(nil, wire.OpSetData), set, wire.AppendMultiEnd(nil))
	acl := wire.AppendACLs(wire.AppendString(nil, "/a"), []wire.ACL{{Perms: 63, Identity: wire.Anyone()}})
	s.ask(follower, openSession(1, 1), create(1, 1, "/a", wire.Persistent), create(1, 1, "/e", wire.Ephemeral))
	s.ask(follower, write(wire.OpMulti, multi), write(wire.OpSetACL, wire.AppendInt(acl, 0)), write(wire.OpSync, wire.AppendString(nil, "/")))
	s.join(late, leader)
	s.ask(late, write(zab.OpResume, wire.AppendInt(nil, 3000)), reconfig(1, 1, 3, "observer"))
	s.join(late, follower) // As its observer master.
	s.ask(late, openSession(2, 2), zab.Request{Conn: 2, Session: 2, Op: wire.OpSync, Body: wire.AppendString(nil, "/")})
	if follower.role != nil {
		follower.role.Touch(s.now, lease.Renewal{Touches: []lease.Touch{{Session: 1, Timeout: 3000}}})
	}
	s.pass(tick)
	s.ask(leader, write(wire.OpCloseSession, nil))
}

func (s *forgery) join(m, source *member) {
	if source.leader != nil || source.view != nil {
		m.follow(source)
	}
	s.settle()
}

func (s *forgery) ask(m *member, requests ...zab.Request) {
	if m.view != nil {
		m.submit(requests...)
	}
	s.settle()
}

func (s *forgery) settle() {
	for {
		if i := slices.IndexFunc(s.pipes, (*pipe).busy); i >= 0 {
			s.deliver(s.pipes[i])
		} else if i := slices.IndexFunc(s.members, func(m *member) bool { return len(m.unsynced) > 0 }); i >= 0 {
			s.members[i].sync()
		} else {
			return
		}
	}
}

func (s *forgery) deliver(p *pipe) {
	if len(p.sent) == 0 || p.to.out[p.link] != p.back {
		p.deliver()
		return
	}
	message := p.sent[0]
	p.sent, s.messages = p.sent[1:], append(s.messages, message)
	if len(s.messages)-1 == s.replaced {
		message = s.forged
	}
	fuzzing.Bounded(s.t, len(message)+len(s.forged), func() { s.receive(p, message) })
}

// receive does what a peer does with bytes that it cannot trust.
func (s *forgery) receive(p *pipe, message []byte) {
	m, reader := p.to, wire.NewPacketReader(bytes.NewReader(message), fieldSize)
	for m.out[p.link] == p.back {
		packets, snapshotFollows, err := reader.Burst()
		if err != nil {
			return
		}
		m.role.Receive(s.now, p.link, packets)
		if snapshotFollows && p.link == zab.LeaderLink && m.ended == nil {
			if draft, err := javadata.ReadSnap(reader, 1<<30); err != nil {
				m.role.LinkLost(s.now, p.link, err)
			} else {
				m.follower.ReceiveSnapshot(s.now, draft)
			}
		}
		m.afterCall()
	}
}
