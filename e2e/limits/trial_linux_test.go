// Package limits_test tries the limits of docs/limits.md on real processes. Each trial has a cap on the
// server's memory and CPU time, which it reads from Linux, and bystanders that must be served throughout.
package limits_test

import (
	"debug/buildinfo"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

var inFull = flag.Bool("full", false, "run each trial at a tenth of its size and in full, and compare the two")

func TestMain(m *testing.M) { harness.Main(m) }

const mib = 1 << 20

// byMode chooses between the value for `make test` and the one for `make limits`.
func byMode[T any](quick, full T) T {
	if *inFull {
		return full
	}
	return quick
}

// limit is the sizes of a trial, and what the server may spend on it.
type limit struct {
	quick, full int
	// The server may grow by baseBytes, and by bytesEach for each unit of size.
	baseBytes, bytesEach int
	// cpuEach is several times what was measured, to leave room for slow and busy machines.
	cpuEach time.Duration
}

// baseCPU covers the bystanders and idle time.
const baseCPU = 3 * time.Second

// cost is what a trial has added to the server.
type cost struct {
	cpu   time.Duration
	bytes int
}

func (l limit) try(t *testing.T, story func(*trial)) {
	run := func(size int) (spent cost) {
		if !t.Run(fmt.Sprint(size), func(t *testing.T) { spent = l.run(t, size, story) }) {
			t.FailNow()
		}
		return spent
	}
	if !*inFull || l.quick == l.full {
		run(l.quick)
		return
	}
	tenth, full := run(l.full/10), run(l.full)
	// A cost that grew with the square of the size would be a hundredfold.
	if full.cpu > 25*tenth.cpu || full.bytes > 15*tenth.bytes+32*mib {
		t.Errorf("ten times the size costs %v and %d MiB, after %v and %d MiB", full.cpu, full.bytes/mib, tenth.cpu, tenth.bytes/mib)
	}
}

func (l limit) run(t *testing.T, size int, story func(*trial)) cost {
	r := &trial{T: t, size: size}
	story(r)
	r.finish()
	allowed := cost{baseCPU + time.Duration(size)*l.cpuEach, l.baseBytes + size*l.bytesEach}
	if hasRaceDetector(t) {
		allowed = cost{20 * allowed.cpu, 10 * allowed.bytes}
	}
	if r.spent.cpu > allowed.cpu || r.spent.bytes > allowed.bytes {
		t.Errorf("the server took %v and grew by %d MiB; the caps are %v and %d MiB", r.spent.cpu, r.spent.bytes/mib, allowed.cpu, allowed.bytes/mib)
	}
	return r.spent
}

func hasRaceDetector(t *testing.T) bool {
	info, err := buildinfo.ReadFile(os.Getenv("TROUPE_BINARY"))
	harness.Check(t, err)
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// trial is one run at one size.
type trial struct {
	*testing.T
	size int

	server *harness.Member
	before harness.Usage
	spent  cost
	*bystanders
}

// patiently keeps a busy machine from expiring the clients, which send no pings, or ending a link.
func patiently(config ...string) harness.Options {
	return harness.Options{Config: append([]string{"maxSessionTimeout=3600000", "syncLimit=10000"}, config...)}
}

// asShipped has the usual timeouts in full, and is patient in a quick run. Long sessions are still
// allowed, for the clients that send no pings.
func asShipped(config ...string) harness.Options {
	return patiently(append(byMode(nil, []string{"tickTime=2000", "initLimit=10", "syncLimit=5"}), config...)...)
}

func (r *trial) oneMember(options harness.Options) *harness.Member {
	return harness.Start(r, options, harness.Troupe).Members[0]
}

func (r *trial) threeMembers(options harness.Options) *harness.Ensemble {
	return harness.Start(r, options, harness.Troupe, harness.Troupe, harness.Troupe)
}

// standalone starts a server and measures it.
func (r *trial) standalone(config ...string) *harness.Member {
	return r.measure(r.oneMember(patiently(config...)))
}

// measure gives the member its bystanders, and counts what it spends from now on.
func (r *trial) measure(m *harness.Member) *harness.Member {
	r.server, r.bystanders = m, standBy(r.T, m)
	r.othersAreServed()
	r.before = m.Process.Usage()
	return m
}

// finish ends the measurement. A story calls it only if what follows should not count.
func (r *trial) finish() {
	if r.bystanders == nil {
		return
	}
	r.othersAreServed()
	waited, after := r.leave(), r.server.Process.Usage()
	r.spent, r.bystanders = cost{after.CPU - r.before.CPU, after.PeakBytes - r.before.ResidentBytes}, nil
	r.Logf("CPU %.2f s, peak %d MiB (%d added); %v", r.spent.cpu.Seconds(), after.PeakBytes/mib, r.spent.bytes/mib, waited)
}
