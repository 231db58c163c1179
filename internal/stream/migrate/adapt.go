package migrate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/engine"
	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/vector"
	"github.com/edged/edged/internal/stream/plan"
)

// Lacking says that the old state does not hold something that a plan needs, so that only the logs can fill its windows.
type Lacking string

func (l Lacking) Error() string { return "the stored state lacks " + string(l) }

// adapted is a plan's feed as it runs over made-up events. Those have a column more for each expression
// that was measured, and have passed the filter, so it keeps only the terms that the old feed may have left out.
type adapted struct {
	plan.Feed
	// origins says where each of its Columns comes from.
	origins []origin
}

// origin is where the values of a column come from. If it is zero they are NULL, and shape no result.
type origin struct {
	// sql, over the old rows, is the value for all the events of one.
	sql string
	// measures are those that the values must add up to, as in [measured].
	measures map[string]string
	// isTime says that it is the event's time.
	isTime bool
}

// adapter makes an adapted feed.
type adapter struct {
	adapted
	duck engine.Stubs
	old  layout
	// own is the number of the feed's own columns.
	own int
	// standIns has the columns that were added, by the shapes of the expressions that they stand for.
	standIns map[string]int
	// matched has the measured expressions that are among those, and readsLots says that a sample's lot is.
	matched   map[int]bool
	readsLots bool
	err       error
}

func adapt(duck engine.Stubs, feed plan.Feed, old layout) (*adapted, error) {
	a := &adapter{adapted: adapted{Feed: feed}, duck: duck, old: old, own: len(feed.Columns), standIns: map[string]int{}, matched: map[int]bool{}}
	a.Columns, a.origins = slices.Clone(feed.Columns), make([]origin, len(feed.Columns))
	read := slices.Clone(feed.By)
	for _, item := range feed.Select.Items {
		if item.Constant == nil && !item.Calculated {
			read = append(read, item.Index)
		}
	}
	if feed.Select.Calc != nil {
		a.Select.Calc = a.rewrite(feed.Select.Calc)
		read = append(read, a.Select.Calc.Reads...)
	}
	a.Filter.Terms = slices.DeleteFunc(slices.Clone(feed.Filter.Terms), func(t plan.Term) bool { return !old.hasAll(a.names(readsOf(t))) })
	for _, term := range a.Filter.Terms {
		read = append(read, readsOf(term)...)
	}
	for _, column := range read {
		if column < a.own {
			a.origins[column] = a.originOf(a.names([]int{column})[0], feed.Filter)
		}
	}
	if old.hasLots && feed.Window.Kind == plan.Hopping && !a.readsLots {
		a.lack("its sample's offsets")
	}
	return &a.adapted, a.err
}

func readsOf(t plan.Term) []int {
	if t.Calc != nil {
		return t.Calc.Reads
	}
	return []int{t.Column}
}

// names returns the folded names of some columns.
func (a *adapter) names(columns []int) (names []string) {
	for _, c := range columns {
		names = append(names, sqltree.Fold(a.Columns[c].Name))
	}
	return names
}

func (a *adapter) lack(format string, args ...any) {
	if a.err == nil {
		a.err = Lacking(fmt.Sprintf(format, args...))
	}
}

// originOf returns that of one of the stream's columns, which the feed passes on. filter is the whole of the feed's.
func (a *adapter) originOf(name string, filter plan.Filter) origin {
	switch {
	case a.old.exact[name] != "":
		return origin{sql: a.old.exact[name]}
	case name == catalog.EventTime:
		return origin{isTime: true}
	// Once a sample is drawn, these two only tell its events apart.
	case a.old.hasLots && name == catalog.EventOffset:
		return origin{sql: "event.lot"}
	case a.old.hasLots && name == catalog.NodeColumn:
		return origin{sql: "''"}
	}
	// Made-up values are good for their measures alone, and not for what the home may work out of them.
	bare := a.old.find(sqltree.Column(name))
	for i, m := range a.old.measured {
		if i != bare && !a.matched[i] && slices.Contains(columnsIn(m.expr), name) {
			a.lack("the values of %s", name)
		}
	}
	isFiltered := slices.ContainsFunc(filter.Terms, func(t plan.Term) bool { return slices.Contains(a.names(readsOf(t)), name) })
	if slices.Contains(a.old.filtered, name) && !isFiltered {
		a.lack("the values of %s", name)
	}
	if bare >= 0 {
		return origin{measures: a.old.measured[bare].measures}
	}
	return origin{}
}

// rewrite returns a program that reads each measured expression from a column.
func (a *adapter) rewrite(c *plan.Calc) *plan.Calc {
	out := &plan.Calc{Program: c.Program, Text: c.Text}
	out.SQL, out.Inputs = make([]string, len(c.SQL)), nil
	input := func(column int) *sqltree.Node {
		if !slices.Contains(out.Reads, column) {
			out.Reads, out.Inputs = append(out.Reads, column), append(out.Inputs, a.Columns[column].Type)
		}
		return sqltree.Column(fmt.Sprint("c", slices.Index(out.Reads, column)))
	}
	var visit func(n *sqltree.Node) *sqltree.Node
	visit = func(n *sqltree.Node) *sqltree.Node {
		if column, ok := inputOf(n, c); ok {
			return input(column)
		}
		if column, ok := a.standIn(n, c); ok {
			return input(column)
		}
		return n.Map(visit)
	}
	var printer dialect.Printer
	for i, sql := range c.SQL {
		list := a.duck.Reparse("SELECT " + sql).Items("select_list")
		if len(list) != 1 {
			a.lack("the values for %s", c.Text[i])
			return out
		}
		printer.Expr(visit(list[0]), &out.SQL[i])
	}
	if err := printer.Run(a.duck); err != nil {
		a.err = err
	}
	return out
}

// inputOf returns the feed's column that a part of a program is, if it is one.
func inputOf(n *sqltree.Node, c *plan.Calc) (column int, ok bool) {
	if len(n.Names()) != 1 {
		return 0, false
	}
	digits, isInput := strings.CutPrefix(n.Names()[0], "c")
	i, err := strconv.Atoi(digits)
	if !isInput || err != nil || i < 0 || i >= len(c.Reads) {
		return 0, false
	}
	return c.Reads[i], true
}

// standIn returns the column that takes the place of a part of a program, if that is a lot or was measured.
func (a *adapter) standIn(n *sqltree.Node, c *plan.Calc) (column int, ok bool) {
	if n.Class() == "" {
		return 0, false
	}
	named := plain(sqltree.Rewrite(n, func(m *sqltree.Node) *sqltree.Node {
		if column, ok := inputOf(m, c); ok {
			return sqltree.Column(a.Columns[column].Name)
		}
		return m
	}))
	shape := sqltree.Shape(named)
	if column, ok := a.standIns[shape]; ok {
		return column, true
	}
	var from origin
	if a.old.hasLots && n.Class() == "CAST" && n.Get("child").Function() == ">>" && slices.Contains(columnsIn(named), catalog.EventOffset) {
		from.sql, a.readsLots = "event.lot", true
	} else if i, measures := a.old.measuresOf(named); i >= 0 {
		from.measures, a.matched[i] = measures, true
	} else {
		return 0, false
	}
	a.standIns[shape] = len(a.Columns)
	a.Columns, a.origins = append(a.Columns, plan.Column{Type: a.typeOf(n, c)}), append(a.origins, from)
	return a.standIns[shape], true
}

// typeOf returns that of a part of a program.
func (a *adapter) typeOf(n *sqltree.Node, c *plan.Calc) vector.Type {
	var inputs []string
	for i, t := range c.Inputs {
		inputs = append(inputs, fmt.Sprintf("CAST(NULL AS %s) AS c%d", t.Name, i))
	}
	text, err := a.duck.Print(sqltree.Select(nil, n))
	var columns []catalog.Column
	if err == nil {
		columns, err = a.duck.Describe(fmt.Sprintf("%s FROM (SELECT %s)", text[0], strings.Join(inputs, ", ")))
	}
	if err != nil {
		a.err = err
		return vector.Bigint
	}
	t, held := vector.TypeOf(columns[0].Type)
	if !held {
		a.lack("the values that make a %s", columns[0].Type)
	}
	return t
}
