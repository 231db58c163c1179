package cql

import (
	"cmp"
	"slices"

	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/stream/cql/scalar"
	"github.com/edged/edged/internal/stream/cql/shape"
	"github.com/edged/edged/internal/stream/plan"
)

// maxLevels is the most queries that one text nests under windows.
const maxLevels = 8

// resultsTable stands in a level for the results of the one before.
const resultsTable = scalar.Prefix + "results"

// Level is a query whose windows are all over streams, or all over the results of the level before.
type Level struct {
	// text is the whole statement's SQL.
	text string
	tree *sqltree.Node
	// windows has each that the text gives, by the offset of its item of FROM.
	windows map[int]plan.Window
	word    selectWord
	// results is the item of FROM that was the level before, if there is one.
	results *sqltree.Node
	// isLast says that its results are the query's.
	isLast bool
}

// Levels gives each window to its item of FROM, and returns the statement's levels, innermost first.
func (s Statement) Levels(tree *sqltree.Node) ([]Level, error) {
	windows, nests, err := s.owners(tree)
	if err != nil {
		return nil, err
	}
	if nests {
		tree = shape.InlineCTEs(tree)
	}
	level := Level{text: s.SQL, windows: windows, isLast: true}
	if i := slices.IndexFunc(s.selects, func(w selectWord) bool { return w.outermost }); i >= 0 {
		level.word = s.selects[i]
	}
	var levels []Level
	for {
		inner := windowedQueries(tree, windows)
		switch {
		case len(inner) == 0:
			level.tree = tree
			levels = append(levels, level)
			slices.Reverse(levels)
			return levels, s.checkOperators(levels)
		case len(inner) > 1:
			return nil, inner[1].Errorf(secondStream)
		case len(levels) == maxLevels-1:
			return nil, inner[0].Errorf("the query has more than %d levels of windows", maxLevels)
		}
		item := inner[0]
		ref := sqltree.Table(resultsTable).As(cmp.Or(item.Alias(), "unnamed_subquery")).With("query_location", item.Get("query_location")).With("sample", item.Get("sample"))
		level.tree, level.results = sqltree.Replace(tree, item, ref), item
		levels, tree = append(levels, level), item.Query()
		level = Level{text: s.SQL, windows: windows, word: s.selectOf(tree)}
	}
}

const secondStream = "a query with a window over another query's results can read no second stream\nWrite those results to a stream with `edged watch create`, and join that."

// owners returns the windows by the offsets of their items of FROM, and whether one of those is a query.
func (s Statement) owners(tree *sqltree.Node) (windows map[int]plan.Window, nests bool, err error) {
	isQuery := map[int]bool{}
	sqltree.MapTables(tree, nil, func(ref *sqltree.Node, cte *sqltree.CTE) *sqltree.Node {
		isQuery[ref.Position()] = cte != nil
		return ref
	})
	for n := range tree.All() {
		if isDerived(n) {
			isQuery[n.Position()] = true
		}
	}
	windows = map[int]plan.Window{}
	for _, w := range s.windows {
		i := slices.IndexFunc(w.after, func(at int) bool {
			_, isItem := isQuery[at]
			return isItem
		})
		if i < 0 {
			return nil, false, &sqltree.Problem{Position: w.at, Message: "a window must follow the name of a stream, or a query in brackets"}
		}
		windows[w.after[i]], nests = w.Window, nests || isQuery[w.after[i]]
	}
	return windows, nests, nil
}

func isDerived(n *sqltree.Node) bool { return n.Type() == "SUBQUERY" && n.Class() == "" }

// windowedQueries lists the derived tables of a tree that have a window, but for those inside another.
func windowedQueries(tree *sqltree.Node, windows map[int]plan.Window) (items []*sqltree.Node) {
	tree.Walk(func(n *sqltree.Node) bool {
		if _, has := windows[n.Position()]; has && isDerived(n) {
			items = append(items, n)
			return false
		}
		return true
	})
	return items
}

// selectOf returns the first SELECT of a query, if that is written.
func (s Statement) selectOf(q *sqltree.Node) (word selectWord) {
	for q.Type() == "SET_OPERATION_NODE" {
		q = q.Items("children")[0]
	}
	first := -1
	for n := range sqltree.List(q.Get("select_list"), sqltree.Modifier(q, "DISTINCT_MODIFIER")).All() {
		if at := n.Position(); at >= 0 && (first < 0 || at < first) {
			first = at
		}
	}
	for _, w := range s.selects {
		if w.at < first {
			word = w
		}
	}
	return word
}

func (s Statement) checkOperators(levels []Level) error {
	for _, w := range s.selects {
		if w.emitAt > 0 && !slices.ContainsFunc(levels, func(l Level) bool { return l.word == w }) {
			return w.misplaced()
		}
	}
	return nil
}
