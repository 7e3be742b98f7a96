package actors

import (
	"runtime"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/netio"
)

// loopCount leaves half of GOMAXPROCS to the other actors, since a loop keeps its share while it waits for its sockets.
func loopCount() int { return max(1, runtime.GOMAXPROCS(0)/2) }

// eventLoop joins a front-end loop to a gnet loop of package netio.
type eventLoop struct {
	env.LoopHandler
	net *netio.Loop
}

func (s *system) StartLoop(handler env.LoopHandler) (_ env.EventLoop, err error) {
	l := &eventLoop{LoopHandler: handler}
	l.net, err = s.member.clients.AddLoop(l)
	return l, err
}

func (l *eventLoop) Opened(conn *netio.Conn) netio.Receiver { return l.LoopHandler.Opened(conn) }

func (l *eventLoop) Send(message any) { l.net.Post(func() { l.Handle(message) }) }

func (l *eventLoop) Wake() { l.net.Wake() }

func (l *eventLoop) WakeAfter(caller env.Ref) {
	if r, hasMailbox := caller.(*ref); !hasMailbox || !r.mailbox.visitAfterwards(l.net) {
		l.Wake()
	}
}

func (l *eventLoop) BufferedBytes() int { return l.net.BufferedBytes() }
