package watch

import (
	"cmp"
	"slices"
)

// Lag describes the persistent watches of one kind on one path.
type Lag struct {
	Path string
	Kind Kinds
	// Behind counts the watchers that have unread events of this path, and are behind. Bytes is the sum of how far each is.
	Behind, Bytes int
	feedBytes     int
}

// MayLag reports whether the table has enough unread events for any watcher to be behind.
func (t *Table[W]) MayLag(behindBytes int) bool { return t.unread.total > behindBytes }

// Lags returns the paths on which most watchers are behind, and at least so many. The one with the most unread events is first.
// A watcher is behind if it has more than behindBytes to read, of all its paths together. visits counts the watches that
// the search has looked at, which is in proportion to those that have unread events.
func (t *Table[W]) Lags(leastWatchers, behindBytes int) (lags []Lag, visits int) {
	if !t.MayLag(behindBytes) {
		return nil, 0
	}
	totals := map[*Watcher[W]]int{}
	for l, f := range t.feeds {
		if f.attached < leastWatchers {
			visits++
			continue
		}
		// Only a watcher with a cursor can be behind, so among twice as many there is no majority.
		watchers := l.countUpTo(2 * f.attached)
		visits += watchers
		if watchers == 2*f.attached {
			continue
		}
		if lag := l.lag(behindBytes, totals); lag.Behind >= leastWatchers && 2*lag.Behind > watchers {
			lag.feedBytes = f.totalBytes - f.oldest.offset
			lags = append(lags, lag)
		}
	}
	slices.SortFunc(lags, func(a, b Lag) int {
		return cmp.Or(cmp.Compare(b.feedBytes, a.feedBytes), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})
	return lags, visits
}

func (l *list[W]) countUpTo(most int) (watchers int) {
	for e := l.first; e != nil && watchers < most; e = e.next {
		if !e.of.isForgotten {
			watchers++
		}
	}
	return watchers
}

// lag keeps in totals how far each watcher is behind, since they may all watch thousands of paths.
func (l *list[W]) lag(behindBytes int, totals map[*Watcher[W]]int) Lag {
	lag := Lag{Path: l.path, Kind: l.kind}
	for e := l.first; e != nil; e = e.next {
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
