package sim

import (
	"fmt"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// shape is what a seed decides before the run: the ensemble, its settings and the kinds of fault.
type shape struct {
	voters, servers, clientCount                                int
	standalone, reconfigEnabled, observerMasters, localSessions bool
	firstMembers                                                membership.Config
	firstView                                                   *tree.View
	tick, initLimit, syncLimit                                  time.Duration
	leaderTimeout                                               time.Duration
	lastCounter                                                 uint32
	// tickPeriod is how often the actors look at their deadlines.
	tickPeriod                          time.Duration
	readOnlyMode, restores, linksUseTLS bool
	flowControl
	// largeValues says that some writes have up to 40 KB, and that the buffers have room for those.
	largeValues bool
	// upgrades says that the members may lose their identities, all at once.
	upgrades bool
	// gentle runs have one fault at a time, which clients of the other members must not notice.
	gentle bool
	// transfer, if set, is the one slow thing that the run has in place of faults.
	transfer transfer
	// besieged runs go on after the storm, with faults that spare only a quorum.
	besieged bool
	// latency and syncTime are the most that a packet and an fsync take while nothing is wrong.
	latency, syncTime time.Duration
	// Faults come about faultGap apart, and all have ended at calmAt.
	faultGap, calmAt time.Duration
	menu             []*fault
	// ambushes is how many more faults may be aimed at a catch-up or a reconfig.
	ambushes int
}

const maxFieldBytes = 1 << 20

func (w *world) drawShape() shape {
	const ms = time.Millisecond
	a := &w.agenda
	s := shape{
		voters: pick(a, 1, 3, 3, 3, 3, 3, 5, 5), clientCount: pick(a, 2, 3, 4), firstView: tree.New(),
		tick: pick(a, 200*ms, 500*ms, 500*ms, 2000*ms), latency: pick(a, ms/5, 2*ms, 10*ms), syncTime: pick(a, ms/5, 2*ms, 10*ms),
		faultGap: pick(a, 500*ms, 1000*ms, 2000*ms), ambushes: pick(a, 0, 3, 8),
	}
	s.servers = s.voters + pick(a, 0, 0, 0, 1, 1, 2)
	s.standalone = s.servers == 1 && !a.oneIn(4)
	s.reconfigEnabled = !s.standalone && s.servers > 1 && a.oneIn(3)
	s.observerMasters = s.servers > s.voters && a.oneIn(3)
	s.initLimit, s.syncLimit = pick(a, 5*s.tick, 10*s.tick), pick(a, 2*s.tick, 5*s.tick)
	s.calmAt = 4*s.faultGap + 4*s.tick + 3*time.Second
	s.leaderTimeout = pick(a, 0, 400*ms, 1500*ms)
	s.lastCounter = pick[uint32](a, 20, 60, wire.LastCounter, wire.LastCounter, wire.LastCounter)
	s.gentle = s.voters >= 3 && a.oneIn(6)
	if s.gentle {
		s.reconfigEnabled, s.observerMasters, s.ambushes = false, false, 0
		s.tick, s.initLimit, s.syncLimit, s.leaderTimeout = 800*ms, 8*time.Second, 4*time.Second, pick(a, 800*ms, 1500*ms)
		s.calmAt, s.lastCounter = 8*time.Second, pick[uint32](a, 320, wire.LastCounter, wire.LastCounter, wire.LastCounter, wire.LastCounter)
	}
	for id := range wire.ServerID(s.servers) {
		must(s.firstMembers.Set(fmt.Sprint("server.", id+1), serverLine(id+1, int(id) >= s.voters)))
	}
	if s.voters >= 3 && !s.gentle && !s.reconfigEnabled && a.oneIn(6) {
		must(s.firstMembers.Set("group.1", "1:2:3"))
		must(s.firstMembers.Set(fmt.Sprint("weight.", 1+a.random.IntN(3)), pick(a, "0", "2", "3")))
		for id := 4; id <= s.voters; id++ {
			must(s.firstMembers.Set(fmt.Sprint("group.", id), fmt.Sprint(id)))
		}
	}
	s.besieged = s.servers >= 3 && !s.gentle && a.oneIn(2)
	s.upgrades = a.oneIn(4)
	s.readOnlyMode = s.servers > 1 && !s.gentle && a.oneIn(6)
	if s.upgrades && s.readOnlyMode {
		s.calmAt += s.syncLimit + 3*time.Second // Time for a member that misses the upgrade to begin read-only mode.
	}
	// Only a local session can be served without a quorum.
	s.localSessions = !s.standalone && a.oneIn(8) || s.readOnlyMode && !a.oneIn(4)
	s.restores, s.linksUseTLS = a.oneIn(3), a.oneIn(4)
	s.flowControl = a.drawFlowControl(s.gentle)
	s.drawTransfer(a)
	s.largeValues = !s.gentle && s.transfer == "" && a.oneIn(12)
	if s.largeValues {
		s.flowControl = flowControl{socketBytes: roomy, linkBytes: roomy, outputBytes: roomy, tightWindow: s.tightWindow}
	}
	s.tickPeriod = env.NewSettings(configs.Config{TickTime: s.tick, LeaderTimeout: s.leaderTimeout}).TickPeriod
	if s.standalone && s.lastCounter == wire.LastCounter && a.oneIn(2) {
		d := s.firstView.Edit()
		d.SetZxid(wire.Zxid(wire.LastCounter - a.random.Int64N(60)))
		s.firstView = d.Freeze()
	}
	// Leaving kinds out lets the others come thick enough to meet.
	for len(s.menu) == 0 {
		for _, f := range allFaults() {
			if f.fits(&s) && a.oneIn(2) {
				s.menu = append(s.menu, f)
			}
		}
	}
	return s
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func serverLine(id wire.ServerID, observer bool) string {
	if observer {
		return fmt.Sprintf("m%d:2888:3888:observer;2181", id)
	}
	return fmt.Sprintf("m%d:2888:3888:participant;2181", id)
}

func (s *shape) kind() string {
	switch {
	case s.standalone:
		return "runs of a standalone server"
	case s.servers > s.voters:
		return fmt.Sprintf("runs of %d voting and some observing", s.voters)
	}
	return fmt.Sprintf("runs of %d voting", s.voters)
}

func (s shape) String() string {
	return fmt.Sprintf("%d voters of %d servers, standalone %t, reconfig %t, observer masters %t, local sessions %t, groups %v, tick %v, initLimit %v, syncLimit %v, leaderTimeout %v, last counter %d, gentle %t, calm at %v, read-only mode %t, %+v",
		s.voters, s.servers, s.standalone, s.reconfigEnabled, s.observerMasters, s.localSessions, s.firstMembers.Hierarchy, s.tick, s.initLimit, s.syncLimit, s.leaderTimeout, s.lastCounter, s.gentle, s.calmAt, s.readOnlyMode, s.flowControl)
}
