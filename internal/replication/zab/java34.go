package zab

import (
	"fmt"
	"maps"
	"slices"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// This file keeps an ensemble within what its ZooKeeper 3.4 members can read. While one is known, writes of later releases
// are refused. What was written while none was known is translated for it (wire.Dialect).

// java34Members are the servers that ran ZooKeeper 3.4 when we last heard from them. They count while they are down too,
// since they may come back and lead.
type java34Members struct {
	ids       map[wire.ServerID]struct{}
	hasWarned bool
}

func newJava34Members(ids []wire.ServerID) java34Members {
	members := java34Members{ids: map[wire.ServerID]struct{}{}}
	for _, id := range ids {
		members.note(id, true)
	}
	return members
}

func (m *java34Members) note(id wire.ServerID, isJava34 bool) {
	if isJava34 {
		m.ids[id] = struct{}{}
	} else {
		delete(m.ids, id)
	}
}

func (m *java34Members) isEmpty() bool { return len(m.ids) == 0 }

// noteRelease records whether a server runs ZooKeeper 3.4, and fits the size of transactions to that.
func (l *Leader) noteRelease(id wire.ServerID, isJava34 bool) {
	l.java34.note(id, isJava34)
	l.fitRules()
}

func (l *Leader) fitRules() {
	l.rules = l.settings.Rules
	if !l.java34.isEmpty() {
		l.rules.MaxTxnBytes = l.settings.maxTxnBytes(wire.Java34Dialect)
	}
}

func (s *Settings) maxTxnBytes(dialect wire.Dialect) int {
	if dialect == wire.Java34Dialect {
		return min(s.Rules.MaxTxnBytes, s.Java34TxnBytes)
	}
	return s.Rules.MaxTxnBytes
}

// refusalFor34 returns the error for a write that a member could not read, or OK.
func (l *Leader) refusalFor34(r *Request) wire.Code {
	if l.java34.isEmpty() {
		return wire.OK
	}
	code := wire.RefusalOf34(r.Op, r.Body)
	if code != wire.OK && !l.java34.hasWarned {
		l.java34.hasWarned = true
		l.host.Warn(fmt.Errorf("refusing create2, containers, TTL nodes and reconfig, since members %v run ZooKeeper 3.4",
			slices.Sorted(maps.Keys(l.java34.ids))))
	}
	return code
}

func (f *Follower) dialectOfLeader() wire.Dialect {
	switch {
	case f.isTroupe:
		return wire.TroupeDialect
	case slices.Contains(f.election.Java34, f.leader):
		return wire.Java34Dialect
	}
	return f.settings.JavaDialect
}

// distrustsDiffs reports whether only a SNAP will do. ZooKeeper 3.4 makes a DIFF from a cache, which lacks what it has itself got
// after a TRUNC, and has no digest that would show the hole. Only the transactions of its own epoch are surely there. And
// a tentative tree from it may be a fuzzy snapshot.
func (f *Follower) distrustsDiffs() bool {
	return f.leaderDialect == wire.Java34Dialect && (f.epochs.Current != f.epoch || f.record.Tentative)
}

// refusalUnderJava returns the error for a request that our leader must not get, or OK. ZooKeeper 3.4 never answers a
// request that it does not know. And any Java leader can make a transaction that is too long for Java to read back.
func (f *Follower) refusalUnderJava(op wire.Op, body []byte, caller wire.RawIdentities) wire.Code {
	if f.flags&logsResumes != 0 {
		return wire.OK
	}
	if f.leaderDialect == wire.Java34Dialect {
		if code := wire.RefusalOf34(op, body); code != wire.OK {
			return code
		}
	}
	if tree.LongestTxnBytes(op, body, caller) > f.settings.maxTxnBytes(f.leaderDialect) {
		return wire.BadArguments
	}
	return wire.OK
}
