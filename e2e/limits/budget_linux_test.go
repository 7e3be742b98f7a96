package limits_test

import (
	"context"
	"fmt"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

// What a member says about its memory budget.
const (
	budgetUsedUp   = "the memory for clients is used up"
	budgetMetric   = "troupe_client_memory_limit_bytes"
	usedMetric     = "troupe_client_memory_bytes{"
	shedMetric     = `troupe_disconnects_total{reason="slow_client"}`
	watchersBehind = `troupe_slowdowns_total{reason="watchers_behind"}`
)

// budgetBytes is a member's memory for clients under budgetConfig. In full it is the default.
func budgetBytes() int { return byMode(16*mib, 128*mib) }

func budgetConfig() []string {
	return byMode([]string{fmt.Sprintf("clientMemoryLimit=%dm", budgetBytes()/mib)}, nil)
}

// budgetRoom is how far a member may grow that uses its whole budget. The collector lets the heap double,
// and the member also keeps recent transactions.
func budgetRoom() int { return 2*budgetBytes() + 128*mib }

// sampleBudget reads what the measured member has in use, until the function that it returns is called.
// That ends the measurement, and requires that no sample was beyond the budget and what so many connections may hold on top.
func (r *trial) sampleBudget(connections int) (requireKept func()) {
	const bytesOnTop = 128 << 10
	ctx, cancel := context.WithCancel(r.Context())
	url, result := "http://"+r.server.AdminAddress+"/metrics", make(chan int, 1)
	go func() {
		peak := 0
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			page, _ := harness.Fetch(r, url, nil) // A failed scrape is one sample less.
			used, _ := harness.SumSamples(page.Body, usedMetric)
			peak = max(peak, int(used))
		}
		result <- peak
	}()
	return func() {
		r.Helper()
		r.finish()
		cancel()
		peak := max(<-result, int(r.server.Metric(usedMetric)))
		r.Logf("up to %.1f MiB of the budget were in use", float64(peak)/mib)
		if budget := int(r.server.Metric(budgetMetric)); budget != budgetBytes() || peak > budget+connections*bytesOnTop {
			r.Errorf("%d bytes were in use of a budget of %d, which should be %d", peak, budget, budgetBytes())
		}
	}
}
