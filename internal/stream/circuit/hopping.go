package circuit

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/operator"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// hopping holds the panes of windows that start at each multiple of a slide.
type hopping struct {
	*base
	// panes has each source's rows, by the start of their pane.
	panes []*state.Timeline
}

func newHopping(b *base) *hopping {
	h := &hopping{base: b}
	for i := range b.plan.Sources {
		h.panes = append(h.panes, state.NewTimeline(b.env.Space, b.name(i, "panes"), b.feed(i).Types()))
	}
	return h
}

// oldest returns the first pane of a source that an instant, or a later one, holds.
func (h *hopping) oldest(source int, instant int64) int64 {
	return h.grids[source].Next(instant) - h.feed(source).Window.Size
}

func (h *hopping) add(source int, rows vector.Changes) (stale []Span) {
	grid, size, done := h.grids[source], h.feed(source).Window.Size, h.clock.Done
	for i, pane := range rows.At {
		if i > 0 && pane == rows.At[i-1] {
			continue
		}
		if first := grid.FirstEnd(pane); first < done {
			stale = append(stale, Span{first, min(pane+size+1, done)})
		}
	}
	if len(stale) > 0 {
		oldest := h.oldest(source, done)
		rows = rows.Where(func(i int) bool { return rows.At[i] >= oldest })
	}
	h.panes[source].Push(rows)
	return stale
}

func (h *hopping) due() int64 {
	due := int64(plan.Never)
	for i, panes := range h.panes {
		if first := panes.First(); first != plan.Never {
			due = min(due, max(h.grids[i].FirstEnd(first), h.grids[i].Next(h.clock.Done)))
		}
	}
	return due
}

func (h *hopping) deal(upto int64, work work) (done int64, err error) {
	first, last := h.due(), upto-1
	for _, panes := range h.panes {
		last = min(last, panes.Horizon(stepRows))
	}
	// A retraction must meet its row, so then even a large window is gathered whole.
	if last < h.grids[0].Next(first+1) && !h.progress.Revisable {
		done, err = first+1, h.dealOne(first, work)
	} else {
		done, err = h.dealMany(first, max(first, last), work)
	}
	for i, panes := range h.panes {
		panes.Drop(h.oldest(i, done))
	}
	return done, err
}

func (h *hopping) windowAt(instant int64) window {
	grid := h.grids[0]
	return window{instant: instant, start: grid.Time(h.oldest(0, instant)), end: grid.Time(instant)}
}

func (h *hopping) noRows() []vector.Changes {
	sources := make([]vector.Changes, len(h.panes))
	for i := range sources {
		feed := h.feed(i)
		sources[i] = vector.NewChanges(feed.Types()[feed.Payload():])
	}
	return sources
}

// dealOne deals a window in parts, so that it may be of any size.
func (h *hopping) dealOne(instant int64, work work) error {
	windows, part := []window{h.windowAt(instant)}, h.noRows()
	for i, panes := range h.panes {
		for block := range panes.Range(nil, h.oldest(i, instant), instant) {
			if part[i].Rows >= stepRows {
				if err := work(windows, part, true); err != nil {
					return err
				}
				part = h.noRows()
			}
			block = payload(h.feed(i), block)
			block.At = make([]int64, block.Rows)
			if part[i].Rows == 0 {
				part[i].Grow(min(panes.Rows(), stepRows+block.Rows))
			}
			part[i].Extend(block)
		}
	}
	return work(windows, part, false)
}

// dealMany deals windows from the first up to the last, until they make a step.
func (h *hopping) dealMany(first, last int64, work work) (done int64, err error) {
	panes := make([]vector.Changes, len(h.panes))
	for i := range panes {
		panes[i] = h.gather(i, first, last)
	}
	var windows []window
	rows, of := make([][]int32, len(panes)), make([][]int64, len(panes))
	done = first
	for total := 0; total < stepRows; {
		instant := h.nextHeld(panes, done)
		if instant > last {
			done = last + 1
			break
		}
		for i := range panes {
			row, _ := slices.BinarySearch(panes[i].At, h.oldest(i, instant))
			for ; row < panes[i].Rows && panes[i].At[row] < instant; row++ {
				rows[i], of[i] = append(rows[i], int32(row)), append(of[i], int64(len(windows)))
				total++
			}
		}
		windows, done = append(windows, h.windowAt(instant)), instant+1
	}
	if len(windows) == 0 {
		return done, nil
	}
	for i := range panes {
		panes[i] = panes[i].Take(rows[i])
		panes[i].At = of[i]
		panes[i] = payload(h.feed(i), panes[i])
	}
	return done, work(windows, panes, false)
}

// gather returns a source's rows for the windows between two instants, less those that were retracted.
func (h *hopping) gather(source int, first, last int64) vector.Changes {
	rows := gather(h.panes[source], h.feed(source).Types(), h.oldest(source, first), last)
	if h.progress.Revisable {
		rows = operator.Consolidate(rows)
		rows = rows.Where(func(i int) bool { return rows.Diff[i] > 0 })
	}
	return rows
}

// nextHeld returns the first instant from one on whose window holds any of some panes.
func (h *hopping) nextHeld(panes []vector.Changes, from int64) int64 {
	next := int64(plan.Never)
	for i, grid := range h.grids {
		if row, _ := slices.BinarySearch(panes[i].At, h.oldest(i, from)); row < panes[i].Rows {
			next = min(next, max(grid.FirstEnd(panes[i].At[row]), grid.Next(from)))
		}
	}
	return next
}
