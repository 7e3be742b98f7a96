package plants

// All returns the plants.
func All() []Plant {
	return []Plant{
		{
			"3911", "NEWLEADER is acknowledged with the history only in memory", "internal/zab/follower.go",
			"f.phase, f.acked = storingHistory, max(f.committed, f.epoch.Start())",
			"f.phase, f.acked = storingHistory, max(f.committed, f.epoch.Start()); f.awaited = 0; f.acknowledge()",
		},
		{
			"4643", "currentEpoch is written before the history", "internal/zab/follower.go",
			"f.logArrived()\n\tf.awaited = f.setEpochs(", "defer f.logArrived()\n\tf.awaited = f.setEpochs(",
		},
		{
			"3023", "a follower serves before it has applied its DIFF", "internal/zab/follower.go",
			"f.advance(f.withConfig(f.stepper.draft, now))", "f.advance(f.withConfig(f.view.Edit(), now))",
		},
		{
			"2845", "a member votes and reports from its tree, which trails its log", "internal/zab/replica.go",
			"return r.epochs.Current, r.history.last()", "return r.epochs.Current, r.view.Zxid()",
		},
		{
			"2418", "a DIFF crosses a gap in the leader's history", "internal/zab/catchup.go",
			"if last < r.history.base {", "if last < r.history.base {\nif last >= 0 { return wire.PacketDiff, r.history.base }",
		},
		{
			"4882", "a member goes on after a failed write to its log", "wal/log.go",
			"return s.file.Sync()", "_ = s.file.Sync(); return nil",
		},
		{
			"2355", "the zxid of a DIFF is adopted before its transactions arrive", "internal/zab/follower.go",
			"f.phase, f.committed = receivingHistory, f.history.last()",
			"if p.Zxid > f.history.last() { f.history = history{base: p.Zxid} }; f.phase, f.committed = receivingHistory, f.history.last()",
		},
		{
			"2872", "a snapshot is not synced", "internal/vfs/vfs.go",
			"err == nil {\n\t\terr = file.Sync()", `err == nil && filepath.Base(path) != "snapshot.tmp" {` + "\nerr = file.Sync()",
		},
		{
			"3642", "a SNAP that was broken off stays in memory, and a DIFF builds on it", "internal/zab/restoring.go",
			"d.SetZxid(f.restoring.last)",
			"d.SetZxid(f.restoring.last); f.view, f.history, f.synced = d.Freeze(), history{base: d.Zxid()}, d.Zxid()",
		},
		{
			"3104", "a SNAP holds transactions that are not committed yet", "internal/zab/catchup.go",
			"view, position = l.view, l.committed", "position = l.committed",
		},
		{
			"1549", "a snapshot on disk may hold uncommitted transactions", "internal/zab/broadcast.go",
			"l.append(l.host, batch, l.view)", "l.append(l.host, batch, l.head.draft.Freeze())",
		},
		{
			"3125", "a SNAP leaves a wrong pzxid", "internal/javadata/snapshot.go",
			"n.Owner), n.Pzxid)", "n.Owner), n.Czxid)",
		},
		{
			"1653", "a crash between a SNAP's file and the log prevents the next start", "internal/store/open.go",
			"case recovery.Generation() + 1:", "case -1:",
		},
		{
			"1818", "a joiner wants settled members to agree on round and zxid", "election/tally.go",
			"n.Leader == claim.Leader && n.Epoch == claim.Epoch", "n.Vote == claim.Vote && n.Round == claim.Round",
		},
		{
			"1277", "the counter overflows into the epoch", "internal/zab/broadcast.go",
			"if l.proposed.Counter() == wire.LastCounter {", "if false {",
		},
		{
			"joiner", "a joiner misses the proposals that are open while it catches up", "internal/zab/catchup.go",
			"l.history.between(nil, view.Zxid(), l.history.last())", "[]wire.Batch{}",
		},
	}
}
