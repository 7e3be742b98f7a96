package frontend

import (
	"slices"
	"time"
)

// This file lets a member that is about to stop answer what it has taken.

// drainPatience is how long a stop waits for clients that do not read their last replies.
const drainPatience = time.Second

// finishDraining passes the drains on once every request is answered, or no role is coming to answer them.
func (l *loop) finishDraining() {
	if l.admission.pendingRequests > 0 && (l.service.role != nil || l.holdUntil != 0) {
		return
	}
	sendBy := &l.drains[0].SendBy
	if *sendBy == 0 {
		*sendBy = l.now + drainPatience
	}
	if l.now < *sendBy && slices.ContainsFunc(l.clients.all, (*client).hasUnsentOutput) {
		return
	}
	for _, drain := range l.drains {
		if next := l.nextLoop(); next.index != 0 {
			next.self.Send(drain)
		} else {
			drain.ReplyTo.Send(drain.Result)
		}
	}
	l.drains = nil
}

func (c *client) hasUnsentOutput() bool {
	return !c.backlog.isEmpty() || c.conn.Full(1) || c.watcher != nil && c.watcher.HasEvents()
}
