package dashboard

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/state/watch"
	"github.com/troupe/troupe/internal/wire"
)

const (
	placesShown = 200
	// maxExamined bounds how many of a session's watches its event loop copies, and how many paths we look up.
	maxExamined = 10_000
)

// holding counts a session's ephemerals or watches at one place.
type holding struct {
	place
	Count int         `json:"count"`
	Kinds watch.Kinds `json:"kinds,omitempty"`
}

type holdings struct {
	Places []holding `json:"places"`
	// More says that some were left out.
	More bool `json:"more"`
}

type sessionAnswer struct {
	// Session is nil if it has ended.
	Session    *sessionRow `json:"session"`
	Ephemerals holdings    `json:"ephemerals"`
	Watches    holdings    `json:"watches"`
	Missing    []string    `json:"missing,omitempty"`
}

// askedSession returns the session that a request names by its id or its handle.
func (d *Dashboard) askedSession(asked url.Values) (wire.SessionID, error) {
	if text := asked.Get("id"); text != "" {
		id, valid := parseSessionID(strings.ToLower(strings.TrimSpace(text)))
		if !valid {
			return 0, refuse(http.StatusBadRequest, "%.40q is no session id: write one such as 0x100000a3f2c0001", text)
		}
		return id, nil
	}
	id, valid := d.handles.session(asked.Get("handle"))
	if !valid {
		return 0, refuse(http.StatusNotFound, "no session has this name; # names change when the member restarts")
	}
	return id, nil
}

func (d *Dashboard) answerSession(r *http.Request, l *lens, connected *roster) (any, error) {
	id, err := d.askedSession(r.URL.Query())
	if err != nil {
		return nil, err
	}
	c := connected.connections[id]
	timeout, isOpen := l.View.SessionTimeout(id)
	if !isOpen && c.localTimeout == 0 {
		return sessionAnswer{}, nil
	}
	watches, err := d.source.WatchesOf(r.Context(), id, maxExamined+1)
	if err != nil {
		return nil, err
	}
	a := sessionAnswer{
		Session: &sessionRow{sessionName: d.nameSession(l, id), Timeout: cmp.Or(timeout, c.localTimeout), connection: c},
		Missing: connected.missing,
	}
	a.Ephemerals, err = l.holdingsOf(r.Context(), func(yield func(string, watch.Kinds) bool) {
		l.View.Ephemerals(id, nil)(func(path []byte) bool { return yield(string(path), 0) })
	})
	if err != nil {
		return nil, err
	}
	a.Watches, err = l.holdingsOf(r.Context(), maps.All(watches))
	return a, err
}

// holdingsOf ends with ctx, since the other private views wait meanwhile.
func (l *lens) holdingsOf(ctx context.Context, paths iter.Seq2[string, watch.Kinds]) (h holdings, err error) {
	byPlace := map[place]holding{}
	examined := 0
	for path, kinds := range paths {
		if ctx.Err() != nil {
			return holdings{}, ctx.Err()
		}
		examined++
		if examined > maxExamined {
			break
		}
		// A client may watch the empty path, which names the root.
		at := l.locate(cmp.Or(path, "/"))
		byPlace[at] = holding{at, byPlace[at].Count + 1, byPlace[at].Kinds | kinds}
	}
	h.Places = slices.SortedFunc(maps.Values(byPlace), func(a, b holding) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kinds, b.Kinds))
	})
	return holdings{h.Places[:min(len(h.Places), placesShown)], examined > maxExamined || len(h.Places) > placesShown}, nil
}
