package state

import (
	"iter"
	"slices"
	"sort"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Timeline holds changes by their instants, in blocks that are like the leaves of a B-tree.
// What it returns may share memory with it, and is only to be read. What has to be copied goes to the arena that is given.
type Timeline struct {
	blockList
	count int
}

// NewTimeline returns a space's timeline of that name.
func NewTimeline(s *Space, name string, types []vector.Type) *Timeline {
	return open(s, name, func(h home) *Timeline { return loadTimeline(h, types) })
}

func loadTimeline(h home, types []vector.Type) *Timeline {
	t := &Timeline{blockList: blockList{home: h, types: types}}
	t.loadIndex()
	for _, b := range t.blocks {
		t.count += b.count
	}
	return t
}

// Rows returns how many it holds.
func (t *Timeline) Rows() int { return t.count }

// Push copies in some changes, in any order.
func (t *Timeline) Push(c vector.Changes) {
	c = c.Sorted()
	for done := 0; done < c.Rows && t.space.err == nil; {
		placed := t.place(c, done)
		done += placed
		t.count += placed
	}
}

// place puts sorted rows from one on into the block where that belongs, and returns how many. It may only make room.
func (t *Timeline) place(c vector.Changes, from int) int {
	at := c.At[from]
	next := sort.Search(len(t.blocks), func(i int) bool { return t.blocks[i].first > at })
	i := max(next-1, 0)
	var b *block
	if i < len(t.blocks) {
		b = t.blocks[i]
		if !t.fetch(b) {
			return 0
		}
		if b.page.isSparse() {
			t.compact(b)
		}
	}
	switch {
	case b != nil && !b.page.isFull():
		part := t.run(c, from, blockRows-b.page.rows.Rows, i+1)
		t.extend(b, part)
		return part.Rows
	case next == 0 || at >= b.last:
		part := t.run(c, from, blockRows, next)
		t.insert(next, part)
		return part.Rows
	}
	t.split(i)
	return 0
}

// run returns at most so many sorted rows from one on, which suit one block and come before the block at a place.
func (t *Timeline) run(c vector.Changes, from, most, next int) vector.Changes {
	count := min(most, c.Rows-from)
	if next < len(t.blocks) {
		count, _ = slices.BinarySearch(c.At[from:from+count], t.blocks[next].first)
	}
	if count < c.Rows {
		c = c.Slice(from, from+count)
	}
	for size := c.Size(); c.Rows > 1 && size > blockBytes; size = c.Size() {
		c = c.Slice(0, max(int(int64(c.Rows)*blockBytes/int64(size)), 1))
	}
	return c
}

// First returns the first instant, or [plan.Never] if it is empty.
func (t *Timeline) First() int64 {
	if len(t.blocks) == 0 {
		return plan.Never
	}
	return t.blocks[0].first
}

// FirstFrom returns the first instant that is not before one, or [plan.Never].
func (t *Timeline) FirstFrom(at int64) int64 {
	i := t.reaching(at)
	if i == len(t.blocks) {
		return plan.Never
	}
	b := t.blocks[i]
	if b.first >= at || !t.fetch(b) {
		return max(b.first, at)
	}
	return b.page.at(b.page.before(at))
}

// Horizon returns an instant past First, before which there are at most so many rows, unless the first instant
// alone has more. It returns [plan.Never] if there are no more than that in all.
func (t *Timeline) Horizon(rows int) int64 {
	for _, b := range t.blocks {
		if rows >= b.count {
			rows -= b.count
		} else if t.fetch(b) {
			return max(b.page.at(max(rows, 0)), t.First()+1)
		}
	}
	return plan.Never
}

// Pop removes the rows before an instant. It returns them by instant, and within one as they were pushed.
func (t *Timeline) Pop(a *vector.Arena, upto int64) vector.Changes {
	whole := t.reaching(upto)
	count, parts := 0, whole
	for _, b := range t.blocks[:whole] {
		count += b.count
	}
	// The rest of this block stays, so it is cached.
	if whole < len(t.blocks) && t.blocks[whole].first < upto && t.fetch(t.blocks[whole]) {
		count, parts = count+t.blocks[whole].page.before(upto), parts+1
	}
	var popped vector.Changes
	if parts > 1 {
		popped = a.Changes(t.types, count)
	}
	for part := range t.Range(a, t.First(), upto) {
		if parts == 1 {
			popped = part
		} else {
			popped.Extend(part)
		}
	}
	t.Drop(upto)
	if popped.Rows == 0 {
		return vector.NewChanges(t.types)
	}
	return popped
}

// Drop removes the rows before an instant.
func (t *Timeline) Drop(upto int64) {
	for len(t.blocks) > 0 && t.blocks[0].last < upto {
		t.count -= t.blocks[0].count
		t.removeFirst()
	}
	if len(t.blocks) > 0 && t.blocks[0].first < upto && t.fetch(t.blocks[0]) {
		b := t.blocks[0]
		gone := b.page.before(upto)
		t.trim(b, gone)
		t.count -= gone
		if b.page.isSparse() {
			t.compact(b)
		}
	}
}

// Range gives the rows from one instant up to another, a block at a time and in the order of Pop, without
// filling the cache. Nothing may be pushed or removed meanwhile.
func (t *Timeline) Range(a *vector.Arena, from, to int64) iter.Seq[vector.Changes] {
	return func(yield func(vector.Changes) bool) {
		for _, b := range t.blocks[t.reaching(from):] {
			if b.first >= to {
				return
			}
			p := t.read(b)
			if p == nil {
				return
			}
			start, end := p.before(from), p.before(to)
			if start < end && !yield(p.view(a, start, end)) {
				return
			}
		}
	}
}
