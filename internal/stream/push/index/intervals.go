package index

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
)

// bound is an end of an interval. Its value is nil if there is no end on that side.
type bound struct {
	value *vector.Value
	open  bool
}

// side is the way in which a bound widens its interval.
type side int

const (
	lower side = -1
	upper side = 1
)

// compare orders two bounds of one side.
func (a bound) compare(b bound, s side) int {
	if a.value != nil && b.value != nil {
		if order := a.value.Compare(*b.value); order != 0 {
			return order
		}
	}
	return int(s) * (a.width() - b.width())
}

func (a bound) width() int {
	switch {
	case a.value == nil:
		return 2
	case a.open:
		return 0
	}
	return 1
}

// admits reports whether a value is on the inner side of the bound.
func (a bound) admits(v *vector.Value, s side) bool {
	if a.value == nil {
		return true
	}
	order := int(s) * a.value.Compare(*v)
	return order > 0 || order == 0 && !a.open
}

type interval struct{ low, high bound }

// intervals is an interval tree, laid over a sorted slice: the root of any part is its middle.
type intervals[T comparable] struct {
	items []item[T]
	// stale says that the items' reaches are out of date.
	stale bool
}

type item[T comparable] struct {
	interval
	// reach is the highest bound in its subtree.
	reach bound
	owner T
}

func (s *intervals[T]) find(in interval) int {
	i, _ := slices.BinarySearchFunc(s.items, in.low, func(it item[T], low bound) int { return it.low.compare(low, lower) })
	return i
}

func (s *intervals[T]) add(in interval, owner T) {
	s.items, s.stale = slices.Insert(s.items, s.find(in), item[T]{interval: in, owner: owner}), true
}

func (s *intervals[T]) remove(in interval, owner T) {
	i := s.find(in)
	for s.items[i].owner != owner {
		i++
	}
	s.items, s.stale = slices.Delete(s.items, i, i+1), true
}

// stab appends the owners of the intervals that hold a value.
func (s *intervals[T]) stab(v *vector.Value, found []T) []T {
	if s.stale && len(s.items) > 0 {
		setReach(s.items)
	}
	s.stale = false
	return stab(s.items, v, found)
}

func setReach[T comparable](items []item[T]) bound {
	middle := len(items) / 2
	reach := items[middle].high
	for _, side := range [][]item[T]{items[:middle], items[middle+1:]} {
		if len(side) == 0 {
			continue
		}
		if r := setReach(side); r.compare(reach, upper) > 0 {
			reach = r
		}
	}
	items[middle].reach = reach
	return reach
}

func stab[T comparable](items []item[T], v *vector.Value, found []T) []T {
	for len(items) > 0 {
		middle := len(items) / 2
		root := &items[middle]
		if !root.reach.admits(v, upper) {
			break
		}
		if !root.low.admits(v, lower) {
			items = items[:middle]
			continue
		}
		if root.high.admits(v, upper) {
			found = append(found, root.owner)
		}
		found, items = stab(items[:middle], v, found), items[middle+1:]
	}
	return found
}
