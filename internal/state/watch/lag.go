package watch

import (
	"cmp"
	"slices"
)

// Lag describes the persistent watches of one kind on one path.
type Lag struct {
	Path string
	Kind Kinds
	// Behind of the Watchers have unread events of this path, and are behind. Bytes is the sum of how far each is.
	Watchers, Behind, Bytes int
	feedBytes               int
}

// Lags returns the paths on which at least so many watchers are behind, the one with the most unread events first. A watcher is
// behind if it has more than behindBytes to read, of all its paths together.
func (t *Table[W]) Lags(leastWatchers, behindBytes int) (lags []Lag) {
	if t.unread.total <= behindBytes {
		return nil
	}
	totals := map[*Watcher[W]]int{}
	for l, f := range t.feeds {
		if f.attached < leastWatchers {
			continue
		}
		if lag := l.lag(behindBytes, totals); lag.Behind >= leastWatchers {
			lag.feedBytes = f.totalBytes - f.oldest.offset
			lags = append(lags, lag)
		}
	}
	slices.SortFunc(lags, func(a, b Lag) int {
		return cmp.Or(cmp.Compare(b.feedBytes, a.feedBytes), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})
	return lags
}

// lag keeps in totals how far each watcher is behind, since they may all watch thousands of paths.
func (l *list[W]) lag(behindBytes int, totals map[*Watcher[W]]int) Lag {
	lag := Lag{Path: l.path, Kind: l.kind}
	for e := l.first; e != nil; e = e.next {
		if !e.of.isForgotten {
			lag.Watchers++
		}
		if e.cursor == nil {
			continue
		}
		if totals[e.of] == 0 {
			totals[e.of] = e.of.behindBytes()
		}
		if total := totals[e.of]; total > behindBytes {
			lag.Behind++
			lag.Bytes += total
		}
	}
	return lag
}

func (w *Watcher[W]) behindBytes() (sum int) {
	for _, c := range w.cursors {
		sum += c.behindBytes()
	}
	return sum
}
