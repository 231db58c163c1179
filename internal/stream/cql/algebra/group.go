package algebra

import (
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/plan"
)

// Group returns a row for each group of the input. If distinct is set, there is none without a row.
// The sources of one of its streams do the first part of that, where they can.
func Group(c *Context, input Rel, keys []Def, calls Calls, distinct bool) Rel {
	a := &Aggregate{input, slices.Clone(keys), slices.Clone(calls), distinct}
	scans := keep(plainScans(input), func(s *Scan) bool { return s.MayRoll(c) && a.mayRollUp(c, s) })
	// Only events of one microsecond would merge, which is not worth a second pass before a join of streams.
	if len(scans) == 0 || c.Mode == plan.Continuous && len(plainScans(input)) > 1 {
		return a
	}
	best := slices.IndexFunc(scans, func(s *Scan) bool {
		return slices.ContainsFunc(calls, func(call Call) bool { return a.moves(c, s, call) })
	})
	a.rollUp(c, scans[max(best, 0)])
	return a
}

// plainScans lists the scans of which each row is joined without regard to the others, and never padded with NULLs.
func plainScans(input Rel) (scans []*Scan) {
	switch r := input.(type) {
	case *Scan:
		return []*Scan{r}
	case *Product:
		for _, side := range r.inputs {
			scans = append(scans, plainScans(side)...)
		}
	case *Join:
		return plainScans(r.left)
	case *Extend:
		return plainScans(r.Input)
	}
	return scans
}

// MayFail reports whether an expression could fail on some row.
func MayFail(c *Context, expr *sqltree.Node) (may bool) {
	c.Walk(expr, func(n *sqltree.Node, _ *scalar.Column) {
		may = may || (n.Class() == "FUNCTION" || n.Class() == "CAST") && !scalar.IsOurs(n)
	})
	return may
}

// atSource reports whether a scan's sources are to work out an expression. A failure there
// would be counted, though a join or a later filter might have dropped the event.
func (a *Aggregate) atSource(c *Context, s *Scan, n *sqltree.Node) bool {
	return s.Owns(c, n) && (a.input == s || !MayFail(c, n))
}

// moves reports whether they can make a call.
func (a *Aggregate) moves(c *Context, s *Scan, call Call) bool {
	return !call.Distinct && !slices.ContainsFunc(call.Args, func(n *sqltree.Node) bool { return !a.atSource(c, s, n) })
}

// mayRollUp reports whether each call that they cannot make is the same however often a row is repeated.
func (a *Aggregate) mayRollUp(c *Context, s *Scan) bool {
	return !slices.ContainsFunc(a.calls, func(call Call) bool {
		return !a.moves(c, s, call) && !call.Distinct && call.Func != plan.Min && call.Func != plan.Max
	})
}

// rollUp has a scan's sources make the calls, and the aggregate merge them.
func (a *Aggregate) rollUp(c *Context, s *Scan) {
	var keys []Def
	asKey := func(n *sqltree.Node) *sqltree.Node {
		if c.Bare(n) != nil || len(c.Reads(n)) == 0 || !a.atSource(c, s, n) {
			return n
		}
		keys = append(keys, Store(c, n)...)
		return keys[len(keys)-1].Column.Ref()
	}
	for i, key := range a.keys {
		a.keys[i].Value = asKey(key.Value)
	}
	var parts Calls
	for i, call := range a.calls {
		if a.moves(c, s, call) {
			a.calls[i] = a.merging(c, call, &parts)
			continue
		}
		a.calls[i].Args = nil
		for _, arg := range call.Args {
			a.calls[i].Args = append(a.calls[i].Args, asKey(arg))
		}
	}
	s.Roll(keys, parts)
}

// merging adds a call to the parts, and returns the one that merges those.
func (a *Aggregate) merging(c *Context, call Call, parts *Calls) Call {
	part := Call{Func: call.Func, Args: call.Args}
	for _, out := range call.Out {
		part.Out = append(part.Out, c.Add(scalar.Column{Origin: out.Origin, Type: out.Type}))
	}
	*parts = append(*parts, part)
	merge := Call{Func: call.Func, Args: scalar.Refs(part.Out), Merges: true, Out: call.Out}
	if call.Func != plan.Count {
		return merge
	}
	merge.Func = plan.Sum
	if count := call.Out[0]; len(a.keys) == 0 {
		// A sum of no rows is NULL.
		merge.Out = []*scalar.Column{c.Add(scalar.Column{Origin: count.Origin, Type: count.Type})}
		c.Define(count, sqltree.Coalesce(merge.Out[0].Ref(), scalar.Int(0)))
	}
	return merge
}
