// Package ordered treats slices as sets that keep the order of insertion.
package ordered

import "slices"

// Union returns the items of the lists in order, each once.
func Union[T comparable](lists ...[]T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(slices.Concat(lists...), func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}

// Add appends an item, unless the list has it.
func Add[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
