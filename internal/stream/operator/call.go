package operator

import (
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// call is an aggregate function, bound to the rows of a batch. Its state is in the cells that it is given.
type call struct {
	*plan.Call
	// args are its arguments, and value is the last. That is nil if it has none.
	args  []vector.Vector
	value *vector.Vector
	// growing says that no value which it gets now will be retracted.
	growing bool
	bags    *bags
	// out has the columns that it gives.
	out []vector.Vector
	// least and most bound a sum of integers.
	least, most vector.Int128
	// buf and total are room to work in.
	buf   []byte
	total fixed
}

// calls are all of an aggregate's. A group has a cell for each.
type calls []call

func newCalls(plans []plan.Call, growing bool, b *bags) calls {
	cs := make(calls, len(plans))
	for i := range plans {
		cs[i] = call{Call: &plans[i], growing: growing, bags: b}
	}
	return cs
}

// read binds their arguments.
func (cs calls) read(b vector.Batch) {
	for i := range cs {
		c := &cs[i]
		if c.Distinct {
			c.args = pickCanonical(b, c.Args).Columns
		} else {
			c.args = b.Pick(c.Args).Columns
		}
		if len(c.args) > 0 {
			c.value = &c.args[len(c.args)-1]
		}
	}
}

// write returns the columns to which put will add, with room for so many rows.
func (cs calls) write(a *vector.Arena, rows int) []vector.Vector {
	var width int
	for i := range cs {
		width += len(cs[i].Types)
	}
	columns := make([]vector.Vector, width)
	rest := columns
	for i := range cs {
		c := &cs[i]
		c.out, rest = rest[:len(c.Types)], rest[len(c.Types):]
		for j, t := range c.Types {
			c.out[j] = a.Vector(t, rows)
		}
		if c.Func == plan.Sum && c.Types[0].Form != vector.Float {
			c.least, c.most = integerRange(c.Types[0])
		}
	}
	return columns
}

// add takes so many copies of a row into a group, or out of it.
func (cs calls) add(cells []cell, row int, diff int64) {
	for i := range cs {
		c, cell, diff := &cs[i], &cells[i], diff
		if c.value != nil && c.value.IsNull(row) {
			continue
		}
		if c.Func == plan.Min || c.Func == plan.Max {
			c.addExtreme(cell, row, diff)
			continue
		}
		if c.Distinct {
			had := c.bags.add(&cell.more().values, c.item(row), diff)
			diff = presence(had+diff) - presence(had)
		}
		switch c.Func {
		case plan.Count:
			cell.count += diff
		case plan.Sum:
			cell.addValue(c.value, row, diff)
		case plan.Spread:
			cell.addSpread(c.args, row, diff)
		case mergeCounts:
			cell.count += c.value.Ints[row] * diff
		}
	}
}

// mergeCounts is a Count whose argument is the counts of others. No plan has it.
const mergeCounts plan.Func = 255

func presence(count int64) int64 { return min(max(count, 0), 1) }

// put adds a group's results to the columns. If a sum is out of range, it gives NULL there and returns its type.
func (cs calls) put(cells []cell) (outOfRange *vector.Type) {
	for i := range cs {
		c, cell := &cs[i], &cells[i]
		switch {
		case c.Func == plan.Count || c.Func == mergeCounts:
			addInt(&c.out[0], cell.count)
		case c.Func == plan.Spread:
			cell.putSpread(c.out, &c.total)
		case cell.count <= 0:
			for j := range c.out {
				c.out[j].Append(vector.Value{Null: true})
			}
		case c.Func != plan.Sum:
			c.putExtreme(cell)
		case c.out[0].Type.Form == vector.Float:
			addFloat(&c.out[0], cell.floatSum())
		case !cell.putInteger(&c.out[0], c.least, c.most):
			outOfRange = &c.Types[0]
		}
	}
	return outOfRange
}

// putEach gives one call's results for each row by itself. Most often they are a column that is at hand.
func (cs calls) putEach(rows int) (overflows []overflow) {
	switch c := &cs[0]; {
	case c.Func == plan.Count && (c.value == nil || c.value.Nulls == nil):
		c.out = []vector.Vector{bigints(repeat(1, rows))}
	case c.Func != plan.Count && len(c.Types) == 1 && c.value.Type == c.Types[0]:
		c.out = []vector.Vector{*c.value}
	default:
		cs.write(nil, rows)
		for row := range rows {
			var alone [1]cell
			cs.add(alone[:], row, 1)
			if t := cs.put(alone[:]); t != nil {
				overflows = append(overflows, overflow{row, t})
			}
		}
	}
	return overflows
}

// describeOverflow returns a function for Env.Fail.
func describeOverflow(t *vector.Type) func() string {
	return func() string { return "sum: the total is out of range for " + t.Name }
}

// item returns a row's arguments, ordered by the last and then by the others.
func (c *call) item(row int) (it item) {
	word := isWord(c.value.Type)
	if word && len(c.args) == 1 {
		return item{head: orderedWord(c.value, row)}
	}
	c.buf = c.buf[:0]
	if !word {
		c.buf = appendOrdered(c.buf, c.value, row)
	}
	for i := range len(c.args) - 1 {
		c.buf = appendOrdered(c.buf, &c.args[i], row)
	}
	if word {
		return item{orderedWord(c.value, row), string(c.buf)}
	}
	return itemOf(string(c.buf))
}

// addExtreme keeps only the best value while none can leave, and from then on a bag of them.
func (c *call) addExtreme(cell *cell, row int, diff int64) {
	greatest, had := c.Func == plan.Max, cell.count
	cell.count += diff
	alone := c.growing && diff > 0 && cell.extra == nil
	if alone && had > 0 && isWord(c.value.Type) {
		if head := orderedWord(c.value, row); head != cell.best.head && (head > cell.best.head) != greatest {
			return
		}
	}
	it := c.item(row)
	order := it.compare(cell.best)
	rivals := order == 0 || (order > 0) == greatest
	if alone {
		if had == 0 || rivals {
			cell.best = it
		}
		return
	}
	if cell.extra == nil && had > 0 {
		c.bags.add(&cell.more().values, cell.best, 1)
	}
	values := &cell.more().values
	wasEmpty := len(values.entries) == 0
	c.bags.add(values, it, diff)
	if rivals || wasEmpty {
		cell.best = c.bags.edge(values, greatest)
	}
}

// putExtreme undoes item.
func (c *call) putExtreme(cell *cell) {
	last := len(c.out) - 1
	r := reader{rest: cell.best.key}
	if isWord(c.out[last].Type) {
		addOrderedWord(&c.out[last], cell.best.head)
	} else {
		addOrdered(&c.out[last], &r)
	}
	for i := range last {
		addOrdered(&c.out[i], &r)
	}
	if r.end() != nil {
		c.bags.err = errDamaged
	}
}
