// Package inplace builds the items of a slice where they are to stay. It is not offered to other programs.
//
// Go builds a struct literal on the stack, field by field, and then copies it in wider pieces. A processor cannot pass
// several narrow stores on to one wide load, so that copy waits until all earlier stores have reached the cache. So the
// paths that each request takes set fields one by one. That gains a few percent there, and is not worth it elsewhere.
package inplace

// Append adds a zero item to the slice, for the caller to fill in.
func Append[T any](to *[]T) *T {
	var zero T
	*to = append(*to, zero)
	return &(*to)[len(*to)-1]
}
