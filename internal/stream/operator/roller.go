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
	// size is about the bytes of the groups, and usual how many there were at the last flush.
	size, usual int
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

// bind returns an aggregate's calls and keys over some rows. The last key is the pane.
func (r *roller) bind(a *plan.Aggregate, c vector.Changes) (calls, vector.Batch) {
	cs := newCalls(a.Calls, true, &r.bags)
	cs.read(c.Batch)
	return cs, withColumn(c.Pick(a.Keys), bigints(c.At))
}

// add takes rows that each stand for an event, and merge those of another roller.
func (r *roller) add(c vector.Changes)   { r.take(&r.events, c) }
func (r *roller) merge(c vector.Changes) { r.take(&r.rolled, c) }

// groupBytes is about what a group takes besides its key and its cells.
const groupBytes = 64

func (r *roller) take(a *plan.Aggregate, c vector.Changes) {
	if c.Rows == 0 {
		return
	}
	cs, keys := r.bind(a, c)
	before := len(r.groups.keys)
	if before == 0 {
		r.groups.reserve(min(r.usual, c.Rows), len(cs))
	}
	r.groups.add(cs, keys, 0, c.Rows, nil)
	for _, key := range r.groups.keys[before:] {
		r.size += groupBytes + len(key)
	}
	for i := before * len(cs); i < len(r.groups.cells); i++ {
		r.size += r.groups.cells[i].size()
	}
}

// rollEach returns a row for each event by itself, which depends on nothing but that event.
func (r *roller) rollEach(c vector.Changes) vector.Changes {
	if c.Rows == 0 {
		return vector.Changes{}
	}
	cs, keys := r.bind(&r.events, c)
	var groups rollup
	var key []byte
	groups.reserve(c.Rows, len(cs))
	for row := range c.Rows {
		key = keys.AppendKey(key[:0], row)
		group := groups.open(string(key), len(cs))
		cs.add(groups.cells[group*len(cs):], row, 1)
	}
	return r.drain(&groups, c.Diff)
}

func (r *roller) flush() vector.Changes {
	groups := r.groups
	if len(groups.keys) == 0 {
		return vector.Changes{}
	}
	r.groups, r.size, r.usual = rollup{}, 0, len(groups.keys)
	return r.drain(&groups, repeat(1, len(groups.keys)))
}

// drain returns the feed's row for each group. The events of one whose sum is out of range are counted, and are then as rejected ones.
func (r *roller) drain(groups *rollup, diff []int64) vector.Changes {
	types, count := r.feed.Types(), len(groups.keys)
	cs := newCalls(r.rolled.Calls, true, &r.bags)
	results, keys := cs.write(count), make([]vector.Vector, len(r.rolled.Keys)+1)
	for i, column := range r.rolled.Keys {
		keys[i].Type = types[column]
		keys[i].Grow(count)
	}
	pane := &keys[len(keys)-1]
	*pane = bigints(make([]int64, 0, count))
	groups.drain(cs, keys, func(group int, t *vector.Type) {
		keys[0].Ints[group] = 0
		if diff[group] > 0 {
			r.fail(results[0].Ints[group], describeOverflow(t))
		}
	})
	out := vector.Changes{Batch: vector.Batch{Columns: make([]vector.Vector, len(types)), Rows: count}, At: pane.Ints, Diff: diff}
	for i, column := range r.rolled.Keys {
		out.Columns[column] = keys[i]
	}
	for i := range cs {
		for j, column := range cs[i].Args {
			out.Columns[column] = cs[i].out[j]
		}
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
