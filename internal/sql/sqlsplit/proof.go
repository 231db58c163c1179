package sqlsplit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edged/edged/internal/sql/catalog"
	"github.com/edged/edged/internal/sql/sqltree"
)

// Key names a column of a table.
type Key struct{ Table, Column string }

// Pair is the claim that no value of either column, NULL included, is on more
// than one node. The two may be the same.
type Pair [2]Key

const (
	// sampledKeys is about how many values a trial takes, and provableKeys the most that are ever compared in full.
	sampledKeys  = 1 << 10
	provableKeys = 1 << 24
)

// Trial is a query of one value, which is true if it found no key on two nodes.
type Trial struct {
	SQL string
	// Proves says that true settles the pair, and Refutes that false does.
	Proves, Refutes bool
}

// Size returns the rounded rows of a pair's tables, and the values of its columns.
func (p Pair) Size(tables catalog.Catalog) (rows, values uint64) {
	for _, k := range slices.Compact(p[:]) {
		t := tables.Table(k.Table)
		for _, part := range t.Parts {
			rows += part.Rows()
		}
		values = max(values, t.Columns[catalog.Find(t.Columns, k.Column)].Distinct)
	}
	return rows, values
}

// Trials returns the queries that settle a pair with so many values, the cheapest
// first: each node's range, then a sample of its keys, and then all of them.
func (p Pair) Trials(values uint64) []Trial {
	columns := slices.Compact(p[:])
	each := func(format string) string {
		var list []string
		for _, k := range columns {
			list = append(list, fmt.Sprintf(format, sqltree.Ident(k.Column), sqltree.Ident(k.Table), catalog.NodeColumn))
		}
		return strings.Join(list, " UNION ALL ")
	}
	keys := func(where string) string {
		return "SELECT count(*) = 0 FROM (SELECT k FROM (" + each("SELECT DISTINCT %[1]s AS k, %[3]s AS n FROM %[2]s"+where) + ") GROUP BY k HAVING min(n) <> max(n))"
	}
	whole := Trial{SQL: keys(""), Proves: true, Refutes: true}
	if values <= 4*sampledKeys {
		return []Trial{whole}
	}
	ranges := "SELECT count(*) FILTER (lo IS NOT NULL AND reach IS NOT NULL AND (lo > reach) IS NOT TRUE) = 0 AND count(*) FILTER (gaps) < 2 FROM (" +
		"SELECT min(lo) AS lo, bool_or(gaps) AS gaps, max(max(hi)) OVER (ORDER BY min(lo), n ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reach FROM (" +
		each("SELECT %[3]s AS n, min(%[1]s) AS lo, max(%[1]s) AS hi, count(%[1]s) < count(*) AS gaps FROM %[2]s GROUP BY %[3]s") + ") GROUP BY n)"
	trials := []Trial{
		{SQL: ranges, Proves: true},
		{SQL: keys(fmt.Sprintf(" WHERE hash(%%[1]s) %%%% %d = 0", values/sampledKeys)), Refutes: true},
	}
	if values > provableKeys {
		return trials
	}
	return append(trials, whole)
}
