package sqlsplit

import (
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/lineage"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqltree"
)

// The splitter asks for every column that a query might read, which under a star
// or in a derived table is more than it does read. Where columns have labels that
// would refuse too much, so those that do not shape the answer are read as NULL.

// These fields of a table in FROM are our own. DuckDB passes over them.
const (
	// useField numbers the table's place in the query.
	useField = "edged_use"
	// unreadField lists the indexes of the columns that do not shape the answer.
	unreadField = "edged_unread"
)

func useOf(ref *sqltree.Node) int {
	use, _ := strconv.Atoi(ref.Text(useField)) // 0 is none
	return use
}

// numberUses numbers the tables in FROM from 1. Two SELECTs that are written alike
// must stay alike, or GROUP BY would not know one in the select list.
func numberUses(query *sqltree.Node) *sqltree.Node {
	numbers := map[string]int{}
	var number func(n *sqltree.Node, shape string, count *int) *sqltree.Node
	number = func(n *sqltree.Node, shape string, count *int) *sqltree.Node {
		if n.IsQuery() {
			shape, count = publicShape(n), new(int)
		}
		if !sqltree.IsStored(n) {
			return n.Map(func(child *sqltree.Node) *sqltree.Node { return number(child, shape, count) })
		}
		*count++
		place := strconv.Itoa(*count) + shape
		if numbers[place] == 0 {
			numbers[place] = len(numbers) + 1
		}
		return n.With(useField, sqltree.String(strconv.Itoa(numbers[place])))
	}
	return number(query, "", nil)
}

// narrow notes on each table of a numbered query the columns that it need not give.
// It reports false if DuckDB cannot show the plan, and then none is left out.
func (s *splitter) narrow(query *sqltree.Node) (*sqltree.Node, bool) {
	shaping, err := s.shaping(query)
	if err != nil {
		return query, false
	}
	return sqltree.Rewrite(query, func(ref *sqltree.Node) *sqltree.Node {
		if !sqltree.IsStored(ref) || !shaping.Sources[useOf(ref)] {
			return ref
		}
		var unread []string
		for i := range resolve.Table(ref, s.catalog).Columns {
			if !shaping.Columns[lineage.Column{Source: useOf(ref), Index: i}] {
				unread = append(unread, strconv.Itoa(i))
			}
		}
		return ref.With(unreadField, sqltree.Strings(unread...))
	}), true
}

func (s *splitter) shaping(query *sqltree.Node) (lineage.Shaping, error) {
	text, err := s.binder.Print(sqltree.Rewrite(query, func(ref *sqltree.Node) *sqltree.Node {
		if sqltree.IsStored(ref) {
			return lineage.Source(ref, s.mark, useOf(ref))
		}
		return ref
	}))
	if err != nil {
		return lineage.Shaping{}, err
	}
	plan, err := s.binder.Plan(text[0])
	if err != nil {
		return lineage.Shaping{}, err
	}
	return lineage.Walk(plan, s.mark)
}

func isUnread(ref *sqltree.Node, column int) bool {
	return slices.Contains(ref.Texts(unreadField), strconv.Itoa(column))
}

// narrowExists takes the star out of EXISTS, which reads no column.
func narrowExists(query *sqltree.Node) *sqltree.Node {
	return sqltree.Rewrite(query, func(n *sqltree.Node) *sqltree.Node {
		inner := n.Query()
		if list := inner.Items("select_list"); n.Text("subquery_type") == "EXISTS" && len(list) == 1 && sqltree.IsPlainStar(list[0]) && sqltree.IsFlat(inner) {
			return n.WithQuery(inner.With("select_list", sqltree.List(sqltree.Int(1))))
		}
		return n
	})
}
