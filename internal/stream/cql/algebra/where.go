package algebra

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// Where returns the rows for which some conditions hold. Each goes as far down as it can. It may change the input.
func Where(c *Context, input Rel, conditions ...*sqltree.Node) Rel {
	rest := slices.DeleteFunc(slices.Clone(conditions), func(condition *sqltree.Node) bool { return push(c, input, condition) })
	if len(rest) == 0 {
		return input
	}
	return &Product{[]Rel{input}, rest}
}

// push has an operator apply a condition, and reports whether it could.
func push(c *Context, input Rel, condition *sqltree.Node) bool {
	switch r := input.(type) {
	case *Scan:
		if r.Owns(c, condition) {
			r.where = append(r.where, condition)
			return true
		}
	case *Table:
		if r.mayWorkOut(c, condition) {
			r.where = append(r.where, condition)
			return true
		}
	case *Product:
		for i := range r.inputs {
			if len(r.inputs) > 1 && pushInto(c, &r.inputs[i], condition) {
				return true
			}
		}
		if len(r.inputs) > 1 || !push(c, r.inputs[0], condition) {
			r.where = append(r.where, condition)
		}
		return true
	case *Join:
		return pushInto(c, &r.left, condition)
	case *Extend:
		return pushInto(c, &r.Input, condition)
	case *Rank:
		return r.bound(c, condition)
	}
	return false
}

// pushInto filters an operator's input by a condition, if that reads nothing else.
func pushInto(c *Context, input *Rel, condition *sqltree.Node) bool {
	if t, isTable := (*input).(*Table); isTable {
		return push(c, t, condition)
	}
	if !c.Within(condition, append(slices.Clip((*input).Columns()), c.Now)) {
		return false
	}
	*input = Where(c, *input, condition)
	return true
}

// mayWorkOut reports whether an expression can be part of the table's query, which goes to its holders.
func (t *Table) mayWorkOut(c *Context, n *sqltree.Node) bool {
	return c.Within(n, t.Columns()) && !c.IsSecret(n)
}

// bound narrows the places that a rank keeps, if a condition does only that.
func (r *Rank) bound(c *Context, condition *sqltree.Node) bool {
	comparisons := scalar.Comparisons(condition)
	offset, limit := r.Offset, r.Limit
	for _, comparison := range comparisons {
		if c.Bare(comparison.Left) == nil {
			comparison = comparison.Flipped()
		}
		place, isInteger := comparison.Right.Integer()
		if !isInteger || place < 1 || r.Place == nil || c.Bare(comparison.Left) != r.Place {
			return false
		}
		switch n := int64(place); comparison.Op {
		case plan.Equal:
			offset, limit = max(offset, n-1), min(limit, n)
		case plan.Less:
			limit = min(limit, n-1)
		case plan.LessOrEqual:
			limit = min(limit, n)
		case plan.Greater:
			offset = max(offset, n)
		case plan.GreaterOrEqual:
			offset = max(offset, n-1)
		default:
			return false
		}
	}
	r.Offset, r.Limit = min(offset, limit), limit
	return len(comparisons) > 0
}

// NewJoin returns a join. It may change its inputs.
func NewJoin(c *Context, kind plan.JoinKind, left, right Rel, on ...*sqltree.Node) Rel {
	if kind != plan.Inner {
		j := &Join{kind: kind, left: left, right: right}
		j.on = slices.DeleteFunc(slices.Clone(on), func(condition *sqltree.Node) bool { return pushInto(c, &j.right, condition) })
		if kind != plan.Semi && !isTable(left) {
			j.left = checked(c, left, j.on)
		}
		return j
	}
	all := &Product{}
	for _, side := range []Rel{left, right} {
		if p, ok := side.(*Product); ok && len(p.inputs) > 1 {
			all.inputs, all.where = append(all.inputs, p.inputs...), append(all.where, p.where...)
		} else {
			all.inputs = append(all.inputs, side)
		}
	}
	return Where(c, all, on...)
}
