package bench

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/troupe/troupe/internal/client"
)

// Scenario is what a run does.
type Scenario string

// The scenarios, which docs/bench.md describes.
const (
	Traffic   Scenario = "traffic"
	Sessions  Scenario = "sessions"
	Watches   Scenario = "watches"
	Reconnect Scenario = "reconnect"
	Fill      Scenario = "fill"
	Lock      Scenario = "lock"
	Discovery Scenario = "discovery"
	Churn     Scenario = "churn"
)

// Settings shape the load. Each is a flag of troupe bench.
type Settings struct {
	Scenario    Scenario      `json:"scenario"`
	Servers     string        `json:"servers"`
	Connections int           `json:"connections"`
	Depth       int           `json:"depth"`
	Mix         string        `json:"mix"`
	ValueBytes  int           `json:"value_bytes"`
	Keys        int           `json:"keys"`
	Children    int           `json:"children"`
	PathBytes   int           `json:"path_bytes"`
	NameBytes   int           `json:"name_bytes"`
	Skew        float64       `json:"skew"`
	Warmup      time.Duration `json:"warmup_ns"`
	Duration    time.Duration `json:"duration_ns"`
	Rate        int           `json:"rate"`
	Rounds      int           `json:"rounds"`
	Timeout     time.Duration `json:"timeout_ns"`
	Keep        bool          `json:"keep"`
	MaxP99      time.Duration `json:"max_p99_ns"`
}

// Defaults returns the default settings. Servers is left empty, so that no server is loaded by accident.
func Defaults() Settings {
	return Settings{
		Scenario: Traffic, Connections: 16, Depth: 64, Mix: "get=9,set=1", ValueBytes: 100, Keys: 1000, Children: 100,
		Warmup: 5 * time.Second, Duration: 10 * time.Second, Rounds: 5, Timeout: 30 * time.Second,
	}
}

// Options are the settings, and the ways to follow a run. Any of the functions may be nil.
type Options struct {
	Settings
	Security client.Security
	// OnProgress is called once a second.
	OnProgress func(Progress)
	// OnPhase is called as each phase begins.
	OnPhase func(Phase)
	// OnReply is called for each successful request of traffic after the warm-up, from several goroutines.
	OnReply func(due time.Time, latency time.Duration)
}

// These limits keep a mistyped flag from exhausting memory.
const (
	maxConnections = 1_000_000
	maxDepth       = 100_000
	maxInFlight    = 20_000_000
	maxValueBytes  = 64 << 20
	maxNameBytes   = 10_000
	maxSkew        = 10
	maxCount       = 1_000_000_000
	maxTime        = 30 * 24 * time.Hour
)

func (s Settings) check() (client.Target, error) {
	target, err := client.ParseTarget(s.Servers)
	if err != nil {
		return target, fmt.Errorf("--servers: %w", err)
	}
	if s.Scenario.OwnFlags() == nil {
		return target, fmt.Errorf("there is no scenario %q", s.Scenario)
	}
	_, badMix := parseMix(s.Mix)
	return target, cmp.Or(errors.Join(
		badMix,
		within("--connections", s.Connections, 1, maxConnections),
		within("--depth", s.Depth, 1, maxDepth),
		within("--value-bytes", s.ValueBytes, 0, maxValueBytes),
		within("--keys", s.Keys, 1, maxCount),
		within("--children", s.Children, 1, maxCount),
		within("--path-bytes", s.PathBytes, 0, maxNameBytes),
		within("--name-bytes", s.NameBytes, 0, maxNameBytes),
		within("--skew", s.Skew, 0, maxSkew),
		within("--max-p99", s.MaxP99, 0, maxTime),
		within("--rate", s.Rate, 0, maxCount),
		within("--rounds", s.Rounds, 1, maxCount),
		within("--warmup", s.Warmup, 0, maxTime),
		within("--duration", s.Duration, time.Millisecond, maxTime),
		within("--timeout", s.Timeout, 100*time.Millisecond, time.Hour),
	), s.checkInFlight(), s.checkSkew(), checkOpenFiles(s.Connections))
}

func (s Settings) checkInFlight() error {
	if s.Scenario != Traffic && s.Scenario != Fill {
		return nil
	}
	return within("--connections times --depth", s.Connections*s.Depth, 1, maxInFlight)
}

func (s Settings) checkSkew() error {
	m, _ := parseMix(s.Mix) // check reports its error.
	if s.Skew > 0 && !m.hasAny(opGet, opSet, opList, opMulti, opBatch, opExists, opSync, opWatch) {
		return fmt.Errorf("--mix %q has no use for --skew, since it picks no keys", s.Mix)
	}
	return nil
}

func within[T cmp.Ordered](flag string, value, least, most T) error {
	if isWithin := value >= least && value <= most; !isWithin {
		return fmt.Errorf("%s must be from %v to %v, not %v", flag, least, most, value)
	}
	return nil
}
