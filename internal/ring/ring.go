// Package ring is a first-in, first-out queue that allocates only when it grows. It is not offered to
// other programs.
package ring

// keptItems is the most room that an empty queue keeps. An idle connection should not hold on to the
// memory of its last burst.
const keptItems = 256

// Queue is empty, and holds no memory, as a zero value.
type Queue[T any] struct {
	items       []T // a power of two of them
	head, count int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.count }

// At returns the item that is ith in line. The pointer is valid until the next Push or Pop.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Push adds an item at the end.
func (q *Queue[T]) Push(item T) { *q.PushBlank() = item }

// PushBlank adds a zero item, for the caller to fill in where it is.
func (q *Queue[T]) PushBlank() *T {
	if q.count == len(q.items) {
		grown := make([]T, max(1, 2*q.count))
		moved := copy(grown, q.items[q.head:])
		copy(grown[moved:], q.items[:q.head])
		q.items, q.head = grown, 0
	}
	q.count++
	return q.At(q.count - 1)
}

// Pop removes the first item. There must be one.
func (q *Queue[T]) Pop() T {
	item := *q.At(0)
	q.Drop()
	return item
}

// Drop is Pop without the copy.
func (q *Queue[T]) Drop() {
	var zero T
	*q.At(0) = zero
	q.head = (q.head + 1) & (len(q.items) - 1)
	q.count--
	if q.count == 0 && len(q.items) > keptItems {
		*q = Queue[T]{}
	}
}
