package sim

import (
	"fmt"
	"strings"

	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

func describeWrite(w zab.Write) string {
	switch w := w.(type) {
	case zab.Append:
		return fmt.Sprintf("%v to %v", w.Batch.First, w.Batch.Last)
	case zab.SaveMembership:
		active, newest := w.Known.Active, w.Known.Newest()
		return fmt.Sprintf("voters %v of version %v, then %v of %v", active.Voters(), active.Version, newest.Voters(), newest.Version)
	case zab.Install:
		return fmt.Sprintf("a snapshot at %v", w.View.Zxid())
	}
	return fmt.Sprintf("%T%+v", w, w)
}

func describePackets(packets []byte) string {
	var each []string
	for p := range eachPacket(packets) {
		text := p.Type.String()
		if p.Zxid != wire.NoZxid {
			text += " " + p.Zxid.String()
		}
		if txn := wire.Txn(p.Data); p.Type == wire.PacketProposal || p.Type == wire.PacketInform {
			text += fmt.Sprintf(" (op %d of %v)", txn.Op(), txn.Session())
		}
		each = append(each, text)
	}
	return strings.Join(each, ", ")
}

func describeVote(n election.Notification) string {
	state := [...]string{election.Looking: "looking", election.Following: "following", election.Leading: "leading", election.Observing: "observing"}
	return fmt.Sprintf("%s, round %d, for %d at %v in epoch %d, config %v, suspects %t, healing %t, yields %t, joining %t", state[n.State], n.Round, n.Leader, n.Zxid, n.Epoch, n.Config.Version, n.Suspects, n.Healing, n.Yields, n.Joining)
}
