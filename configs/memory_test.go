package configs

import (
	"strings"
	"testing"
	"testing/fstest"
)

func container(limit string) fstest.MapFS {
	return fstest.MapFS{
		"proc/self/cgroup":         {Data: []byte("0::/\n")},
		"proc/self/mountinfo":      {Data: []byte("731 730 0:27 / /sys/fs/cgroup ro,nosuid - cgroup2 cgroup rw\n")},
		"sys/fs/cgroup/memory.max": {Data: []byte(limit + "\n")},
	}
}

func TestMemoryInEffect(t *testing.T) {
	const byCgroup = " by /sys/fs/cgroup/memory.max"
	for _, c := range []struct{ lines, cgroup, limit, budget, warning string }{
		{"", "max", "no limit", "128MiB", ""},
		{"", "268435456", "256MiB" + byCgroup, "64MiB", ""},
		{"", "4294967296", "4GiB" + byCgroup, "128MiB", ""},
		{"memoryLimit=0\nclientMemoryLimit=0", "268435456", "256MiB" + byCgroup, "64MiB", ""},
		{"memoryLimit=100m", "268435456", "100MiB by memoryLimit", "25MiB", ""},
		{"clientMemoryLimit=1g", "max", "no limit", "1GiB", ""},
		{"clientMemoryLimit=1g", "268435456", "256MiB" + byCgroup, "1GiB", "leaves nothing"},
		{"", "25165824", "24MiB" + byCgroup, "8MiB", "too little"},
	} {
		got := memoryUnder(container(c.cgroup), alone(c.lines).clean(t))
		if !strings.HasSuffix(got.String(), c.limit+", and the budget for clients is "+c.budget) {
			t.Errorf("%+v: %v", c, got)
		}
		warnings := strings.Join(got.Warnings(), "\n")
		if (warnings == "") != (c.warning == "") || !strings.Contains(warnings, c.warning) {
			t.Errorf("%+v: the warnings are %q", c, warnings)
		}
	}
}
