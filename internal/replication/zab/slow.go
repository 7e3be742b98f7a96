package zab

import "github.com/troupe/troupe/internal/wire"

// This file spreads a member's request to slow the writes whose events its watchers cannot keep up with. Each member
// passes it to all its other troupe neighbours. The links form a tree, so it reaches each member once. It lapses
// unless it is repeated, so nobody keeps any state for it.

// SlowedPath is a persistent watch whose watchers are behind.
type SlowedPath struct {
	Path        string
	IsRecursive bool
}

func slowPacket(paths []SlowedPath) Message {
	var data []byte
	for _, each := range paths {
		data = wire.AppendBool(wire.AppendString(data, each.Path), each.IsRecursive)
	}
	return packet(wire.PacketSlow, wire.NoZxid, data)
}

func takeSlow(host Host, now Now, p *wire.Packet) error {
	d := wire.NewDecoder(p.Data)
	var paths []SlowedPath
	for len(d.Rest()) > 0 && d.Err() == nil {
		paths = append(paths, SlowedPath{Path: d.Text(), IsRecursive: d.Bool()})
	}
	if d.Err() == nil {
		host.Slow(now, paths)
	}
	return d.Err()
}

func (all learners) passOnSlow(host Host, slow Message, from LinkID) {
	for _, f := range all {
		if f.link != from && f.isTroupe && f.stage == caughtUp {
			host.Send(f.link, slow)
		}
	}
}

func (f *Follower) passOnSlow(slow Message, from LinkID) {
	f.master.observers.passOnSlow(f.host, slow, from)
	if from != LeaderLink && f.isTroupe && f.phase == following {
		f.host.Send(LeaderLink, slow)
	}
}

// SlowOthers implements Replicator.
func (l *Leader) SlowOthers(paths []SlowedPath) {
	l.learners.passOnSlow(l.host, slowPacket(paths), noLink)
}

// SlowOthers implements Replicator.
func (f *Follower) SlowOthers(paths []SlowedPath) { f.passOnSlow(slowPacket(paths), noLink) }
