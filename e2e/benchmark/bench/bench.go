// Package bench runs troupe bench as a user does, and holds the stories that are told both of troupe and
// of Java. It is for tests, and is not offered to other programs.
package bench

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/troupe/troupe/bench"
	"github.com/troupe/troupe/e2e/testkit/harness"
)

// Job is one troupe bench.
type Job struct {
	*harness.Process
	t      testing.TB
	output bytes.Buffer
}

// Start starts troupe bench with flags in CLIENT_JVMFLAGS. It is brief, unless the arguments say otherwise.
func Start(t testing.TB, servers string, flags []string, args string) *Job {
	t.Helper()
	words := strings.Fields(args)
	scenario := bench.Traffic
	if len(words) > 0 && !strings.HasPrefix(words[0], "-") {
		profile, err := bench.FindProfile(words[0])
		harness.Check(t, err)
		scenario = profile.Settings.Scenario
	}
	all := []string{"bench", "--json", "--connections", "3", "--servers", servers}
	for flag, brief := range map[string]string{"keys": "20", "children": "5", "depth": "8", "warmup": "0", "duration": "50ms", "rounds": "2"} {
		if slices.Contains(scenario.OwnFlags(), flag) {
			all = append(all, "--"+flag, brief)
		}
	}
	j, cmd := &Job{t: t}, harness.Command(t, append(all, words...)...)
	cmd.Env, cmd.Stdout = append(cmd.Env, "CLIENT_JVMFLAGS="+strings.Join(flags, " ")), &j.output
	j.Process = harness.Spawn(t, "troupe bench "+args, cmd)
	return j
}

// Expect requires an exit code and a text on standard error, and returns the output.
func (j *Job) Expect(code int, text string) string {
	j.t.Helper()
	if got := j.Wait(); got != code || !strings.Contains(j.Log(), text) {
		j.t.Fatalf("want code %d and %q, got code %d and:\n%s", code, text, got, &j.output)
	}
	return j.output.String()
}

// Result is Expect for a job that prints JSON.
func (j *Job) Result(code int, text string) (result bench.Result) {
	j.t.Helper()
	harness.Check(j.t, json.Unmarshal([]byte(j.Expect(code, text)), &result))
	return result
}

// RequireClean requires that no node of a run is left.
func RequireClean(t testing.TB, m *harness.Member) {
	t.Helper()
	for path := range harness.DumpMember(t, m) {
		if strings.Contains(path, "troupe-bench") {
			t.Fatalf("%s is left", path)
		}
	}
}

// EveryScenario plays them all, and requires their exact counts.
func EveryScenario(t testing.TB, servers string, flags []string) {
	t.Helper()
	for scenario, counts := range map[string]map[string]int64{
		"sessions": {"open": 3, "exists": 3}, "watches": {"event": 6, "fan-out": 2}, "reconnect": {"resume": 6, "storm": 2}, "fill": {"create": 20},
	} {
		result := Start(t, servers, flags, scenario).Result(0, "")
		for name, count := range counts {
			if m, _ := result.Find(name); m.Count != count || m.Latency.P50 <= 0 || m.Latency.P50 > m.Latency.Max {
				t.Errorf("%s measured %s as %+v", scenario, name, m)
			}
		}
	}
	requireRows(t, servers, flags, "--depth 64 --skew 1 --mix get,set,create,delete,list,multi,batch,exists,sync,watch,ephemeral,sequential", 13)
}

// EveryProfile plays those that model applications.
func EveryProfile(t testing.TB, servers string) {
	t.Helper()
	for profile, rows := range map[string]int{"clickhouse": 2, "large-writes": 2, "large-reads": 2, "queue": 2, "lock": 1, "discovery": 1, "churn": 1} {
		requireRows(t, servers, nil, profile, rows)
	}
}

func requireRows(t testing.TB, servers string, flags []string, args string, rows int) {
	t.Helper()
	// A busy machine can miss so short a run.
	for _, duration := range []string{"100ms", "1s", "10s"} {
		result := Start(t, servers, flags, args+" --duration "+duration).Result(0, "")
		if len(result.Measurements) == rows && !slices.ContainsFunc(result.Measurements, func(m bench.Measurement) bool { return m.Count == 0 }) {
			return
		}
	}
	t.Errorf("%s did not measure all its %d rows", args, rows)
}
