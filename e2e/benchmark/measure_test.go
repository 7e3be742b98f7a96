//go:build compat && linux

package benchmark

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe/bench"
	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/internal/client"
)

// connections can be spread evenly over three members.
const connections, depth = 18, 64

// timers are those of ZooKeeper's sample zoo.cfg.
var timers = []string{"tickTime=2000", "initLimit=10", "syncLimit=5"}

// fullJVM undoes what makes the harness's JVMs light.
var fullJVM = []string{"-XX:TieredStopAtLevel=4", "-XX:-UseSerialGC", "-XX:+UseG1GC", "-Xms0", "-Xmx1000m", "-Dzookeeper.preAllocSize=65536"}

// tunedJVM is the fastest that we have found.
var tunedJVM = []string{
	"-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-Dzookeeper.commitProcessor.numWorkerThreads=0", "-Dzookeeper.nio.numWorkerThreads=0",
	"-Dzookeeper.nio.numSelectorThreads=2", "-Dzookeeper.globalOutstandingLimit=5000",
}

// The sides, in the order of a section's.
const (
	troupeSide = iota
	javaSide
	tunedSide
)

var sideNames = []string{"troupe", "Java", "tuned Java"}

func newEnsemble(t *testing.T, side, members int) *harness.Ensemble {
	options, kind := harness.Options{Config: timers}, harness.Java39
	switch side {
	case troupeSide:
		kind = harness.Troupe
	case javaSide:
		options.JVMFlags = fullJVM
	case tunedSide:
		options.JVMFlags = slices.Concat(fullJVM, []string{"-XX:-UseG1GC"}, tunedJVM)
	}
	return harness.New(t, options, slices.Repeat([]harness.Kind{kind}, members)...)
}

// load leaves its nodes, which go with the servers.
func (s *suite) load(servers, mix string) bench.Options {
	o := bench.Options{Settings: bench.Defaults()}
	o.Servers, o.Mix, o.Connections, o.Depth, o.Warmup, o.Duration = servers, mix, connections, depth, s.leadIn[troupeSide], s.measure
	o.Keep, o.Timeout = true, harness.Patience
	return o
}

// run requires a run without errors, and returns one of its measurements.
func (s *suite) run(t *testing.T, name string, o bench.Options, measurement string) bench.Measurement {
	t.Helper()
	// On a busy machine, a tiny run can end before its first reply.
	for ; o.Duration < harness.Patience; o.Duration *= 4 {
		result, err := bench.Run(t.Context(), o)
		if err != nil || result.Failed() > 0 {
			t.Fatalf("%s: %v\n%s", name, err, result.Table())
		}
		if m, _ := result.Find(measurement); m.Count > 0 {
			s.Runs[strings.TrimPrefix(t.Name(), "TestReport/")+"/"+name] = result
			t.Logf("%s: %.0f a second, p50 %.3f ms, p99 %.3f ms", name, m.PerSecond, m.Latency.P50, m.Latency.P99)
			return m
		}
	}
	t.Fatalf("%s measured no %s", name, measurement)
	return bench.Measurement{}
}

// work is a load on a number of members.
type work struct {
	name    string
	members int
	// profile is the name in troupe bench, and row that of its measurement.
	profile, row string
	adjust       func(*bench.Options)
	isHeadline   bool
	floor        floorKind
}

// floorKind says what of a work is compared with the floor.
type floorKind int

const (
	noFloor floorKind = iota
	// rateFloor is for work that fsyncs and links bound, so that the floor's one loop is enough.
	rateFloor
	// cpuFloor is for reads, which more loops would make faster.
	cpuFloor
)

// pipelines is the work of clients that keep many small requests in flight.
func pipelines(name string, members int, mix string, isHeadline bool) work {
	floor := rateFloor
	if mix == "get" {
		floor = noFloor
	}
	return work{name, members, "traffic", bench.Total, func(o *bench.Options) { o.Mix, o.Connections = mix, connections }, isHeadline, floor}
}

func (s *suite) works() []work {
	crowd := func(mix string) func(*bench.Options) {
		return func(o *bench.Options) { o.Mix, o.Connections, o.Depth = mix, s.crowd, 1 }
	}
	const mix = "get=9,set=1"
	return []work{
		pipelines("Pipelined reads", 1, "get", true),
		pipelines("Pipelined writes", 1, "set", false),
		{"Reads, one at a time", 1, "traffic", bench.Total, crowd("get"), true, noFloor},
		{"Reads of 64 KiB", 1, "large-reads", bench.Total, nil, false, cpuFloor},
		{"Lists of a long queue", 1, "queue", bench.Total, nil, true, noFloor},
		pipelines("Pipelined writes", 3, "set", true),
		pipelines("Pipelined mix", 3, mix, false),
		{"Mix, one at a time", 3, "traffic", bench.Total, crowd(mix), false, noFloor},
		{"Passing a lock", 3, "lock", "lock", nil, true, rateFloor},
		{"Changes of a provider", 3, "discovery", "change", func(o *bench.Options) { o.Connections = min(o.Connections, s.crowd) }, false, rateFloor},
		{"Short sessions", 3, "churn", "session", nil, false, rateFloor},
		{"ClickHouse's multis", 3, "clickhouse", bench.Total, nil, true, rateFloor},
		{"Writes of 64 KiB", 3, "large-writes", bench.Total, nil, true, rateFloor},
	}
}

func placeOf(members int) string {
	if members == 1 {
		return ", 1 server"
	}
	return fmt.Sprintf(", %d members", members)
}

func (s *suite) traffic(t *testing.T, side, members int) {
	e := newEnsemble(t, side, members)
	e.StartAll()
	o := s.load(e.ConnectString(), "get,set")
	o.Warmup, o.Duration = 0, s.warmup[side]
	s.run(t, "warm-up", o, bench.Total)

	entry := e.Members[0]
	if members > 1 {
		entry = e.Followers()[0]
	}
	for _, load := range []struct{ name, mix string }{{"Read", "get"}, {"Write", "set"}} {
		o = s.load(entry.Address, load.mix)
		o.Connections, o.Depth, o.Keys, o.Warmup, o.Duration = 1, 1, 10, s.leadIn[troupeSide]/4, s.alone
		s.lone.add(side, load.name+placeOf(members), millis, s.run(t, load.name+" alone", o, bench.Total).Latency.P50)
	}
	for _, w := range s.works() {
		if w.members == members {
			s.measureWork(t, side, e, w)
		}
	}
}

func (s *suite) optionsFor(t *testing.T, side int, e *harness.Ensemble, w work) bench.Options {
	profile, err := bench.FindProfile(w.profile)
	harness.Check(t, err)
	o := bench.Options{Settings: profile.Settings}
	o.Servers, o.Warmup, o.Duration, o.Keep, o.Timeout = e.ConnectString(), s.leadIn[side], s.measure, true, harness.Patience
	o.Keys = min(o.Keys, s.nodes)
	if w.adjust != nil {
		w.adjust(&o)
	}
	return o
}

// runWork also returns the CPU time that all members have spent while it measured.
func (s *suite) runWork(t *testing.T, side int, e *harness.Ensemble, w work) (bench.Measurement, time.Duration) {
	o := s.optionsFor(t, side, e, w)
	spent := map[bench.Phase]time.Duration{}
	o.OnPhase = func(phase bench.Phase) {
		spent[phase] = 0
		for _, m := range e.Members {
			spent[phase] += m.Process.Usage().CPU
		}
	}
	m := s.run(t, w.name, o, w.row)
	return m, spent[bench.Closing] - spent[bench.Measuring]
}

func (s *suite) measureWork(t *testing.T, side int, e *harness.Ensemble, w work) {
	m, cpu := s.runWork(t, side, e, w)
	name := w.name + placeOf(w.members)
	s.throughput.add(side, name, perSecond, m.PerSecond).Headline = w.isHeadline
	s.latency.add(side, name, millis, m.Latency.P99)
	s.cpu.add(side, name, micros, cpu.Seconds()*1e6/float64(m.Count))
	if side == troupeSide && w.floor != noFloor {
		s.addToFloor(0, w, m, cpu)
		t.Run("floor", func(t *testing.T) { s.measureFloor(t, w) })
	}
}

func (s *suite) addToFloor(column int, w work, m bench.Measurement, cpu time.Duration) {
	name := w.name + placeOf(w.members)
	if w.floor == cpuFloor {
		s.floor.add(column, name+", in a second of its CPU time", perSecond, float64(m.Count)/cpu.Seconds())
	} else {
		s.floor.add(column, name, perSecond, m.PerSecond)
	}
}

// measureFloor directly follows troupe's turn at the same work, while troupe is idle.
func (s *suite) measureFloor(t *testing.T, w work) {
	e := newEnsemble(t, troupeSide, w.members)
	for _, m := range e.Members {
		m.Binary = s.floorBinary
	}
	e.StartAll()
	m, cpu := s.runWork(t, troupeSide, e, w)
	s.addToFloor(1, w, m, cpu)
}

func (s *suite) leaderKill(t *testing.T, side int) {
	e := newEnsemble(t, side, 3)
	e.StartAll()
	s.recovery.add(side, "Failover after kill -9 of the leader", millis, s.failover(t, e))
}

// failover returns the longest wait. At a fixed rate, that is as long as no write was possible.
func (s *suite) failover(t *testing.T, e *harness.Ensemble) float64 {
	leader, followers := e.Leader(), e.Followers()
	o := s.load(followers[0].Address+","+followers[1].Address, "set")
	o.Connections, o.Depth, o.Keys, o.Rate, o.Warmup, o.Duration = 1, 1, 1, 1000, s.leadIn[troupeSide], harness.Patience
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var gone atomic.Pointer[time.Time]
	writing, done := make(chan struct{}, 1), make(chan struct{})
	o.OnReply = func(due time.Time, _ time.Duration) {
		select {
		case writing <- struct{}{}:
		default:
		}
		if at := gone.Load(); at != nil && due.After(*at) {
			stop()
		}
	}
	var result bench.Result
	var err error
	go func() {
		defer close(done)
		result, err = bench.Run(ctx, o)
	}()
	select {
	case <-writing:
		leader.Kill()
		gone.Store(new(time.Now()))
	case <-done:
	}
	<-done
	if !errors.Is(err, bench.ErrInterrupted) {
		t.Fatalf("no write followed the kill: %v", err)
	}
	all, _ := result.Find(bench.Total)
	return all.Latency.Max
}

// timeStart starts a standalone server, and returns the milliseconds until it grants a session.
func timeStart(t *testing.T, m *harness.Member) float64 {
	began := time.Now()
	m.Start()
	for ; ; time.Sleep(time.Millisecond + time.Since(began)/100) {
		// A JVM that is starting can leave a handshake unanswered.
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond+time.Since(began)/10)
		conn, _, err := client.Open(ctx, m.Address, harness.Patience, client.Security{})
		cancel()
		if err == nil {
			conn.Close()
			return time.Since(began).Seconds() * 1000
		}
		if m.Process.Exited() || time.Since(began) > harness.Patience {
			t.Fatalf("%v does not start: %v", m, err)
		}
	}
}

func resident(m *harness.Member) float64 { return float64(m.Process.Usage().ResidentBytes) / (1 << 20) }

func (s *suite) idleSessions(t *testing.T, side int) {
	m := newEnsemble(t, side, 1).Members[0]
	s.recovery.add(side, "Start with no data", millis, timeStart(t, m))
	o, memory := s.load(m.Address, "get"), 0.0
	o.Scenario, o.Connections, o.Duration = bench.Sessions, s.sessions, s.alone
	o.OnPhase = func(phase bench.Phase) {
		if phase == bench.Measuring {
			memory = resident(m)
		}
	}
	opened := s.run(t, "idle", o, "open")
	s.scale.add(side, "Memory with "+count(s.sessions)+" idle sessions", mebibytes, memory)
	s.scale.add(side, "Sessions opened", perSecond, opened.PerSecond)
	o.Scenario, o.OnPhase = bench.Watches, nil
	s.scale.add(side, "One change to "+count(s.sessions)+" watchers", millis, s.run(t, "watches", o, "fan-out").Latency.P50)
}

func (s *suite) largeTree(t *testing.T, side int) {
	m := newEnsemble(t, side, 1).Members[0]
	m.Restart()
	o, with := s.load(m.Address, "create"), " with "+count(s.nodes)+" nodes"
	o.Scenario, o.Keys, o.Children = bench.Fill, s.nodes, 1000
	s.scale.add(side, "Nodes created", perSecond, s.run(t, "fill", o, "create").PerSecond)
	s.scale.add(side, "Memory"+with, mebibytes, resident(m)).Headline = true
	before := m.Field("srvr", "Node count:")
	m.Kill()
	s.recovery.add(side, "Restart"+with, millis, timeStart(t, m)).Headline = true
	if after := m.Field("srvr", "Node count:"); after != before {
		t.Fatalf("%s nodes came back of %s", after, before)
	}
	if m.Kind == harness.Troupe {
		s.snapshots(t, m)
	}
}

func (s *suite) compareLoops(t *testing.T) {
	for side, procs := range []string{"4", "2"} {
		t.Run("GOMAXPROCS="+procs, func(t *testing.T) {
			t.Setenv("GOMAXPROCS", procs)
			e := newEnsemble(t, troupeSide, 1)
			e.StartAll()
			s.loops.add(side, "Reads", perSecond, s.run(t, "Reads", s.load(e.ConnectString(), "get"), bench.Total).PerSecond)
		})
	}
}

func count(n int) string { return threeDigits(float64(n)) }
