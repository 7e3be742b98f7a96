package role

import "github.com/troupe/troupe/internal/ring"

// window is the requests that the core has, and has not answered. Results come in nearly the order of their
// requests, so it only counts them.
type window struct {
	groups ring.Queue[requestGroup]
	cost   int
}

type requestGroup struct{ count, cost int }

func (w *window) add(count, cost int) {
	w.groups.Push(requestGroup{count, cost})
	w.cost += cost
}

// remove ignores results beyond the requests. A role begins by publishing those of the last role's requests.
func (w *window) remove(results int) {
	for results > 0 && w.groups.Len() > 0 {
		oldest := w.groups.At(0)
		count := min(results, oldest.count)
		cost := oldest.cost * count / oldest.count
		results -= count
		oldest.count -= count
		oldest.cost -= cost
		w.cost -= cost
		if oldest.count == 0 {
			w.groups.Pop()
		}
	}
}
