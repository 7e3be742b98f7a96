// Package sampler keeps a random choice of the requests that one event loop took in the last seconds,
// from which the busiest paths and clients are estimated. It is not offered to other programs.
package sampler

import (
	"bytes"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

const (
	// Window is how far back the samples go.
	Window = 10 * time.Second
	// Up to perSecond requests in a second are all kept. Under more load a window has at least about 2,500
	// samples, which estimates a path with a tenth of the load with a standard error of 6%.
	perSecond = 512
	// maxPathBytes keeps a loop's samples below 3.5 MB, whatever its clients send.
	maxPathBytes = 512
)

// Request is one request that was chosen.
type Request struct {
	Client netip.AddrPort
	Op     wire.Op
	// Path is as the client sent it, so it may be empty or invalid. A path that is too long is cut to an
	// ancestor followed by two slashes.
	Path string
}

// Second is the samples of one second. Each stands for Weight requests.
type Second struct {
	Requests []Request
	Weight   int
	ends     time.Duration
}

// Sampler belongs to one goroutine. The zero value is ready.
type Sampler struct {
	// skip is how many requests to pass over. It is random, because a fixed stride could line up with a client's
	// pattern of requests.
	skip    int
	current Second
	past    []Second
}

// Due is called for each request, and reports whether to Add it.
func (s *Sampler) Due(now time.Duration) bool {
	s.skip--
	return s.skip < 0 || now >= s.current.ends
}

// Add keeps a request, and none of its bytes.
func (s *Sampler) Add(now time.Duration, client netip.AddrPort, op wire.Op, body []byte) {
	s.advance(now)
	c := &s.current
	if op != wire.OpPing {
		c.Requests = append(c.Requests, Request{client, op, PathOf(op, body)})
	}
	for len(c.Requests) > perSecond {
		c.Requests = slices.DeleteFunc(c.Requests, func(Request) bool { return rand.IntN(2) == 0 })
		c.Weight *= 2
	}
	// A geometric gap gives each request the same chance, of one in Weight.
	s.skip = int(rand.ExpFloat64() / -math.Log1p(-1/float64(c.Weight)))
}

func (s *Sampler) advance(now time.Duration) {
	if now < s.current.ends {
		return
	}
	s.past = slices.DeleteFunc(append(s.past, s.current), func(second Second) bool { return second.ends <= now-Window })
	s.current = Second{Weight: 1, ends: now.Truncate(time.Second) + time.Second}
	s.skip = 0
}

// Recent returns the whole seconds of the window. They never change again, so any goroutine may read them.
func (s *Sampler) Recent(now time.Duration) []Second {
	s.advance(now)
	return slices.Clone(s.past)
}

// PathOf returns a request's path. For a multi it skips leading checks, because Kafka opens every multi with the
// same one.
func PathOf(op wire.Op, body []byte) string {
	d := wire.NewDecoder(body)
	switch op {
	case wire.OpMulti, wire.OpMultiRead:
		var check wire.Write
		for part, more := d.MultiPart(); more && part.IsCheck(); part, more = d.MultiPart() {
			d.Write(part, &check)
		}
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete, wire.OpSetData, wire.OpSetACL,
		wire.OpExists, wire.OpGetData, wire.OpGetACL, wire.OpGetChildren, wire.OpGetChildren2, wire.OpGetAllChildrenNumber,
		wire.OpSync, wire.OpAddWatch, wire.OpCheckWatches, wire.OpRemoveWatches:
	default:
		if !op.IsKeeperWrite() && !op.IsKeeperRead() {
			return ""
		}
	}
	path := d.Buffer()
	if len(path) > maxPathBytes {
		return string(path[:bytes.LastIndexByte(path[:maxPathBytes], '/')+1]) + "/"
	}
	return string(path)
}
