package role

import (
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

// proposer is the role of a leader. The order of its mailbox is the order of all writes, and it
// counts the ACKs as they come out of it.
type proposer struct {
	*role
	leader *zab.Leader
}

func (p *proposer) Handle(message any) {
	switch request := message.(type) {
	case msg.Start:
		p.leader = zab.NewLeader(p.replica, p, p.member.Now())
		p.core, p.replicator = p.leader, p.leader
	case msg.Restore:
		at, err := p.restore(request.Backup)
		p.directory.Elector.Send(msg.RestoreBegun{Backup: request.Backup, At: at, Err: err})
	default:
		p.handle(message)
	}
	p.handBackIfEnded()
}

func (p *proposer) restore(backup *msg.Backup) (wire.Zxid, error) {
	if p.ended {
		return 0, msg.ErrNotLeading
	}
	at, err := p.leader.Restore(p.member.Now(), backup.LastZxid, backup.Take)
	if err != nil {
		return 0, err
	}
	p.member.Log.Info().Msg("a restore begins, and holds back new writes")
	p.scheduleFlush()
	return at, nil
}
