//go:build compat && linux

package benchmark

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/bench"
	"github.com/troupe/troupe/e2e/testkit/harness"
)

var (
	sizeFlag = flag.String("size", "tiny", "full, or tiny to see only that it works")
	outFlag  = flag.String("out", "", "the folder for the report")
	runsFlag = flag.Int("runs", 1, "how many times everything is measured")
	docsFlag = flag.String("docs", "", "the folder of the manual, to put the figures in")
)

// plan is how much is measured.
type plan struct {
	// warmup is the traffic on new servers of each side. Each measurement then has a lead-in of its own.
	warmup, leadIn [3]time.Duration
	measure, alone time.Duration
	// crowd is how many clients send one request at a time.
	crowd, sessions, nodes int
	// rate is that of the writes beside snapshots, which come this far apart.
	rate          int
	snapshotEvery time.Duration
}

func plans() map[string]plan {
	const s, ms = time.Second, time.Millisecond
	return map[string]plan{
		"full": {
			warmup: [3]time.Duration{s, 20 * s, 20 * s}, leadIn: [3]time.Duration{s, 2 * s, 2 * s}, measure: 3 * s, alone: s,
			crowd: 999, sessions: 15_000, nodes: 1_000_000, rate: 10_000, snapshotEvery: 2 * s,
		},
		"tiny": {
			warmup: [3]time.Duration{20 * ms, 100 * ms, 100 * ms}, measure: 50 * ms, alone: 20 * ms,
			crowd: 30, sessions: 50, nodes: 2_000, rate: 2_000, snapshotEvery: 50 * ms,
		},
	}
}

// suite is a run of make bench.
type suite struct {
	plan
	report
	throughput, floor, latency, lone, cpu, scale, recovery, snapshot, loops *section
	floorBinary                                                             string
}

func TestReport(t *testing.T) {
	p, known := plans()[*sizeFlag]
	if !known {
		t.Fatalf("the size must be full or tiny, not %q", *sizeFlag)
	}
	// A folder that cannot be made must not cost a whole run.
	out := cmp.Or(*outFlag, t.TempDir())
	harness.Check(t, os.MkdirAll(out, 0o755))
	s := newSuite(t, p)
	for run := range *runsFlag {
		t.Run(fmt.Sprint("run ", run+1), s.measureAll)
	}
	for _, section := range s.Sections {
		for _, f := range section.Figures {
			// CPU time is counted in ticks, and a tiny run may have none.
			if slices.ContainsFunc(f.Samples, func(values []float64) bool {
				return len(values) != *runsFlag || slices.Min(values) <= 0 && section != s.cpu
			}) {
				t.Errorf("%s: %s is %v", section.Title, f.Name, f.Samples)
			}
		}
	}
	harness.Check(t, s.write(out))
	t.Logf("the report is %s/report.md", out)
	if *docsFlag != "" && !t.Failed() {
		harness.Check(t, s.publish(*docsFlag))
	}
}

// measureAll has the sides take turns at each part, so that they meet the machine in the same state.
func (s *suite) measureAll(t *testing.T) {
	for _, part := range []struct {
		name    string
		measure func(t *testing.T, side int)
	}{
		{"one server", func(t *testing.T, side int) { s.traffic(t, side, 1) }},
		{"three members", func(t *testing.T, side int) { s.traffic(t, side, 3) }},
		{"failover", s.leaderKill}, {"sessions", s.idleSessions}, {"tree", s.largeTree},
	} {
		for side, name := range sideNames {
			t.Run(part.name+"/"+name, func(t *testing.T) { part.measure(t, side) })
		}
	}
	s.compareLoops(t)
}

func newSuite(t *testing.T, p plan) *suite {
	s := &suite{plan: p, report: report{Machine: machine(t), Runs: map[string]bench.Result{}}}
	s.Method = []string{
		fmt.Sprintf("This is `make bench SIZE=%s RUNS=%d`. Each figure is the median of the runs, and each ratio the median of their ratios.", *sizeFlag, *runsFlag),
		"The servers ran in turn, and shared the cores and the disk with the load, over loopback.",
		"All have their default durability: a write is acknowledged once a majority has synced it. All have `" + strings.Join(timers, "`, `") + "`.",
		"*Java* is Apache ZooKeeper with G1, both compilers and the 1,000 MB heap of `zkServer.sh`. It logs only warnings, and its admin server is off.",
		"*Tuned Java* has `" + strings.Join(tunedJVM, " ") + "`.",
		fmt.Sprintf("Before traffic is measured, Java gets %v of it to warm up and troupe %v. Nodes hold 100 bytes, unless the row says otherwise.", p.warmup[javaSide], p.warmup[troupeSide]),
	}
	s.throughput = s.section("throughput", "Throughput", fmt.Sprintf("Pipelined work is %d connections with %d requests each in flight, on 1,000 nodes. "+
		"One at a time, it is %d connections. The mix is nine reads to a write. The other rows are the profiles of `troupe bench`. "+
		"%v are measured, after a lead-in of %v for Java and %v for troupe.", connections, depth, p.crowd, p.measure, p.leadIn[javaSide], p.leadIn[troupeSide]), sideNames)
	s.floor = s.section("floor", "Against the floor", "The floor is a server that only moves the same bytes and makes the same fsyncs, on one event loop. "+
		"It has no tree, no sessions and no checksums, so it shows what the kernel, the disk and the load leave. It ran directly after troupe.", []string{"troupe", "the floor"})
	s.floor.isFloor = true
	s.floorBinary = filepath.Join(t.TempDir(), "floor")
	harness.Run(t, "go build", exec.Command("go", "build", "-buildvcs=false", "-o", s.floorBinary, "./floor"))
	s.latency = s.section("latency", "p99 at full load", "From the same runs, so each server is at its own highest rate.", sideNames)
	s.cpu = s.section("cpu", "Server CPU for each", "User and system time of all members, in the same runs.", sideNames)
	s.lone = s.section("lone", "Median latency of a lone client", fmt.Sprintf("One request at a time for %v. Of three members, it uses a follower.", p.alone), sideNames)
	s.scale = s.section("scale", "Many sessions and a large tree", "A new standalone server for each. Memory is resident memory. "+
		"The tree has 1,000 nodes to a parent.", sideNames)
	s.recovery = s.section("recovery", "Start, restart and failover", "A start lasts until a session is granted. A failover is the longest wait of a "+
		"client that writes every millisecond through a follower while the leader gets `kill -9`. That is one kill in a new ensemble, whose JVMs are cold, so it flatters troupe.", sideNames)
	s.snapshot = s.section("snapshot", "troupe's writes during a snapshot", fmt.Sprintf("%s writes a second to %s nodes beside the tree of %s, "+
		"timed from when each is due. One run has no snapshot. Of another, only the writes count that were due while `snapshot.tmp` existed.",
		count(p.rate), count(p.nodes/100), count(p.nodes)), []string{"during a snapshot", "without one"})
	s.loops = s.section("loops", "troupe's event loops", "Pipelined reads on one server, with `GOMAXPROCS` at 4 and at 2. "+
		"The load needs cores too, so a second loop gains only where the machine has one to spare.", []string{"two loops", "one loop"})
	return s
}

func machine(t *testing.T) string {
	cpus, err := os.ReadFile("/proc/cpuinfo")
	harness.Check(t, err)
	model := runtime.GOARCH
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(cpus); found != nil {
		model = string(found[1])
	}
	firstLine := func(name string, args ...string) string {
		line, _, _ := strings.Cut(harness.Run(t, name, exec.Command(name, args...)), "\n")
		return line
	}
	// The last line of df is the type of the file system.
	disk := strings.Fields(harness.Run(t, "df", exec.Command("df", "--output=fstype", t.TempDir())))
	jar := regexp.MustCompile(`zookeeper-(\d[^/ ]*)\.jar`).FindStringSubmatch(strings.Join(harness.ClassPath(t, harness.Java39), " "))
	if jar == nil {
		t.Fatal("the class path has no zookeeper-VERSION.jar")
	}
	return fmt.Sprintf("%d cores of %s, data on %s. troupe built with %s; ZooKeeper %s on %s.",
		runtime.NumCPU(), model, disk[len(disk)-1], runtime.Version(), jar[1], firstLine("java", "--version"))
}
