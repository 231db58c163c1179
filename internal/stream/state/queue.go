package state

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Queue is a [Timeline] for rows that soon leave again, and is stored as one. Large batches that come
// in order are kept as they are until a save, so most of a replay's rows pass through it with no copy.
type Queue struct {
	*blockList
	line *Timeline
	// runs are sorted, and follow each other and the timeline's rows.
	runs []run
}

type run struct {
	vector.Changes
	// bytes is the size that it came with, all of which it holds on to.
	bytes int
}

// NewQueue returns a space's queue of that name.
func NewQueue(s *Space, name string, types []vector.Type) *Queue {
	return open(s, name, func(h home) *Queue {
		line := loadTimeline(h, types)
		return &Queue{blockList: &line.blockList, line: line}
	})
}

// Push takes some changes, in any order. It may share their memory.
func (q *Queue) Push(c vector.Changes) {
	c = c.Sorted()
	if c.Rows >= blockRows && c.At[0] >= q.last() {
		q.runs = append(q.runs, run{c, c.Size()})
		return
	}
	q.copyRuns()
	q.line.Push(c)
}

func (q *Queue) last() int64 {
	if n := len(q.runs); n > 0 {
		return q.runs[n-1].At[q.runs[n-1].Rows-1]
	}
	if n := len(q.blocks); n > 0 {
		return q.blocks[n-1].last
	}
	return plan.Dawn
}

func (q *Queue) copyRuns() {
	for _, r := range q.runs {
		q.line.Push(r.Changes)
	}
	q.runs = nil
}

// First is as for a timeline.
func (q *Queue) First() int64 {
	if len(q.blocks) > 0 || len(q.runs) == 0 {
		return q.line.First()
	}
	return q.runs[0].At[0]
}

// Horizon is as for a timeline, but may be earlier, so that a Pop need not join two batches.
func (q *Queue) Horizon(rows int) int64 {
	horizon := q.line.Horizon(rows)
	switch {
	case len(q.runs) == 0:
		return horizon
	case len(q.blocks) > 0:
		horizon = min(horizon, q.runs[0].At[0])
	case rows < q.runs[0].Rows:
		horizon = q.runs[0].At[rows]
	case len(q.runs) > 1:
		horizon = q.runs[1].At[0]
	}
	return max(horizon, q.First()+1)
}

// Pop is as for a timeline.
func (q *Queue) Pop(a *vector.Arena, upto int64) vector.Changes {
	popped := q.line.Pop(a, upto)
	for len(q.runs) > 0 && q.runs[0].At[0] < upto {
		r := &q.runs[0]
		count, _ := slices.BinarySearch(r.At, upto)
		if popped.Rows == 0 {
			popped = r.Slice(0, count)
		} else {
			popped.Extend(r.Slice(0, count))
		}
		r.Changes = r.Slice(count, r.Rows)
		if r.Rows == 0 {
			q.runs = slices.Delete(q.runs, 0, 1)
		}
	}
	return popped
}

func (q *Queue) changed() bool { return len(q.runs) > 0 || q.line.changed() }

func (q *Queue) size() int64 {
	size := q.line.size()
	for _, r := range q.runs {
		size += int64(r.bytes)
	}
	return size
}

func (q *Queue) write(w Writer) {
	q.copyRuns()
	q.line.write(w)
}
