package sim

import (
	"time"
)

// fault is one kind of mishap.
type fault struct {
	name string
	fits func(*shape) bool
	// strike does it to a running member, or near it, until the given time. It reports whether it could.
	strike func(p *process, until time.Duration) bool
}

const foreignHistory = "foreign history"

func allFaults() []*fault {
	always := func(*shape) bool { return true }
	ensemble := func(s *shape) bool { return s.servers > 1 }
	return []*fault{
		{"kill", always, (*process).kill},
		{"power cut", always, func(p *process, until time.Duration) bool { p.crash(true, until-p.now); return true }},
		{"power cut of all members", ensemble, (*process).blackOut},
		{"crash inside a file operation", always, (*process).tearWrite},
		{"crash during recovery", always, (*process).crashTwice},
		{"I/O error", always, (*process).failDisk},
		{"full disk", always, (*process).fillDisk},
		{"damaged disk", func(s *shape) bool { return s.servers > 1 }, (*process).damageDisk},
		{"damaged last frame", ensemble, (*process).damageLastFrame},
		{"bit rot", always, (*process).rotDisks},
		{"empty disk", ensemble, (*process).replaceDisk},
		// A member without a quorum cannot know that its disk is not ours, and would serve that tree read-only.
		{foreignHistory, func(s *shape) bool { return s.servers > 1 && !s.readOnlyMode }, (*process).mountForeignDisk},
		{"upgrade from a release without identities", always, (*process).upgradeAll},
		{"hand-over", ensemble, (*process).askForHandOver},
		{"SIGTERM", always, (*process).terminate},
		{"slow disk", always, func(p *process, until time.Duration) bool { p.slowDiskUntil = until; return true }},
		{"hung disk", always, (*process).hangDisk},
		{"pause", always, (*process).freeze},
		{"delays", always, (*process).delay},
		{"broken connection", always, (*process).breakConnection},
		{"slow link", ensemble, (*process).slowLink},
		{"cut link", ensemble, (*process).cutLink},
		{"one-way link", ensemble, (*process).cutOneWay},
		{"isolated member", ensemble, (*process).isolate},
		{"member silent for syncLimit", ensemble, (*process).silence},
		{"partition", ensemble, (*process).partition},
		{"lagging event loop", always, (*process).lagLoop},
		{"slow reader", func(s *shape) bool { return s.socketBytes < roomy }, (*process).readSlowly},
		{"slow reader of an isolated member", func(s *shape) bool { return s.socketBytes < roomy && s.voters > 2 }, (*process).strandSlowReader},
		{"expiry during a change of passwords", func(s *shape) bool { return s.upgrades && s.voters > 1 }, (*process).expireDuringUpgrade},
		{"member misses a change of passwords", func(s *shape) bool { return s.upgrades && s.readOnlyMode }, (*process).missPasswordChange},
		{"long loss of quorum", func(s *shape) bool { return s.readOnlyMode }, (*process).loseQuorum},
		{"names do not resolve", ensemble, (*process).failNames},
		{"blocked quorum port", ensemble, (*process).blockQuorumPort},
		{"blocked election port", ensemble, (*process).blockElectionPort},
		{"backup and restore", func(s *shape) bool { return s.restores }, (*process).backUp},
		{"write delayed beyond a move", func(s *shape) bool { return s.voters > 1 }, (*process).delayWriteBeyondMove},
		{"power cut during a join", func(s *shape) bool { return s.reconfigEnabled }, (*process).interruptJoin},
		{"limit or ban", always, (*process).restrictClients},
		{"operator expires a session", always, (*process).expireSession},
		{"operator closes a connection", always, (*process).closeConnection},
		{"client cut off", always, (*process).cutClient},
		{"client moves", always, (*process).moveClient},
	}
}

func (w *world) writeTime() time.Duration { return 3*w.latency + w.syncTime }

// fillPipelines returns a wait after which some of the calls are under way.
func (w *world) fillPipelines() time.Duration {
	for _, c := range w.clients {
		w.after(w.upTo(w.writeTime()), c.pipeline)
	}
	return w.upTo(2 * w.writeTime())
}

// nextFault lets the clients fill their pipelines, and strikes while those writes are under way.
func (w *world) nextFault() {
	w.after(w.upTo(2*w.faultGap), func() {
		if w.now >= w.calmAt {
			return
		}
		if !w.oneIn(4) {
			w.fillPipelines()
		}
		moment := w.writeTime()
		for range pick(&w.agenda, 1, 1, 2, 3) {
			w.after(w.upTo(2*moment), func() { w.strike(w.victim()) })
		}
		if w.oneIn(4) {
			// About now an election is under way.
			w.after(w.upTo(2*moment+20*time.Millisecond), func() { w.inflict(&fault{name: "client moves", strike: (*process).moveClient}, w.victim()) })
		}
		if w.reconfigEnabled && w.oneIn(2) {
			w.after(w.upTo(moment), func() { w.inflict(&fault{name: "reconfig", strike: (*process).askForAnyReconfig}, w.victim()) })
		}
		w.nextFault()
	})
}

// victim is a leader half of the time.
func (w *world) victim() *member {
	if w.oneIn(2) {
		for _, m := range w.members {
			if p := m.process; p != nil && p.status.leading {
				return m
			}
		}
	}
	return pick(&w.agenda, w.members...)
}

func (w *world) strike(m *member) { w.inflict(pick(&w.agenda, w.menu...), m) }

func (w *world) inflict(f *fault, m *member) {
	if w.now >= w.calmAt || m.process == nil {
		return
	}
	until := min(w.now+w.spread(2*max(w.syncLimit, 2*time.Second), 4), w.calmAt)
	if f.strike(m.process, until) {
		w.say("FAULT %s at %d until %.6f", f.name, m.id, until.Seconds())
		w.faults[f.name]++
	}
}

func (p *process) kill(until time.Duration) bool {
	p.crash(false, until-p.now)
	return true
}

func (p *process) freeze(until time.Duration) bool {
	p.pausedUntil = max(p.pausedUntil, until)
	return true
}

func (p *process) blackOut(until time.Duration) bool {
	for _, m := range p.members {
		if m.process != nil {
			m.process.crash(true, p.upTo(until-p.now))
		}
	}
	return true
}

// tearWrite lets the disk die within the next few operations. The journal finds out, and crashes.
func (p *process) tearWrite(time.Duration) bool {
	p.disk.CrashAt(p.random.IntN(pick(&p.agenda, 2, 4, 24)))
	return true
}

func (p *process) failDisk(time.Duration) bool {
	p.disk.FailAt(p.random.IntN(pick(&p.agenda, 2, 4, 24)))
	return true
}

func (p *process) fillDisk(until time.Duration) bool {
	m := p.member
	m.fullDiskUntil = max(m.fullDiskUntil, until)
	m.disk.FillAt(p.random.IntN(pick(&p.agenda, 2, 24)))
	m.at(until, func() {
		if m.now >= m.fullDiskUntil {
			m.disk.MakeRoom()
		}
	})
	return true
}

func (p *process) crashTwice(until time.Duration) bool {
	p.crash(p.oneIn(2), until-p.now)
	p.disk.CrashAt(p.random.IntN(80))
	return true
}

func (p *process) delay(until time.Duration) bool {
	for other := range place(places) {
		if p.oneIn(2) {
			p.routes[p.endpoint.place][other].slowUntil = until
		}
		if p.oneIn(2) {
			p.routes[other][p.endpoint.place].slowUntil = until
		}
	}
	return true
}

func (p *process) breakConnection(time.Duration) bool {
	if len(p.sockets) == 0 {
		return false
	}
	// The newer ones are the links of the present role and the clients.
	p.sockets[len(p.sockets)-1-p.random.IntN(1+p.random.IntN(len(p.sockets)))].reset()
	return true
}

func (w *world) cut(from, to place, until time.Duration) {
	way := &w.routes[from][to]
	way.cutUntil = max(way.cutUntil, until)
}

func (w *world) sever(a, b place, until time.Duration) {
	w.cut(a, b, until)
	w.cut(b, a, until)
}

func (p *process) anyOther() place {
	return place((int(p.id)+p.random.IntN(p.servers-1))%p.servers + 1)
}

func (p *process) cutLink(until time.Duration) bool {
	p.sever(p.endpoint.place, p.anyOther(), until)
	return true
}

// cutOneWay makes the member deaf or mute, towards one other or towards all.
func (p *process) cutOneWay(until time.Duration) bool {
	deaf, all, one := p.oneIn(2), p.oneIn(2), p.anyOther()
	for other := place(1); int(other) <= p.servers; other++ {
		if (all || other == one) && deaf {
			p.cut(other, p.endpoint.place, until)
		} else if all || other == one {
			p.cut(p.endpoint.place, other, until)
		}
	}
	return true
}

// isolate leaves the member its clients.
func (p *process) isolate(until time.Duration) bool {
	for _, m := range p.members {
		p.sever(p.endpoint.place, m.place(), until)
	}
	return true
}

// silence lasts long enough for the others to go on without the member, and for its clients' sessions to expire.
func (p *process) silence(time.Duration) bool {
	return pick(&p.agenda, p.isolate, p.isolate, p.freeze)(min(p.now+p.syncLimit+p.upTo(p.tick), p.calmAt))
}

func (p *process) partition(until time.Duration) bool {
	order, size := p.random.Perm(p.servers), 1+p.random.IntN(p.servers-1)
	for _, a := range order[:size] {
		for _, b := range order[size:] {
			p.sever(place(a+1), place(b+1), until)
		}
	}
	return true
}

func (p *process) cutClient(until time.Duration) bool {
	c := pick(&p.agenda, p.clients...)
	for _, m := range p.members {
		p.sever(c.place, m.place(), until)
	}
	return true
}

func (p *process) moveClient(time.Duration) bool {
	c := pick(&p.agenda, p.clients...)
	if !c.ready() {
		return false
	}
	c.move()
	return true
}

func (p *process) lagLoop(until time.Duration) bool {
	l := pick(&p.agenda, p.loops...)
	l.laggingUntil = max(l.laggingUntil, until)
	return true
}

// loseQuorum lasts long enough for the member to go read-only.
func (p *process) loseQuorum(time.Duration) bool {
	return p.isolate(min(p.now+p.syncLimit+2*time.Second+p.upTo(2*time.Second), p.calmAt))
}
