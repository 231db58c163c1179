package rewrite

import (
	"slices"
	"strconv"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/lineage"
	"github.com/edged/edged/internal/sql/sqlsplit/dialect"
	"github.com/edged/edged/internal/sql/sqlsplit/resolve"
	"github.com/edged/edged/internal/sql/sqlsplit/secret"
	"github.com/edged/edged/internal/sql/sqltree"
)

// A split asks for every column that a query might read, which under a star
// or in a derived table is more than it does read. Where columns have labels that
// would refuse too much, so those that do not shape the answer are read as NULL.

// These fields of a table in FROM are our own. DuckDB passes over them.
const (
	// useField numbers the table's place in the query.
	useField = "edged_use"
	// unreadField lists the indexes of the columns that do not shape the answer.
	unreadField = "edged_unread"
)

// UseOf returns the number that [NumberUses] gave to a table in FROM, or 0.
func UseOf(ref *sqltree.Node) int {
	use, _ := strconv.Atoi(ref.Text(useField)) // 0 without the field
	return use
}

// NumberUses numbers the tables in FROM from 1. Two SELECTs that are written alike
// must stay alike, or GROUP BY would not know one in the select list.
func NumberUses(query *sqltree.Node) *sqltree.Node {
	numbers := map[string]int{}
	var number func(n *sqltree.Node, shape string, count *int) *sqltree.Node
	number = func(n *sqltree.Node, shape string, count *int) *sqltree.Node {
		if n.IsQuery() {
			shape, count = secret.Shape(n), new(int)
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

// NoteUnread notes on each table of a numbered query the columns that it need not give.
// It reports false if DuckDB cannot show the plan, as with USING KEY, and then none is left out.
func NoteUnread(query *sqltree.Node, tables catalog.Catalog, d dialect.Dialect, separator string) (*sqltree.Node, bool) {
	shaping, err := shapingOf(query, d, separator)
	if err != nil {
		return query, false
	}
	return sqltree.Rewrite(query, func(ref *sqltree.Node) *sqltree.Node {
		if !sqltree.IsStored(ref) || !shaping.Sources[UseOf(ref)] {
			return ref
		}
		var unread []string
		for i := range resolve.Columns(ref, tables) {
			if !shaping.Columns[lineage.Column{Source: UseOf(ref), Index: i}] {
				unread = append(unread, strconv.Itoa(i))
			}
		}
		return ref.With(unreadField, sqltree.Strings(unread...))
	}), true
}

func shapingOf(query *sqltree.Node, d dialect.Dialect, separator string) (lineage.Shaping, error) {
	text, err := d.Print(sqltree.Rewrite(query, func(ref *sqltree.Node) *sqltree.Node {
		if sqltree.IsStored(ref) {
			return lineage.Source(ref, separator, UseOf(ref))
		}
		return ref
	}))
	if err != nil {
		return lineage.Shaping{}, err
	}
	plan, err := d.Plan(text[0])
	if err != nil {
		return lineage.Shaping{}, err
	}
	return lineage.Walk(plan, separator)
}

// IsUnread reports whether [NoteUnread] found that a table in FROM need not give a column.
func IsUnread(ref *sqltree.Node, column int) bool {
	return slices.Contains(ref.Texts(unreadField), strconv.Itoa(column))
}
