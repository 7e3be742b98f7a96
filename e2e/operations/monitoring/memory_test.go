package monitoring

import (
	"fmt"
	"strings"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

const softLimit = "go_gc_gomemlimit_bytes"

func TestTheSoftLimitComesFromMemoryLimitUnlessTheEnvironmentSetsIt(t *testing.T) {
	t.Parallel()
	for variable, want := range map[string]float64{"": 344 << 20, "200MiB": 200 << 20} {
		m := harness.New(t, harness.Options{Config: []string{"memoryLimit=400m"}}, harness.Troupe).Members[0]
		cmd := m.Command()
		cmd.Env = append(cmd.Env, "GOMEMLIMIT="+variable)
		process := harness.Spawn(t, "server", cmd)
		process.WaitLog("memory is limited to 400MiB by memoryLimit, and the budget for clients is 100MiB")
		if got := scrape(t, m)[softLimit]; got != want {
			t.Errorf("with GOMEMLIMIT=%s the soft limit is %v, want %v", variable, got, want)
		}
	}
}

func TestATreeThatOutgrowsTheLimitBringsAWarningAndNoEndlessCollection(t *testing.T) {
	t.Parallel()
	const nodes, nodeBytes = 1500, 64 << 10
	m := standalone(t, "memoryLimit=64m")
	c := connect(t, m)
	data := strings.Repeat("x", nodeBytes)
	c.CallEach(nodes, func(i int) raw.Request { return raw.Create(fmt.Sprint("/n", i), data, raw.Plain) })
	m.Process.WaitLog(`"warning":"memory"`)
	before := awaitSamples(t, m, map[string]float64{`troupe_warning{kind="memory"}`: 1})
	if before[softLimit] < nodes*nodeBytes {
		t.Errorf("the soft limit, %v, is below the size of the data", before[softLimit])
	}

	// A heap with no headroom is collected after every few of these.
	const writes = 500
	for range writes {
		c.Call(raw.SetData("/n0", data, raw.AnyVersion))
	}
	const collections = "go_gc_duration_seconds_count"
	if got := scrape(t, m)[collections] - before[collections]; got > writes/5 {
		t.Errorf("%d writes took %v collections", writes, got)
	}
}
