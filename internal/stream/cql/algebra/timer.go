package algebra

import (
	"slices"
	"time"

	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// Unscheduled returns the refusal of a use of now() that no timer can follow.
func Unscheduled(now *sqltree.Node) error {
	return now.Errorf("this use of the present time cannot be scheduled, as it could change the result at any instant\n" +
		"In WHERE or HAVING, compare a row's time with now() plus or minus a fixed interval, as in ts < now() - INTERVAL 5 MINUTES. " +
		"Or select it in the outermost list, or give the window a SLIDE, or for a filter use [NOW].")
}

// nowIn returns a node of some expressions that reads the instant, or nil.
func nowIn(c *Context, exprs ...*sqltree.Node) (now *sqltree.Node) {
	c.Walk(sqltree.List(exprs...), func(n *sqltree.Node, column *scalar.Column) {
		if column == c.Now && now == nil {
			now = n
		}
	})
	return now
}

// span returns the first instant at which all of some conditions on now() hold for a row, and the first at which they no longer do.
func span(c *Context, conditions []*sqltree.Node) (from, to *sqltree.Node) {
	var starts, ends []*sqltree.Node
	for _, condition := range conditions {
		comparisons := scalar.Comparisons(c.Expand(condition))
		if len(comparisons) == 0 {
			c.Fail(Unscheduled(nowIn(c, condition)))
		}
		for _, comparison := range comparisons {
			op, t, shift, ok := solve(c, comparison)
			if !ok || op == plan.NotEqual {
				c.Fail(Unscheduled(nowIn(c, condition)))
				continue
			}
			at, after := instant(c, t, shift), instant(c, t, shift+1)
			switch op {
			case plan.Greater:
				starts = append(starts, after)
			case plan.GreaterOrEqual:
				starts = append(starts, at)
			case plan.Less:
				ends = append(ends, at)
			case plan.LessOrEqual:
				ends = append(ends, after)
			default:
				starts, ends = append(starts, at), append(ends, after)
			}
		}
	}
	return extreme("greatest", starts, plan.Dawn), extreme("least", ends, plan.Never)
}

// instant returns the microseconds of a time, plus some.
func instant(c *Context, t *sqltree.Node, shift int64) *sqltree.Node {
	words := c.Words(t)
	if shift != 0 {
		words += " + " + (time.Duration(shift) * time.Microsecond).String()
	}
	value := resolve.FromUTC(t)
	if value == nil || c.Types(value)[0] != vector.Timestamp.Name {
		value = scalar.Cast(t, vector.TimestampTZ.Name)
	}
	return c.Named(words, scalar.Infix(sqltree.Call("epoch_us", value), "+", scalar.Int(shift)))
}

// extreme returns the greatest or the least of some instants, or NULL if one is.
func extreme(function string, instants []*sqltree.Node, none int64) *sqltree.Node {
	switch len(instants) {
	case 0:
		return scalar.Cast(scalar.Int(none), vector.Bigint.Name)
	case 1:
		return instants[0]
	}
	var known []*sqltree.Node
	for _, n := range instants {
		known = append(known, sqltree.IsNotNull(n))
	}
	return scalar.Case(sqltree.And(known...), sqltree.Call(function, instants...), sqltree.Null())
}

// sum is a comparison's left side less its right, as terms with their signs.
type sum struct {
	// now is the number of times that it adds the instant, and shift its fixed intervals, in microseconds.
	now, shift int64
	// added and taken are its other terms.
	added, taken []*sqltree.Node
}

// solve returns a comparison as now() op t + shift.
func solve(c *Context, comparison scalar.Comparison) (op plan.Op, t *sqltree.Node, shift int64, ok bool) {
	for _, either := range []scalar.Comparison{comparison, comparison.Flipped()} {
		var s sum
		if s.add(c, either.Left, 1) && s.add(c, either.Right, -1) && s.now == 1 && len(s.added) == 0 && len(s.taken) == 1 {
			return either.Op, s.taken[0], -s.shift, true
		}
	}
	return 0, nil, 0, false
}

// add adds an expression with a sign, and reports whether that is a sum of the instant and of other things.
func (s *sum) add(c *Context, n *sqltree.Node, sign int64) bool {
	n = c.Expand(n)
	args := n.Args()
	switch {
	case c.Bare(n) == c.Now:
		s.now += sign
		return true
	case nowIn(c, n) == nil:
		return s.addTerm(c, n, sign)
	case len(args) == 2 && n.Function() == "+":
		return s.add(c, args[0], sign) && s.add(c, args[1], sign)
	case len(args) == 2 && n.Function() == "-":
		return s.add(c, args[0], sign) && s.add(c, args[1], -sign)
	}
	return false
}

const microsPerDay = 24 * 3600 * 1e6

var (
	interval, _ = vector.TypeOf("INTERVAL")
	timeTypes   = []string{vector.TimestampTZ.Name, "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "DATE"}
)

func (s *sum) addTerm(c *Context, n *sqltree.Node, sign int64) bool {
	typ := c.Types(n)[0]
	switch {
	case slices.Contains(timeTypes, typ) && sign > 0:
		s.added = append(s.added, n)
	case slices.Contains(timeTypes, typ):
		s.taken = append(s.taken, n)
	case len(c.Reads(n)) == 0 && (typ == interval.Name || sqltree.IsText(n)):
		v := c.Constants(interval, n)[0]
		// A day is 24 hours, as in a window. A month has no one length.
		months, days, micros := v.Wide.Hi>>32, int64(int32(v.Wide.Hi)), int64(v.Wide.Lo)
		if v.Null || months != 0 || max(days, -days) > plan.MaxSpan/microsPerDay || micros > plan.MaxSpan || micros < -plan.MaxSpan {
			return false
		}
		s.shift += sign * (days*microsPerDay + micros)
	default:
		return false
	}
	return true
}
