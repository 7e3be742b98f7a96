package netio

import (
	"fmt"
	"testing"
	"time"
)

func TestAHostsMistakeIsLoggedOnceInAPeriod(t *testing.T) {
	var r Repeats
	now := time.Now()
	for _, c := range []struct {
		after         time.Duration
		address, text string
		want          bool
	}{
		{0, "127.0.0.1:1", "a length of 7", true},
		{time.Minute, "127.0.0.1:2", "a length of -80", false},
		{time.Minute, "127.0.0.1:3", "plain text", true},
		{time.Minute, "127.0.0.2:1", "plain text", true},
		{repeatPeriod, "127.0.0.1:4", "a length of 7", true},
	} {
		if got := r.Allow(now.Add(c.after), c.address, c.text); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestManyHostsShareOneLimitAndEachGetsItsLineLater(t *testing.T) {
	var r Repeats
	now := time.Now()
	for round, want := range []int{burstLines, 3, 0} {
		allowed := 0
		for host := range burstLines + 3 {
			if r.Allow(now.Add(time.Duration(round)*burstPeriod), fmt.Sprintf("127.0.0.%d:1", host), "plain text") {
				allowed++
			}
		}
		if allowed != want {
			t.Errorf("round %d has %d lines, want %d", round, allowed, want)
		}
	}
}
