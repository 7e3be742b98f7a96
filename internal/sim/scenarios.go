package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/wire"
)

// This file has the faults of several steps, which single faults would take millions of seeds to add up to.

// delayWriteBeyondMove holds up a write until its client has moved to another member, and the lead has changed.
func (p *process) delayWriteBeyondMove(time.Duration) bool {
	c := pick(&p.agenda, p.clients...)
	if !c.ready() {
		return false
	}
	w, changeAt := p.world, p.now+3*p.writeTime()
	w.cut(c.place, c.connection.process().member.place(), min(changeAt+w.upTo(20*w.writeTime()), w.calmAt))
	c.send(c.anyWrite())
	c.move()
	w.at(changeAt, func() {
		if leader := w.leader(); leader != nil && w.now < w.calmAt {
			leader.process.handOver(zab.Anyone, func(error) {})
		}
	})
	return true
}

// readSlowly has a client ask for much, and take its time over the replies.
func (p *process) readSlowly(until time.Duration) bool {
	c := pick(&p.agenda, p.clients...)
	if !c.ready() || c.idle {
		return false
	}
	c.slowUntil = pick(&p.agenda, until, min(p.now+2*c.timeout, p.calmAt))
	// Behind a write, the member takes all the reads at once.
	requests := []*checker.Request{c.anyWrite()}
	for range p.random.IntN(30) {
		requests = append(requests, c.anyRead())
	}
	c.send(requests...)
	c.pipeline()
	return true
}

// strandSlowReader cuts a member off from the others, while one of its clients has replies to read for longer than its timeout.
func (p *process) strandSlowReader(time.Duration) bool {
	const reads = 40
	c := slices.MinFunc(p.clients, func(a, b *client) int { return cmp.Compare(a.timeout, b.timeout) })
	if !c.ready() {
		return false
	}
	c.slowUntil = min(p.now+3*c.timeout, p.calmAt)
	c.crawlsUntil = c.slowUntil
	var requests []*checker.Request
	for range reads {
		requests = append(requests, &checker.Request{Op: wire.OpGetData, Body: wire.AppendBool(wire.AppendString(nil, "/"), false)})
	}
	c.send(requests...)
	return c.connection.process().isolate(c.slowUntil)
}

// expireDuringUpgrade keeps a client away while the ensemble changes to secret passwords, so that the change has to wait for its
// session to expire. As the change ends, the power of all members is cut, and the client comes back.
func (p *process) expireDuringUpgrade(time.Duration) bool {
	w := p.world
	c := slices.MinFunc(w.clients, func(a, b *client) int { return cmp.Compare(a.timeout, b.timeout) })
	if !c.ready() || !p.upgradeAll(p.now) {
		return false
	}
	for _, m := range w.members {
		w.sever(c.place, m.place(), w.calmAt)
	}
	w.awaitsPasswords = func(kind identity.Passwords) bool { return kind == identity.SecretPasswords }
	w.onPasswords = func(leader *process) {
		leader.after(w.upTo(w.writeTime()), func() { leader.blackOutAndReconnect(c) })
	}
	return true
}

func (p *process) blackOutAndReconnect(c *client) {
	w := p.world
	if w.now+w.tick >= w.calmAt {
		return
	}
	p.blackOut(w.now + w.tick)
	for _, m := range w.members {
		w.routes[c.place][m.place()].cutUntil = w.now
		w.routes[m.place()][c.place].cutUntil = w.now
	}
}

// missPasswordChange cuts a member off as the ensemble changes to secret passwords. Once it serves read-only, a client
// brings it a password that it does not know.
func (p *process) missPasswordChange(time.Duration) bool {
	w := p.world
	if !p.upgradeAll(p.now) {
		return false
	}
	w.awaitsPasswords = identity.Passwords.AreSecret
	w.onPasswords = func(leader *process) {
		stale := pick(&w.agenda, w.members...)
		if stale.process == nil || stale.process == leader {
			return
		}
		stale.process.isolate(w.calmAt)
		w.sendNewcomerTo(stale)
	}
	return true
}

// sendNewcomerTo has a client start afresh, open a session, and take it to the member before it has seen any zxid.
// Otherwise it would be refused for being ahead. It does so each second in which the member serves read-only.
func (w *world) sendNewcomerTo(m *member) {
	if w.now >= w.calmAt {
		return
	}
	w.after(time.Second, func() { w.sendNewcomerTo(m) })
	c := pick(&w.agenda, w.clients...)
	if m.process == nil || m.process.status.serving != env.ModeReadOnly || !c.takesReadOnly || !c.ready() {
		return
	}
	c.hangUp()
	c.forgetSession()
	c.memory = checker.Memory{}
	c.leavesFor = m
	c.connect()
}

// notePasswords is told which kind of passwords a leader stores.
func (p *process) notePasswords(kind identity.Passwords) {
	strike := p.onPasswords
	if strike == nil || !p.awaitsPasswords(kind) {
		return
	}
	p.onPasswords = nil
	strike(p)
}

// fallFarBehind has a client with the shortest timeout read slowly for longer than that, while its pings go on. What it
// is behind with is the events of the others' writes, or its own replies.
func (p *process) fallFarBehind(time.Duration) bool {
	const frames = 100
	c := slices.MinFunc(p.clients, func(a, b *client) int { return cmp.Compare(a.timeout, b.timeout) })
	writer := pick(&p.agenda, p.clients...)
	if !c.ready() || !c.idle || !writer.ready() {
		return false
	}
	c.slowUntil = p.now + 2*c.timeout
	if writer == c {
		read := checker.Request{Op: wire.OpGetData, Body: wire.AppendBool(wire.AppendString(nil, "/"), false)}
		requests := []*checker.Request{c.anyWrite()}
		for range frames / 2 {
			requests = append(requests, new(read))
		}
		c.send(requests...)
	} else {
		const recursive = 1
		c.send(&checker.Request{Op: wire.OpAddWatch, Body: wire.AppendInt(wire.AppendString(nil, "/"), recursive)})
		for range frames {
			writer.send(writer.anyWrite())
		}
	}
	p.runUntil(c.slowUntil)
	p.await(checker.Progress, 10*writer.timeout, "answer to all writes", func() bool { return !writer.waitsForLeader() })
	return true
}

// interruptJoin cuts the power of the voters while a server that is to join them has logged more than they have.
// If no server is outside the ensemble, it first removes one.
func (p *process) interruptJoin(until time.Duration) bool {
	w := p.world
	joiner := pick(&w.agenda, w.members...)
	_, config := w.checker.Committed()
	if _, isMember := config.Members.Find(joiner.id); isMember {
		w.askToReconfigure(reconfigRequest("", fmt.Sprint(joiner.id)))
	}
	w.at(until, func() { w.joinAndCutPower(joiner) })
	return true
}

func (w *world) joinAndCutPower(joiner *member) {
	leader := w.leader()
	if leader == nil || leader == joiner || w.now+w.tick >= w.calmAt {
		return
	}
	// With only the leader beside it, no quorum can do without the joiner.
	var leaving string
	for _, m := range w.members {
		if m != leader && m != joiner {
			leaving += fmt.Sprintf("%d,", m.id)
		}
	}
	w.askToReconfigure(reconfigRequest(fmt.Sprintf("server.%d=%s", joiner.id, serverLine(joiner.id, false)), leaving))
	for _, m := range w.members {
		if m == joiner {
			continue
		}
		m.slowDiskUntil = w.now + w.tick
		w.after(w.writeTime(), func() {
			if m.process != nil {
				m.process.crash(true, w.upTo(w.tick))
			}
		})
	}
}

// askToReconfigure reports false if no client is connected.
func (w *world) askToReconfigure(request *checker.Request) bool {
	ready := slices.DeleteFunc(slices.Clone(w.clients), func(c *client) bool { return !c.ready() })
	if len(ready) == 0 {
		return false
	}
	pick(&w.agenda, ready...).send(request)
	return true
}

func reconfigRequest(joining, leaving string) *checker.Request {
	body := wire.AppendBuffer(wire.AppendString(wire.AppendString(nil, joining), leaving), nil)
	return &checker.Request{Op: wire.OpReconfig, Body: wire.AppendLong(body, wire.NoZxid)}
}

// askForAnyReconfig makes one or two servers voters or observers, or removes them.
func (p *process) askForAnyReconfig(time.Duration) bool {
	var joining, leaving string
	for _, i := range p.random.Perm(p.servers)[:pick(&p.agenda, 1, 1, 2)] {
		id := wire.ServerID(i + 1)
		if p.oneIn(4) {
			leaving += fmt.Sprintf("%d,", id)
		} else {
			joining += fmt.Sprintf("server.%d=%s,", id, serverLine(id, p.oneIn(3)))
		}
	}
	return p.askToReconfigure(reconfigRequest(joining, leaving))
}
