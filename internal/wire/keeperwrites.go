package wire

// Keeper's writes have no type of transaction. Each is logged within a multi, as a label and then the plain parts that
// it has come to:
//
//	checkNotExists, checkStat   none
//	createIfNotExists           a create, or a check of the node that was there
//	tryRemove                   a delete, or none
//	removeRecursive             a delete for each node, children first
//
// The label is a check whose path is the write's name, and whose version is the number of those parts. No check has an
// effect, so every release of ZooKeeper and troupe replays the multi, and passes the label on unchanged. The member that
// has the client makes the reply from the transaction alone, under whichever leader it arrives.

// KeeperLabel says which of Keeper's writes the next parts of a multi have come from.
type KeeperLabel struct {
	Op Op
	// Parts is how many belong to the write.
	Parts int
	// Alone says that the write was the whole request, and not a part of a multi.
	Alone bool
}

// aloneVersion stands in a label for all the parts that follow.
const aloneVersion = -1

// AppendPart appends l as one part of a multi.
func (l KeeperLabel) AppendPart(b []byte) []byte {
	version := l.Parts
	if l.Alone {
		version = aloneVersion
	}
	b, length := Reserve(AppendInt(b, OpCheck))
	return SetLength(AppendInt(AppendString(b, l.Op.KeeperName()), version), length)
}

// KeeperLabelBytes returns the length of a write's label.
func KeeperLabelBytes(op Op) int { return 16 + len(op.KeeperName()) }

// DeletePartBytes returns the length of the part of a multi that deletes a path of the given length.
func DeletePartBytes(pathBytes int) int { return 12 + pathBytes }

// KeeperLabelOf returns the label that parts begins with, if it does. The label never claims more parts than follow it.
func KeeperLabelOf(parts []Mutation) (_ KeeperLabel, isLabel bool) {
	first := &parts[0]
	if first.Op != OpCheck || len(first.Path) == 0 || first.Path[0] == '/' {
		return KeeperLabel{}, false
	}
	label := KeeperLabel{Parts: len(parts) - 1, Alone: first.Version == aloneVersion}
	if !label.Alone {
		label.Parts = min(label.Parts, max(int(first.Version), 0))
	}
	for label.Op = OpCheckNotExists; label.Op.IsKeeperWrite(); label.Op++ {
		if label.Op.KeeperName() == string(first.Path) {
			return label, true
		}
	}
	return KeeperLabel{}, false
}

// IsCheck reports whether op only tests a node, and so never changes one.
func (op Op) IsCheck() bool { return op == OpCheck || op == OpCheckNotExists || op == OpCheckStat }

// NodeLimit returns the most nodes that a removeRecursive allows itself.
func (w *Write) NodeLimit() int64 { return int64(uint32(w.Version)) }

// NodesToRemove returns the sum of the limits of a request's recursive deletes. It allocates nothing.
func NodesToRemove(op Op, body []byte) (nodes int64) {
	var w Write
	d := NewDecoder(body)
	switch {
	case op == OpRemoveRecursive:
		d.Write(op, &w)
		return w.NodeLimit()
	case op != OpMulti:
		return 0
	}
	for part, more := d.MultiPart(); more; part, more = d.MultiPart() {
		d.Write(part, &w)
		if part == OpRemoveRecursive {
			nodes += w.NodeLimit()
		}
	}
	return nodes
}

const statBytes = 68

// rawStat reads a Stat without decoding it.
func (d *Decoder) rawStat() []byte {
	if d.restBytes() < statBytes {
		d.Fail()
		return nil
	}
	stat := d.Rest()[:statBytes:statBytes]
	d.at += statBytes
	return stat
}

// MatchesStat reports whether each field of a checkStat's Stat is -1, or equals that of the given one.
func (w *Write) MatchesStat(s *Stat) bool {
	d := NewDecoder(w.Data)
	matches := func(wanted, actual int64) bool { return wanted == -1 || wanted == actual }
	long := func(actual int64) bool { return matches(d.Long(), actual) }
	short := func(actual int32) bool { return matches(int64(d.Int()), int64(actual)) }
	return long(int64(s.Czxid)) && long(int64(s.Mzxid)) && long(int64(s.Ctime)) && long(int64(s.Mtime)) &&
		short(s.Version) && short(s.Cversion) && short(s.Aversion) && long(int64(s.EphemeralOwner)) &&
		short(s.DataLength) && short(s.NumChildren) && long(int64(s.Pzxid))
}
