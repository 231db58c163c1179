package sqlsplit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
	"github.com/edged/edged/internal/sql/sqltype"
)

// selectList joins items. With none, there are still rows to count.
func selectList(items []string) string {
	if len(items) == 0 {
		return "true"
	}
	return strings.Join(items, ", ")
}

// idList returns the columns as a select list.
func idList(columns []*column) string {
	var list []string
	for _, c := range columns {
		list = append(list, sqltree.Ident(c.id))
	}
	return selectList(list)
}

// clause returns a keyword and its conditions, or "" for none.
func clause(keyword string, conditions []string) string {
	if len(conditions) == 0 {
		return ""
	}
	return " " + keyword + " (" + strings.Join(conditions, ") AND (") + ")"
}

func nullOf(typ string) string { return "CAST(NULL AS " + typ + ")" }

// stub returns a query with the columns and no rows.
func stub(columns []*column) string {
	var list []string
	for _, c := range columns {
		list = append(list, nullOf(c.Type)+" AS "+sqltree.Ident(c.id))
	}
	return "SELECT " + selectList(list) + " WHERE false"
}

// fillOne returns SQL with a query in the place of a table's placeholder.
func fillOne(sql, placeholder, query string) string {
	return strings.Replace(sql, sqltree.Ident(placeholder), "("+query+")", 1)
}

// fill returns a top of the block with queries in the place of its join and its inputs.
func (b *block) fill(top, joined string, inputs []string) string {
	var pairs []string
	if b.placeholder != "" {
		pairs = append(pairs, sqltree.Ident(b.placeholder), "("+joined+")")
	}
	for i, l := range b.inputs {
		var list []string
		for _, c := range l.travelling() {
			list = append(list, sqltree.Ident(c.id)+" AS "+sqltree.Ident(c.Name))
		}
		pairs = append(pairs, sqltree.Ident(l.placeholder), fmt.Sprintf("(SELECT %s FROM (%s))", selectList(list), inputs[i]))
	}
	return strings.NewReplacer(pairs...).Replace(top)
}

// filtered returns the leaf's rows that pass some of its filters, given a query of the columns that it reads.
func (l *leaf) filtered(rows string, where []string) string {
	if len(l.where) == 0 {
		return rows
	}
	return fmt.Sprintf("SELECT %s FROM (%s)%s", idList(l.travelling()), rows, clause("WHERE", where))
}

// overBlock returns the leaf's rows, given its block's. Those go by position, as a block's own names may repeat.
func (l *leaf) overBlock(rows string, where []string) string {
	return l.filtered(fmt.Sprintf("SELECT %s FROM (%s) AS block(%s)", idList(l.read()), rows, idList(l.columns)), where)
}

// answerSQL returns the rows of the outermost block as the columns c0, c1 and so on.
func answerSQL(rows string, columns []catalog.Column) string {
	var names, list []string
	for i, c := range columns {
		name := "c" + strconv.Itoa(i)
		names = append(names, name)
		if sqltype.Of(c.Type).Storable() {
			list = append(list, name)
		} else {
			list = append(list, fmt.Sprintf("CAST(%s AS VARCHAR) AS %[1]s", name))
		}
	}
	return fmt.Sprintf("SELECT %s FROM (%s) AS result(%s)", selectList(list), rows, selectList(names))
}

// joinStep is one join of a block.
type joinStep struct {
	block *block
	// leaves are those of both its inputs, and attached the second input if that is an attached leaf.
	leaves   []*leaf
	attached *leaf
	// predicates are those that it applies, and applied those and all beneath it.
	predicates, applied []int
}

func (j joinStep) kind() joinKind {
	if j.attached == nil {
		return innerJoin
	}
	return j.attached.joinKind()
}

func (j joinStep) does() string {
	switch kind := j.kind(); kind {
	case innerJoin:
		return "join"
	case subqueryJoin:
		return "filter by subquery on " + j.attached.name
	default:
		return strings.ToLower(string(kind)) + " join"
	}
}

// sql joins two queries, and keeps the columns that the top or a later predicate reads.
func (j joinStep) sql(left, right string) string {
	var needed []*column
	for _, l := range j.leaves {
		needed = append(needed, l.having(func(c *column) bool {
			return c.output || slices.ContainsFunc(c.readers, func(p int) bool { return !slices.Contains(j.applied, p) })
		})...)
	}
	var on, where []string
	for _, i := range j.predicates {
		if p := j.block.predicates[i]; p.on == j.attached {
			on = append(on, p.sql)
		} else {
			where = append(where, p.sql)
		}
	}
	if len(on) == 0 {
		on = []string{"true"}
	}
	head := fmt.Sprintf("SELECT %s FROM (%s)", idList(needed), left)
	if j.kind() == subqueryJoin {
		return head + fillOne(clause("WHERE", on), j.attached.placeholder, right) + clause("AND", where)
	}
	return fmt.Sprintf("%s %s JOIN (%s)%s%s", head, j.kind(), right, clause("ON", on), clause("WHERE", where))
}
