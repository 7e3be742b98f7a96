package sim

import (
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/internal/ring"
)

// mailbox runs an actor that has a goroutine of its own in production. The seed decides when that gets a core.
type mailbox struct {
	process *process
	name    env.Name
	actor   env.Actor
	queue   ring.Queue[any]
	// running says that the actor is handling a message, or is due to. Without it the queue is empty.
	running bool
	// blocked says that the actor waits for a link, in the last message that it has taken.
	blocked bool
	// waitedForDisk says that the time of an fsync has passed for the first message in the queue.
	waitedForDisk bool
	stopped       bool
	// run is m.runQueue, bound once.
	run func()
}

func newMailbox(p *process, name env.Name) *mailbox {
	m := &mailbox{process: p, name: name}
	m.run = m.runQueue
	return m
}

func (m *mailbox) Send(message any) {
	if m.stopped || m.process.dead {
		return
	}
	m.queue.Push(message)
	if m.running {
		return
	}
	m.running = true
	if _, isTick := message.(msg.Tick); isTick {
		m.process.soon(m.run) // Most messages are ticks, and a late one is no different from a later one.
	} else {
		m.process.after(m.process.schedulingDelay(), m.run)
	}
}

func (m *mailbox) SendDirect(message any) { m.sendDirect(message, false) }

func (m *mailbox) SendDirectAndFlush(message any) { m.sendDirect(message, true) }

func (m *mailbox) sendDirect(message any, andFlush bool) {
	// The actor's goroutine may not have gone to sleep yet.
	if m.running || m.stopped || m.process.dead || m.process.oneIn(4) {
		m.Send(message)
		return
	}
	m.running = true
	m.deliver(message)
	if andFlush && m.queue.Len() > 0 && *m.queue.At(0) == any(env.Flush{}) {
		m.deliver(m.queue.Pop())
	}
	m.running = m.queue.Len() > 0 || m.blocked
	if m.running {
		m.process.after(m.process.schedulingDelay(), m.run)
	}
}

func (m *mailbox) Queued() int { return m.queue.Len() }

func (m *mailbox) Stop() {
	m.stopped = true
	m.queue = ring.Queue[any]{}
}

func (m *mailbox) runQueue() {
	p := m.process
	if p.now < p.pausedUntil {
		p.at(p.pausedUntil+p.wakeJitter(), m.run)
		return
	}
	for !p.dead && !m.blocked && m.queue.Len() > 0 {
		if wait := m.diskWait(); wait > 0 {
			p.after(wait, m.run)
			return
		}
		m.deliver(m.queue.Pop())
		if m.queue.Len() > 0 && p.oneIn(8) {
			p.after(p.schedulingDelay(), m.run) // It is preempted.
			return
		}
	}
	m.running = m.blocked
}

// diskWait returns how long the next message takes if it makes the journal sync. The time passes before the
// message is handled, so that a crash meanwhile loses what is buffered.
func (m *mailbox) diskWait() time.Duration {
	if m.name != env.Journal || !m.process.mustSync() {
		return 0
	}
	switch (*m.queue.At(0)).(type) {
	case env.Flush, msg.RoleEnded:
		// A disk may hang for longer than was known when the fsync began.
		m.waitedForDisk = !m.waitedForDisk || m.process.now < m.process.hungDiskUntil
		if m.waitedForDisk {
			return 1 + m.process.fsyncTime()
		}
	}
	return 0
}

// delivery is a message that is being handled.
type delivery struct {
	to      *mailbox
	message any
}

func (m *mailbox) deliver(message any) {
	p := m.process
	outer := p.handling
	p.handling = delivery{m, message}
	if m.name == env.Role {
		p.beforeRoleHandles(message)
	}
	m.actor.Handle(message)
	p.handling = outer
}

func (m *mailbox) unblock() {
	if m.blocked {
		m.blocked = false
		m.process.after(m.process.schedulingDelay(), m.run)
	}
}

// inlineMailbox is that of an actor which its senders run.
type inlineMailbox struct {
	actor            env.Actor
	queue            ring.Queue[any]
	running, stopped bool
}

func (m *inlineMailbox) Send(message any) {
	m.queue.Push(message)
	if m.running {
		return
	}
	m.running = true
	for m.queue.Len() > 0 {
		if next := m.queue.Pop(); !m.stopped {
			m.actor.Handle(next)
		}
	}
	m.running = false
}

func (m *inlineMailbox) SendDirect(message any) { m.Send(message) }

func (m *inlineMailbox) SendDirectAndFlush(message any) { m.Send(message) }

func (m *inlineMailbox) Queued() int { return m.queue.Len() }

func (m *inlineMailbox) Stop() { m.stopped = true }
