package dashboard

import (
	"cmp"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/monitor/sampler"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

const busiestShown = 10

// load is the requests of one path or one client, in a second.
type load struct {
	Reads  float64 `json:"reads"`
	Writes float64 `json:"writes"`
	// Op, Client and place are the most frequent among them.
	Op     string `json:"op"`
	Client string `json:"client"`
	place
}

type busiestAnswer struct {
	Seconds float64 `json:"seconds"`
	Total   float64 `json:"total"`
	// Sampled says that the figures are estimates.
	Sampled     bool   `json:"sampled"`
	Paths       []load `json:"paths"`
	Parents     []load `json:"parents"`
	Connections []load `json:"connections"`
	Hosts       []load `json:"hosts"`
}

// hit is a sampled request, with its path as the caller may see it.
type hit struct {
	at     place
	client netip.AddrPort
	op     wire.Op
	weight int
}

func (d *Dashboard) answerBusiest(r *http.Request, l *lens) (any, error) {
	own, err := d.source.Report(r.Context(), 0)
	if err != nil {
		return nil, err
	}
	seconds, err := d.source.Samples(r.Context())
	if err != nil {
		return nil, err
	}
	a := busiestAnswer{Seconds: min(max(own.Uptime.Truncate(time.Second), time.Second), sampler.Window).Seconds()}
	hits := l.hitsOf(seconds)
	for _, h := range hits {
		a.Total += float64(h.weight) / a.Seconds
		a.Sampled = a.Sampled || h.weight > 1
	}
	a.Connections = rank(hits, a.Seconds, func(h hit) netip.AddrPort { return h.client }, func(*load, netip.AddrPort) {})
	a.Hosts = rank(hits, a.Seconds, func(h hit) netip.Addr { return h.client.Addr() }, func(row *load, host netip.Addr) { row.Client = host.String() })
	hits = slices.DeleteFunc(hits, func(h hit) bool { return h.at.Path == "" })
	setPlace := func(row *load, at place) { row.place = at }
	a.Paths = rank(hits, a.Seconds, func(h hit) place { return h.at }, setPlace)
	a.Parents = rank(hits, a.Seconds, func(h hit) place { return h.at.widened() }, setPlace)
	return a, nil
}

func (l *lens) hitsOf(seconds []sampler.Second) (hits []hit) {
	places := map[string]place{}
	for _, second := range seconds {
		for _, r := range second.Requests {
			at, known := places[r.Path]
			if !known {
				at = l.locate(r.Path)
				places[r.Path] = at
			}
			hits = append(hits, hit{at, unmapped(r.Client), r.Op, second.Weight})
		}
	}
	return hits
}

// widened returns the place below the parent, so that load spread over many siblings adds up.
func (p place) widened() place {
	if p.Below || p.Path == "/" {
		return p
	}
	return place{string(tree.Parent([]byte(p.Path))), true}
}

func unmapped(a netip.AddrPort) netip.AddrPort { return netip.AddrPortFrom(a.Addr().Unmap(), a.Port()) }

func clientName(address netip.AddrPort) string {
	return unmapped(address).String()
}

// rank returns a row for each of the busiest keys. Label writes the key into its row.
func rank[K comparable](hits []hit, seconds float64, keyOf func(hit) K, label func(*load, K)) (rows []load) {
	for _, key := range heaviest(hits, keyOf, busiestShown) {
		var row load
		var own []hit
		for _, h := range hits {
			if keyOf(h) != key {
				continue
			}
			own = append(own, h)
			if describe(h.op).writes {
				row.Writes += float64(h.weight)
			} else {
				row.Reads += float64(h.weight)
			}
		}
		row.Reads, row.Writes = row.Reads/seconds, row.Writes/seconds
		row.Op = heaviest(own, func(h hit) string { return describe(h.op).name }, 1)[0]
		row.Client = heaviest(own, func(h hit) netip.AddrPort { return h.client }, 1)[0].String()
		row.place = heaviest(own, func(h hit) place { return h.at }, 1)[0]
		label(&row, key)
		rows = append(rows, row)
	}
	return rows
}

// heaviest breaks ties by first appearance, so that the same samples give the same rows.
func heaviest[K comparable](hits []hit, keyOf func(hit) K, count int) []K {
	weights, first := map[K]int{}, map[K]int{}
	for i, h := range slices.Backward(hits) {
		key := keyOf(h)
		weights[key] += h.weight
		first[key] = i
	}
	keys := slices.SortedFunc(maps.Keys(weights), func(a, b K) int { return cmp.Or(weights[b]-weights[a], first[a]-first[b]) })
	return keys[:min(len(keys), count)]
}

type operation struct {
	name   string
	writes bool
}

func describe(op wire.Op) operation {
	switch op {
	case wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpCreateIfNotExists:
		return operation{"create", true}
	case wire.OpDelete, wire.OpTryRemove, wire.OpRemoveRecursive:
		return operation{"delete", true}
	case wire.OpCheckNotExists, wire.OpCheckStat:
		return operation{"check", true}
	case wire.OpSetData:
		return operation{"setData", true}
	case wire.OpSetACL:
		return operation{"setACL", true}
	case wire.OpMulti:
		return operation{"multi", true}
	case wire.OpReconfig:
		return operation{"reconfig", true}
	case wire.OpCloseSession:
		return operation{"closeSession", true}
	case wire.OpExists:
		return operation{name: "exists"}
	case wire.OpGetData:
		return operation{name: "getData"}
	case wire.OpGetACL:
		return operation{name: "getACL"}
	case wire.OpGetChildren, wire.OpGetChildren2, wire.OpFilteredList, wire.OpListWithStatsAndData, wire.OpListRecursive:
		return operation{name: "getChildren"}
	case wire.OpGetAllChildrenNumber:
		return operation{name: "getAllChildrenNumber"}
	case wire.OpGetEphemerals:
		return operation{name: "getEphemerals"}
	case wire.OpMultiRead:
		return operation{name: "multiRead"}
	case wire.OpSync:
		return operation{name: "sync"}
	case wire.OpAddWatch, wire.OpSetWatches, wire.OpSetWatches2, wire.OpCheckWatches, wire.OpRemoveWatches:
		return operation{name: "watches"}
	default:
		return operation{name: "other"}
	}
}
