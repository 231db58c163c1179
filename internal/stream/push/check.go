package push

import (
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // a scratch image has no zones

	"github.com/edged/edged/internal/base/fault"
	"github.com/edged/edged/internal/source/event"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
	"github.com/edged/edged/internal/stream/push/scan"
)

const (
	// maxColumns leaves room for the hidden ones.
	maxColumns = event.MaxColumns + 8
	// maxList is the most terms, items, keys or calls in a feed.
	maxList = 4096
	maxName = 1024
)

// checkFeed returns a feed that can be run with no fault, but for its programs' SQL.
func checkFeed(f *plan.Feed, bare bool) (*scan.Feed, error) {
	if bare {
		f = bareFeed(f, nil)
	}
	checked := &scan.Feed{Feed: f, Bare: bare}
	part := unsoundPart(f)
	if part == "" {
		var err error
		checked.Zone, err = time.LoadLocation(f.Window.Zone)
		if err == nil {
			return checked, nil
		}
		part = "time zone"
	}
	return nil, fault.New(fault.Invalid, "the query's plan is not sound in its %s", part).Fix("Run the same version of edged on every node.")
}

// bareFeed returns as much of a feed as a node may know that may not know of its literals, nor the names of some columns.
func bareFeed(f *plan.Feed, withheld []string) *plan.Feed {
	bare := &plan.Feed{Stream: f.Stream, Columns: slices.Clone(f.Columns)}
	for i, c := range f.Columns {
		if slices.Contains(withheld, c.Name) {
			bare.Columns[i].Name = fmt.Sprint("edged#", i)
		}
	}
	return bare
}

// unsoundPart names the first part of a feed that is wrong, or is "".
func unsoundPart(f *plan.Feed) string {
	in := make([]vector.Type, len(f.Columns))
	for i, c := range f.Columns {
		in[i] = c.Type
	}
	switch {
	case f.Stream == "" || len(f.Stream) > maxName:
		return "stream"
	case len(in) > maxColumns || !all(in, isType) || !all(f.Columns, func(c plan.Column) bool { return len(c.Name) <= maxName }):
		return "columns"
	case !isWindow(f.Window) || f.Lags && (f.Window.Closes() || f.EachEvent) || !areKeys(f.By, in):
		return "window"
	case len(f.Filter.Terms) > maxList || !all(f.Filter.Terms, func(t plan.Term) bool { return isTerm(t, in) }):
		return "filter"
	case !isProjection(f.Select, in):
		return "select list"
	case f.Roll != nil && !isRoll(f.Roll, f.Select.Items):
		return "aggregates"
	}
	return ""
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

func isType(t vector.Type) bool {
	known, ok := vector.TypeOf(t.Name)
	return ok && known == t
}

// typesAt returns the types at some places in a list, and whether there are such places.
func typesAt(places []int, of []vector.Type) (types []vector.Type, ok bool) {
	for _, place := range places {
		if place < 0 || place >= len(of) {
			return nil, false
		}
		types = append(types, of[place])
	}
	return types, len(places) <= maxList
}

func areKeys(places []int, of []vector.Type) bool {
	_, ok := typesAt(places, of)
	return ok
}

func isWindow(w plan.Window) bool {
	isSpan := func(span int64) bool { return span > 0 && span <= plan.MaxSpan }
	switch w.Kind {
	case plan.Unbounded, plan.Sliding:
		return w.Size >= 0 && w.Size <= plan.MaxSpan && w.Slide == 0 && w.Shift == 0 && w.Zone == ""
	case plan.Rows:
		return w.Size > 0 && w.Size <= plan.MaxRows && w.Slide == 0 && w.Shift == 0 && w.Zone == ""
	case plan.Hopping:
		return isSpan(w.Size) && isSpan(w.Slide) && w.Shift >= 0 && w.Shift < w.Slide && len(w.Zone) <= maxName && w.Flaw() == ""
	case plan.Session:
		return isSpan(w.Size) && w.Slide == 0 && w.Shift == 0 && w.Zone == ""
	}
	return false
}

func isCalc(c *plan.Calc, in []vector.Type) bool {
	read, ok := typesAt(c.Reads, in)
	count := len(c.SQL)
	return ok && slices.Equal(read, c.Inputs) && count > 0 && count <= maxList && len(c.Outputs) == count && len(c.Text) == count && all(c.Outputs, isType)
}

// isValue reports whether only the field of a type's form is set.
func isValue(v vector.Value, t vector.Type) bool {
	one := vector.Repeat(t, v, 1)
	kept := one.Value(0)
	return kept.Int == v.Int && kept.Wide == v.Wide && kept.Text == v.Text && vector.CompareFloats(kept.Float, v.Float) == 0
}

func isTerm(t plan.Term, in []vector.Type) bool {
	of, ok := typesAt([]int{t.Column}, in)
	if t.Calc != nil {
		of, ok = t.Calc.Outputs, isCalc(t.Calc, in)
	}
	return ok && len(of) == 1 && t.Op <= plan.GreaterOrEqual && (len(t.Values) == 1 || t.Op == plan.Equal) &&
		all(t.Values, func(v vector.Value) bool { return !v.Null && isValue(v, of[0]) })
}

func isProjection(p plan.Projection, in []vector.Type) bool {
	var calculated []vector.Type
	if p.Calc != nil {
		calculated = p.Calc.Outputs
	}
	return (p.Calc == nil || isCalc(p.Calc, in)) && len(p.Items) <= maxList && all(p.Items, func(item plan.Item) bool {
		from := in
		switch {
		case !isType(item.Type):
			return false
		case item.Constant != nil:
			return isValue(*item.Constant, item.Type)
		case item.Calculated:
			from = calculated
		}
		of, ok := typesAt([]int{item.Index}, from)
		return ok && of[0].Form == item.Type.Form
	})
}

func isRoll(a *plan.Aggregate, items []plan.Item) bool {
	in := make([]vector.Type, len(items))
	for i, item := range items {
		in[i] = item.Type
	}
	return areKeys(a.Keys, in) && len(a.Calls) <= maxList && all(a.Calls, func(c plan.Call) bool { return isCall(c, in) })
}

// spreadState is the types that plan.Spread gives.
var spreadState = []vector.Type{vector.Bigint, vector.Double, vector.Double}

// isCall reports whether a call is one whose results can be merged. Those of a distinct one cannot.
func isCall(c plan.Call, in []vector.Type) bool {
	args, ok := typesAt(c.Args, in)
	if !ok || c.Distinct || !all(c.Types, isType) {
		return false
	}
	switch c.Func {
	case plan.Count:
		return slices.Equal(c.Types, []vector.Type{vector.Bigint})
	case plan.Sum:
		isExact := func(t vector.Type) bool { return t.Form == vector.Int || t.Form == vector.Wide }
		return len(args) == 1 && len(c.Types) == 1 && (isExact(args[0]) && isExact(c.Types[0]) || args[0].Form == vector.Float && c.Types[0] == vector.Double)
	case plan.Min, plan.Max:
		return len(args) > 0 && slices.Equal(args, c.Types)
	case plan.Spread:
		return slices.Equal(c.Types, spreadState) && (slices.Equal(args, spreadState) || slices.Equal(args, []vector.Type{vector.Double}))
	}
	return false
}

// programs lists a feed's.
func programs(f *plan.Feed) (all []vector.Program) {
	for _, t := range f.Filter.Terms {
		if t.Calc != nil {
			all = append(all, t.Calc.Program)
		}
	}
	if f.Select.Calc != nil {
		all = append(all, f.Select.Calc.Program)
	}
	return all
}
