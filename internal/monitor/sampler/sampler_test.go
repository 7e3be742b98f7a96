package sampler

import (
	"maps"
	"math"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

func offer(s *Sampler, now time.Duration, op wire.Op, body []byte) {
	if s.Due(now) {
		s.Add(now, netip.AddrPort{}, op, body)
	}
}

func named(path string) []byte { return wire.AppendString(nil, path) }

func estimate(seconds []Second) map[string]int {
	counts := map[string]int{}
	for _, second := range seconds {
		for _, r := range second.Requests {
			counts[r.Path] += second.Weight
		}
	}
	return counts
}

func TestLightLoadIsCountedExactlyAndAgesOut(t *testing.T) {
	var s Sampler
	for now := time.Duration(0); now < 15*time.Second; now += 10 * time.Millisecond {
		offer(&s, now, wire.OpGetData, named("/a"))
		offer(&s, now, wire.OpPing, nil)
	}
	for _, at := range []struct {
		now  time.Duration
		want map[string]int
	}{{15 * time.Second, map[string]int{"/a": 1000}}, {21500 * time.Millisecond, map[string]int{"/a": 400}}, {25 * time.Second, nil}} {
		if got := estimate(s.Recent(at.now)); !maps.Equal(got, at.want) {
			t.Errorf("at %v: got %v, want %v", at.now, got, at.want)
		}
	}
}

// The paths come in a rhythm of 8, which a fixed stride of a power of two would see only one beat of.
func TestHeavyLoadIsEstimatedInBoundedMemory(t *testing.T) {
	const total = 2_000_000
	var s Sampler
	rare, common := named("/rare"), named("/common")
	for i := range total {
		body := common
		if i%8 == 0 {
			body = rare
		}
		offer(&s, Window*time.Duration(i)/total, wire.OpGetData, body)
	}
	seconds := s.Recent(Window)
	for _, second := range seconds {
		if len(second.Requests) > perSecond {
			t.Errorf("a second holds %d samples", len(second.Requests))
		}
	}
	// Each margin is over six standard deviations.
	got := estimate(seconds)
	if math.Abs(float64(got["/rare"])/(total/8)-1) > 0.3 || math.Abs(float64(got["/common"])/(total*7/8)-1) > 0.12 {
		t.Errorf("estimated %v of %d", got, total)
	}
}

func TestPathOf(t *testing.T) {
	check := wire.AppendInt(wire.AppendString(wire.AppendMultiPart(nil, wire.OpCheck), "/epoch"), 1)
	absent := wire.AppendInt(wire.AppendString(wire.AppendMultiPart(nil, wire.OpCheckNotExists), "/lock"), -1)
	const statBytes = 68
	sameStat := wire.AppendInt(wire.AppendString(wire.AppendMultiPart(nil, wire.OpCheckStat), "/table"), -1)
	sameStat = append(sameStat, make([]byte, statBytes)...)
	set := wire.AppendString(wire.AppendMultiPart(nil, wire.OpSetData), "/c")
	for _, c := range []struct {
		op   wire.Op
		body []byte
		want string
	}{
		{wire.OpSetData, named("/a"), "/a"},
		{wire.OpMulti, wire.AppendString(wire.AppendMultiPart(check, wire.OpDelete), "/b"), "/b"},
		{wire.OpMulti, wire.AppendMultiEnd(check), ""},
		{wire.OpMulti, slices.Concat(absent, set), "/c"},
		{wire.OpMulti, slices.Concat(check, sameStat, absent, set), "/c"},
		{wire.OpMulti, sameStat[:len(sameStat)-1], ""},
		{wire.OpCheckNotExists, named("/lock"), "/lock"},
		{wire.OpReconfig, named("server.1=a:1:2"), ""},
		{wire.OpExists, named("/a/" + strings.Repeat("x", 1000) + "/c"), "/a//"},
		{wire.OpExists, []byte{0, 0, 1}, ""},
	} {
		if got := PathOf(c.op, c.body); got != c.want {
			t.Errorf("op %d with %.20q: got %q, want %q", c.op, c.body, got, c.want)
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	var s Sampler
	body := named("/some/path")
	b.ReportAllocs()
	for now := time.Duration(0); b.Loop(); now += 2 * time.Microsecond {
		offer(&s, now, wire.OpGetData, body)
	}
}
