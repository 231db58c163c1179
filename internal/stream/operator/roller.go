package operator

import (
	"slices"

	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/state"
)

// roller runs a feed's Roll, as an aggregate over the whole of the feed's rows. The pane, whether a row
// is kept and the window's keys are keys too. Its n is counted, and a session's times are extremes.
type roller struct {
	feed *plan.Feed
	fail func(int64, func() string)
	// events reads rows whose payload is that of Select, and rolled those whose payload is that of Roll.
	events, rolled plan.Aggregate
	groups         rollup
	bags           bags
	// width is the number of the feed's columns.
	width int
	// cellBytes is what the groups' cells took when they were new.
	cellBytes int
}

func newRoller(f *plan.Feed, fail func(int64, func() string)) *roller {
	r := &roller{feed: f, fail: fail, bags: bags{room: state.Memory}}
	one := []vector.Type{vector.Bigint}
	head := plan.Aggregate{Keys: []int{plan.KeptColumn}, Calls: []plan.Call{{Func: mergeCounts, Args: []int{plan.CountColumn}, Types: one}}}
	head.Keys = append(head.Keys, columnsFrom(plan.ByColumn, len(f.By))...)
	if namesEvents(f) {
		head.Keys = append(head.Keys, f.Extra(), f.Extra()+1)
	} else if f.Window.Kind == plan.Session {
		head.Calls = append(head.Calls,
			plan.Call{Func: plan.Min, Args: []int{f.Extra()}, Types: one}, plan.Call{Func: plan.Max, Args: []int{f.Extra() + 1}, Types: one})
	}
	payload := f.Payload()
	if f.Lags {
		head.Keys = append(head.Keys, payload-1)
	}
	r.events = plan.Aggregate{Keys: slices.Concat(head.Keys, shifted(f.Roll.Keys, payload)), Calls: slices.Clone(head.Calls)}
	r.rolled = plan.Aggregate{Keys: slices.Concat(head.Keys, columnsFrom(payload, len(f.Roll.Keys))), Calls: head.Calls}
	next := payload + len(f.Roll.Keys)
	for _, c := range f.Roll.Calls {
		c.Args = shifted(c.Args, payload)
		r.events.Calls = append(r.events.Calls, c)
		// Each function but Count merges by being applied to its own results.
		c.Args = columnsFrom(next, len(c.Types))
		if c.Func == plan.Count {
			c.Func = mergeCounts
		}
		r.rolled.Calls = append(r.rolled.Calls, c)
		next += len(c.Types)
	}
	r.width = next
	return r
}

func columnsFrom(first, count int) []int {
	columns := make([]int, count)
	for i := range columns {
		columns[i] = first + i
	}
	return columns
}

func shifted(columns []int, by int) []int {
	moved := make([]int, len(columns))
	for i, c := range columns {
		moved[i] = c + by
	}
	return moved
}

// add takes rows that each stand for copies of an event, and merge those of another roller. Their diffs are positive.
func (r *roller) add(c vector.Changes)   { r.take(&r.events, c) }
func (r *roller) merge(c vector.Changes) { r.take(&r.rolled, c) }

func (r *roller) take(a *plan.Aggregate, c vector.Changes) {
	if c.Rows == 0 {
		return
	}
	cs := newCalls(a.Calls, true, &r.bags)
	cs.read(c.Batch)
	known := r.groups.len()
	// The pane is the last key.
	keys := withColumn(c.Pick(a.Keys), bigints(c.At)).Keys()
	r.groups.add(cs, &keys, 0, c.Rows, c.Diff)
	for group := known; group < r.groups.len(); group++ {
		r.cellBytes += sizeOfCells(r.groups.cells(group, len(cs)))
	}
}

func (r *roller) size() int { return r.groups.indexBytes() + r.cellBytes }

// rollEach returns a row for each event by itself, which depends on nothing but that event.
func (r *roller) rollEach(c vector.Changes) vector.Changes {
	if c.Rows == 0 {
		return vector.Changes{}
	}
	cs := newCalls(r.events.Calls, true, &r.bags)
	cs.read(c.Batch)
	var overflows []overflow
	for i := range cs {
		overflows = append(overflows, cs[i:i+1].putEach(c.Rows)...)
	}
	c.Batch = pickCanonical(c.Batch, r.events.Keys)
	return r.assemble(c, cs, overflows)
}

func (r *roller) flush() vector.Changes {
	groups, count := r.groups, r.groups.len()
	if count == 0 {
		return vector.Changes{}
	}
	r.groups, r.cellBytes = rollup{}, 0
	types, last := r.feed.Types(), len(r.rolled.Keys)
	keys := make([]vector.Vector, last+1)
	for i := range keys {
		keys[i].Type = vector.Bigint
		if i < last {
			keys[i].Type = types[r.rolled.Keys[i]]
		}
		keys[i].Grow(count)
	}
	cs := newCalls(r.rolled.Calls, true, &r.bags)
	cs.write(nil, count)
	overflows := groups.drain(cs, keys)
	groups.release()
	return r.assemble(vector.Changes{Batch: vector.Batch{Columns: keys[:last], Rows: count}, At: keys[last].Ints, Diff: repeat(1, count)}, cs, overflows)
}

// assemble returns the feed's rows, given their keys and the calls that have put their results.
// The events of a row whose sum is out of range are counted, and are then as rejected ones.
func (r *roller) assemble(keys vector.Changes, cs calls, overflows []overflow) vector.Changes {
	out := keys
	out.Columns = make([]vector.Vector, r.width)
	for i, column := range r.rolled.Keys {
		out.Columns[column] = keys.Columns[i]
	}
	for i, c := range r.rolled.Calls {
		for j, column := range c.Args {
			out.Columns[column] = cs[i].out[j]
		}
	}
	kept := &out.Columns[plan.KeptColumn]
	if overflows != nil {
		kept.Ints = slices.Clone(kept.Ints)
	}
	for _, o := range overflows {
		if kept.Ints[o.group] != 0 && out.Diff[o.group] > 0 {
			r.fail(out.Columns[plan.CountColumn].Ints[o.group], describeOverflow(o.of))
		}
		kept.Ints[o.group] = 0
	}
	return r.blankRejected(out)
}

// blankRejected gives a payload of NULLs to the rows that are not kept, or drops them if they do not matter.
func (r *roller) blankRejected(c vector.Changes) vector.Changes {
	kept := c.Columns[plan.KeptColumn].Ints
	switch {
	case !slices.Contains(kept, 0):
		return c
	case !r.feed.KeepRejected:
		return c.Where(func(row int) bool { return kept[row] != 0 })
	}
	rows := vector.All(c.Rows)
	for row := range rows {
		if kept[row] == 0 {
			rows[row] = noRow
		}
	}
	payload := c.Columns[r.feed.Payload():]
	copy(payload, takePadded(vector.Batch{Columns: payload, Rows: c.Rows}, rows).Columns)
	return c
}
