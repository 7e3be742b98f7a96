package harness

import (
	"strconv"
	"strings"
)

// SumSamples adds up the samples of a /metrics page whose name and labels begin with prefix.
func SumSamples(page, prefix string) (sum float64, found bool) {
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, prefix) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:]), 64)
		if err != nil {
			return 0, false
		}
		sum, found = sum+value, true
	}
	return sum, found
}

// Metric is SumSamples for the member's page, which must have such a sample.
func (m *Member) Metric(prefix string) float64 {
	m.t.Helper()
	sum, found := SumSamples(m.Get("/metrics").Body, prefix)
	if !found {
		m.t.Fatalf("%v has no metric %s", m, prefix)
	}
	return sum
}
