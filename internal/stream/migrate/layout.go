package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/plan"
)

// A row of the old state stands for n events that are alike in:
//
//	t       their time, or the start of their pane; NULL if only their number mattered
//	status  whether they were kept, rejected by the filter, or late
//	b0…     the window's keys, and for ROWS then the node and the offset
//	k0…     the columns that the query read
//
// It has their measures m0…, and for a session the times opens and lasts. Under a sample that is
// scaled it has a stratum in the place of those, and the columns and the lot of one event.
const (
	statusKept = 0
	statusLate = 2
)

// layout is what the rows of a source's state hold of their events.
type layout struct {
	// exact has, by a column's folded name, the SQL over the rows for the value that all their events share.
	exact map[string]string
	// measured are the expressions of which they hold only aggregates.
	measured []measured
	// filtered has the folded names of the columns that the filter read.
	filtered []string
	// hasLots says that they are of a sample that is scaled.
	hasLots bool
}

// measured is an expression over the stream's columns.
type measured struct {
	expr *sqltree.Node
	// measures has the state's column for each aggregate function of it.
	measures map[string]string
}

// layoutOf reads a source's from the tree of its feed.
func layoutOf(feed *sqltree.Node, w plan.Window) layout {
	l := layout{exact: map[string]string{}}
	for _, field := range feed.Items("select_list") {
		switch name := field.Alias(); {
		case name == "status":
			l.filtered = columnsIn(plain(keptCase(field).Get("when_expr")))
		case name == "stratum" && w.Stratum != "":
			l.exact[sqltree.Fold(w.Stratum)] = name
		case name == "event":
			l.addSampled(keptValue(field.Args()))
		case strings.HasPrefix(name, "k"):
			l.addExact(keptCase(field).Get("then_expr"), name)
		case strings.HasPrefix(name, "m"):
			l.addMeasure(plain(keptValue(field.Args())), field.Function(), name)
		}
	}
	// Rejected events have these too.
	keys := w.By
	if w.Kind == plan.Rows {
		keys = append(slices.Clip(keys), catalog.NodeColumn, catalog.EventOffset)
	}
	for i, name := range keys {
		l.exact[sqltree.Fold(name)] = fmt.Sprint("b", i)
	}
	l.measured = slices.DeleteFunc(l.measured, func(m measured) bool { return l.hasAll(columnsIn(m.expr)) })
	return l
}

// keptCase returns the last branch of CASE WHEN late THEN … WHEN passes THEN … END.
func keptCase(field *sqltree.Node) *sqltree.Node {
	if checks := field.Items("case_checks"); len(checks) > 0 {
		return checks[len(checks)-1]
	}
	return nil
}

// keptValue returns what an aggregate with some arguments takes of a kept event.
func keptValue(args []*sqltree.Node) *sqltree.Node {
	if len(args) == 0 {
		return nil
	}
	return keptCase(args[0]).Get("then_expr")
}

func (l *layout) addExact(column *sqltree.Node, sql string) {
	for _, name := range columnsIn(column) {
		l.exact[name] = sql
	}
}

func (l *layout) addSampled(event *sqltree.Node) {
	l.hasLots = true
	for _, field := range event.Items("arguments") {
		if name := field.Text("name"); name != "lot" {
			l.addExact(field.Get("expression"), "event."+sqltree.Ident(name))
		}
	}
}

func (l *layout) addMeasure(expr *sqltree.Node, function, column string) {
	i := l.find(expr)
	if i < 0 {
		i, l.measured = len(l.measured), append(l.measured, measured{expr, map[string]string{}})
	}
	l.measured[i].measures[function] = column
}

// find returns the index of a measured expression, or -1.
func (l *layout) find(expr *sqltree.Node) int {
	shape := sqltree.Shape(expr)
	return slices.IndexFunc(l.measured, func(m measured) bool { return sqltree.Shape(m.expr) == shape })
}

// measuresOf is find for a plan's expression, and also returns the measures that hold of it.
func (l *layout) measuresOf(expr *sqltree.Node) (int, map[string]string) {
	if i := l.find(expr); i >= 0 {
		return i, l.measured[i].measures
	}
	// count(*) FILTER (f) was a count of CASE WHEN f THEN 1 END, for which true does as well as 1.
	then := keptCase(expr).Get("then_expr")
	if len(expr.Items("case_checks")) != 1 || cmp.Or(then.Get("child"), then).Text("literal", "kind") != "BOOLEAN" {
		return -1, nil
	}
	for i, m := range l.measured {
		old := keptCase(m.expr)
		if one, _ := old.Get("then_expr").Integer(); one == 1 && m.measures["count"] != "" &&
			sqltree.Shape(sqltree.Replace(m.expr, old.Get("then_expr"), then)) == sqltree.Shape(expr) {
			return i, map[string]string{"count": m.measures["count"]}
		}
	}
	return -1, nil
}

func (l *layout) hasAll(columns []string) bool {
	return !slices.ContainsFunc(columns, func(name string) bool { return l.exact[name] == "" })
}

// plain returns an expression without what either compiler may have added to it: the stream's alias, and its operands' conversion from UTC.
func plain(expr *sqltree.Node) *sqltree.Node {
	if expr == nil {
		return sqltree.Null()
	}
	return sqltree.Rewrite(expr, func(n *sqltree.Node) *sqltree.Node {
		if names := n.Names(); len(names) > 1 {
			return sqltree.Column(names[len(names)-1])
		}
		return n.Map(func(operand *sqltree.Node) *sqltree.Node { return cmp.Or(resolve.FromUTC(operand), operand) })
	})
}

// columnsIn returns the folded names of the columns that an expression reads.
func columnsIn(expr *sqltree.Node) (names []string) {
	for n := range expr.All() {
		if n.IsColumn() {
			names = append(names, sqltree.Fold(n.Names()[0]))
		}
	}
	return names
}
