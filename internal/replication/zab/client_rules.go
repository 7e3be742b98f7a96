package zab

import (
	"github.com/troupe/troupe/internal/replication/clientrules"
	"github.com/troupe/troupe/internal/wire"
)

// This file spreads the operator's limits and bans. The two ends of a link send each other their whole tables at the end
// of a catch-up, so both have the rules before they serve. After that, each member passes every change to its other
// neighbours. The links form a tree, so a change reaches each member once.

// ClientRules returns the member's table, which outlasts its roles. Whoever changes it must call Replicator.SpreadRules,
// if a role has links.
func (r *Replica) ClientRules() *clientrules.Table { return &r.clientRules }

func sendRules(host Host, link LinkID, entries []clientrules.Entry) {
	for _, data := range clientrules.Encode(entries) {
		host.Send(link, packet(wire.PacketClientRules, wire.NoZxid, data))
	}
}

// sendAllRules is for a neighbour that has introduced itself with these flags.
func (r *Replica) sendAllRules(host Host, now Now, link LinkID, flags introFlags) {
	if flags.isCurrentRelease() {
		sendRules(host, link, r.clientRules.Entries(now.Elapsed))
	}
}

// mergeRules returns the entries to pass on.
func (r *Replica) mergeRules(host Host, now Now, p *wire.Packet) ([]clientrules.Entry, error) {
	told, err := clientrules.Decode(p.Data)
	if err != nil {
		return nil, err
	}
	change := r.clientRules.Merge(now.Elapsed, told)
	if len(change.Entries) > 0 {
		host.RulesChanged(now, change)
	}
	return change.Entries, nil
}

func (all learners) passOnRules(host Host, entries []clientrules.Entry, from LinkID) {
	for _, f := range all {
		if f.link != from && f.flags.isCurrentRelease() && f.stage == caughtUp {
			sendRules(host, f.link, entries)
		}
	}
}

func (f *Follower) passOnRules(entries []clientrules.Entry, from LinkID) {
	f.master.observers.passOnRules(f.host, entries, from)
	if from != LeaderLink && f.flags.isCurrentRelease() && f.phase >= storingHistory && f.phase != ended {
		sendRules(f.host, LeaderLink, entries)
	}
}

func (l *Leader) onRules(now Now, from LinkID, p *wire.Packet) error {
	entries, err := l.mergeRules(l.host, now, p)
	l.learners.passOnRules(l.host, entries, from)
	return err
}

func (f *Follower) onRules(now Now, from LinkID, p *wire.Packet) error {
	entries, err := f.mergeRules(f.host, now, p)
	f.passOnRules(entries, from)
	return err
}

// SpreadRules implements Replicator.
func (l *Leader) SpreadRules(entries []clientrules.Entry) {
	l.learners.passOnRules(l.host, entries, noLink)
}

// SpreadRules implements Replicator.
func (f *Follower) SpreadRules(entries []clientrules.Entry) { f.passOnRules(entries, noLink) }
