package actors

import (
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/netio"
)

// mailbox is protoactor's queue and dispatcher in one. The library's own cannot let a sender run an actor
// for one message only, and waking a thread costs more than most of our messages do.
type mailbox struct {
	invoker actor.MessageInvoker
	// wake is read by the actor's goroutine. It is nil for an actor that its senders run.
	wake chan struct{}

	mu           sync.Mutex
	system, user ring.Queue[any]
	// running says that some goroutine has the actor. Without it, both queues are empty.
	running bool
	// suspended follows a panic. It belongs to whoever has the actor, and is for good, since the member stops.
	suspended bool
	// isLent says that a sender has the actor, and owed has the loops to which it owes a turn. They too belong to whoever has the actor.
	isLent bool
	owed   owedTurns
}

// owedTurns is a few, since one sender takes them one after the other. The first ones are set.
type owedTurns [2]*netio.Loop

// visitAfterwards reports whether the loop will get a turn once the actor's sender has let go of it.
func (b *mailbox) visitAfterwards(loop *netio.Loop) bool {
	for i := 0; b.isLent && i < len(b.owed); i++ {
		if b.owed[i] == nil || b.owed[i] == loop {
			b.owed[i] = loop
			return true
		}
	}
	return false
}

// direct wraps a message that its sender delivers itself if the actor is idle. Otherwise it queues like any
// other. Whatever comes meanwhile is left to the actor's goroutine, so a busy actor cannot keep the sender.
type direct struct {
	message any
	// andFlush includes the flush that the actor sends itself, if that is next.
	andFlush bool
}

func (b *mailbox) RegisterHandlers(invoker actor.MessageInvoker, _ actor.Dispatcher) {
	b.invoker = invoker
}

func (b *mailbox) Start() {}

func (b *mailbox) UserMessageCount() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.user.Len()
}

func (b *mailbox) PostSystemMessage(message any) {
	if b.claim(&b.system, message, b.wake == nil) {
		b.deliver(message, true)
		b.run()
	}
}

func (b *mailbox) PostUserMessage(message any) {
	d, isDirect := message.(direct)
	if isDirect {
		message = d.message
	}
	if !b.claim(&b.user, message, isDirect || b.wake == nil) {
		return
	}
	if b.wake == nil {
		b.deliver(message, false)
		b.run()
		return
	}
	b.isLent = true
	b.deliver(message, false)
	if d.andFlush && b.takeFlush() {
		b.deliver(env.Flush{}, false)
	}
	owed := b.owed
	b.isLent, b.owed = false, owedTurns{}
	b.giveBack()
	for _, loop := range owed {
		if loop != nil {
			loop.Visit()
		}
	}
}

// claim reports whether the caller now has the actor. If not, the message is queued, and somebody else has.
func (b *mailbox) claim(queue *ring.Queue[any], message any, willing bool) bool {
	b.mu.Lock()
	idle := !b.running
	b.running = true
	if !idle || !willing {
		queue.Push(message)
	}
	b.mu.Unlock()
	if idle && !willing {
		b.wake <- struct{}{} // There is room, since the last was taken before the actor became idle.
	}
	return idle && willing
}

func (b *mailbox) takeFlush() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.system.Len() > 0 || b.user.Len() == 0 {
		return false
	}
	_, isFlush := (*b.user.At(0)).(env.Flush)
	if isFlush {
		b.user.Pop()
	}
	return isFlush
}

func (b *mailbox) giveBack() {
	b.mu.Lock()
	more := b.system.Len()+b.user.Len() > 0
	b.running = more
	b.mu.Unlock()
	if more {
		b.wake <- struct{}{}
	}
}

// run delivers until the actor is idle. System messages overtake the others.
func (b *mailbox) run() {
	for {
		b.mu.Lock()
		queue := &b.system
		if queue.Len() == 0 {
			queue = &b.user
		}
		b.running = queue.Len() > 0
		if !b.running {
			b.mu.Unlock()
			return
		}
		message := queue.Pop()
		b.mu.Unlock()
		b.deliver(message, queue == &b.system)
	}
}

func (b *mailbox) deliver(message any, isSystem bool) {
	defer func() {
		if reason := recover(); reason != nil {
			b.invoker.EscalateFailure(reason, message)
		}
	}()
	if _, suspends := message.(*actor.SuspendMailbox); suspends {
		b.suspended = true
	} else if isSystem {
		b.invoker.InvokeSystemMessage(message)
	} else if !b.suspended {
		b.invoker.InvokeUserMessage(message)
	}
}
